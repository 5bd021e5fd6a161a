"""seccomp, no_new_privs and Landlock. test_daemon.py covers the chroot, and every test runs with all of it on."""

import ctypes
import os

import pytest

from support import SANITIZED, Certificate, Process, eventually

UNPRIVILEGED = "nobody" if os.geteuid() == 0 else None
LANDLOCK_CREATE_RULESET, GET_VERSION = 444, 1


def has_landlock():
    return ctypes.CDLL(None).syscall(*map(ctypes.c_long, (LANDLOCK_CREATE_RULESET, 0, 0, GET_VERSION))) > 0


def added_filters(thread):
    """The tests may themselves run under a filter."""
    return int(thread["Seccomp_filters"][0]) - int(Process(os.getpid()).threads()[0]["Seccomp_filters"][0])


def start_without_root(server, *flags):
    if UNPRIVILEGED:
        server.give_to(UNPRIVILEGED)
    return server.start(*flags, user=UNPRIVILEGED)


@pytest.mark.parametrize("how", ["without root", pytest.param("jailed daemon", marks=pytest.mark.root)])
def test_every_thread_is_filtered_and_can_gain_no_privileges(server, how):
    if how == "without root":
        start_without_root(server)
    else:
        server.give_to("nobody")
        server.start_daemon("-d", "-u", "nobody", jail=True)
    server.match()
    threads = server.process.threads()
    assert len(threads) > 1
    for thread in threads:
        assert thread["NoNewPrivs"] == ["1"] and added_filters(thread) > 0, thread["Name"]


def test_the_sandbox_can_be_turned_off(server):
    assert not any(added_filters(thread) for thread in server.start("--sandbox", "no").process.threads())


@pytest.mark.skipif(not has_landlock(), reason="needs Landlock")
@pytest.mark.parametrize("sandbox", ["yes", "no"])
def test_without_root_it_still_reaches_nothing_outside_its_folder(server, scratch, sandbox):
    outside = scratch / "outside"
    outside.mkdir()
    outside.chmod(0o777)
    (outside / "a").write_text("a")
    (server.dir / "resources").rmdir()
    ann, bob = start_without_root(server, "--sandbox", sandbox).match()
    for name in "resources", "games":
        (server.dir / name).symlink_to(outside)
    was_read = ann.fetch("a") == b"a"
    bob.close()
    server.stop()
    was_written = bool(list(outside.glob(f"*/{ann.game}.txt")))
    assert was_written == (sandbox == "no")
    assert was_read == (sandbox == "no" or SANITIZED)  # A sanitizer must read /proc and the symbols.


def test_without_root_it_still_reloads_files_outside_its_folder(server, scratch):
    Certificate(scratch).key.chmod(0o644)
    start_without_root(server, "-c", server.configure(""), "--tls-port", server.tls_port,
                       "--tls-cert", scratch / "imperium.crt", "--tls-key", scratch / "imperium.key")
    server.configure("max-players = 5")
    renewed = Certificate(scratch)
    renewed.key.chmod(0o644)
    assert "max-players" in server.order("reload")["changed"]
    server.player("ann", port=server.tls_port, tls=renewed.client)


@pytest.mark.root
@pytest.mark.skipif(SANITIZED, reason="a sanitizer maps terabytes")
@pytest.mark.parametrize("encoding, blank_lines", [("utf-8", 0), ("utf-8", 10**5), ("utf-16", 2000)])
def test_reading_a_password_leaves_no_copy_in_memory(server, encoding, blank_lines):
    secret = os.urandom(1500).hex()
    server.write("password.txt", (secret + "\n" * blank_lines).encode(encoding))
    assert server.start().order("reload")["ok"]
    assert server.process.memory_holds(str(server.dir).encode())
    for form in "utf-8", "utf-16-le":
        for start in range(100, len(secret), 500):
            assert not server.process.memory_holds(secret[start:][:200].encode(form))


def test_the_monitor_holds_no_port_and_ends_with_the_server(server):
    monitor = server.start().monitor()
    assert len([target for target in monitor.descriptors() if target.startswith("socket:")]) == 1
    server.kill()
    assert monitor.wait() == 0


@pytest.mark.root
def test_a_jailed_daemon_reaches_relative_paths_to_reload_and_to_remove_its_pid_file(server):
    pid_file = server.home / "server.pid"
    server.give_to("nobody")
    server.start_daemon("-d", "-u", "nobody", "--pidfile", pid_file.name, "-c", server.configure("").name, jail=True)
    server.configure("max-players = 5")
    assert server.order("reload")["changed"] == ["max-players"]
    assert pid_file.exists()
    server.stop()
    eventually(lambda: not pid_file.exists())
