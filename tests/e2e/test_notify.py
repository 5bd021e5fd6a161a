"""What the server tells systemd, by the protocol of sd_notify(3)."""

import contextlib
import signal
import socket

import pytest

from support import PATIENCE


@contextlib.contextmanager
def listening(name):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0"))
        manager.settimeout(PATIENCE)
        yield manager


def next_state(manager):
    while True:
        for line in manager.recv(4096).decode().splitlines():
            if line in ("READY=1", "RELOADING=1", "STOPPING=1", "WATCHDOG=1"):
                return line


def is_silent(manager):
    manager.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        return not next_state(manager)
    return True


@pytest.mark.parametrize("prefix", ["", "@"], ids=["a path outside the jail", "abstract"])
def test_it_reports_start_reload_and_stop(server, prefix):
    name = f"{prefix}{server.home}/notify"
    with listening(name) as manager:
        server.process = server.spawn("-c", server.configure(""), environment={"NOTIFY_SOCKET": name}, jail=True)
        assert next_state(manager) == "READY=1"
        server.player("ann")
        for content in "max-players = 5", "an error":
            server.configure(content)
            server.process.signal(signal.SIGHUP)
            assert [next_state(manager), next_state(manager)] == ["RELOADING=1", "READY=1"]
        server.stop()
        assert next_state(manager) == "STOPPING=1" and is_silent(manager)


def test_a_reload_that_crosses_the_stop_reports_no_readiness(server):
    with listening(f"{server.home}/notify") as manager:
        with server.start(environment={"NOTIFY_SOCKET": manager.getsockname()}).process.paused():
            server.process.signal(signal.SIGHUP)
            server.process.signal(signal.SIGTERM)
        assert server.wait() == 0
        assert list(iter(lambda: next_state(manager), "STOPPING=1"))[0] == "READY=1" and is_silent(manager)


def test_a_failed_start_is_never_ready(server):
    server.write("games.seq", "junk")
    with listening(f"{server.home}/notify") as manager:
        server.refusal(environment={"NOTIFY_SOCKET": manager.getsockname()})
        assert is_silent(manager)


def test_it_feeds_the_watchdog_and_does_not_wait_for_it(server):
    with listening(f"{server.home}/notify") as manager:
        server.start(environment={"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "4000"})
        assert [next_state(manager) for _ in range(20)].count("WATCHDOG=1") == 19
        ann, bob = server.match()
        for _ in range(100):  # Meanwhile the unread messages fill the socket.
            ann.plays_with(bob)
        server.stop()
