"""Reloading, in a server that is jailed and unprivileged if the tests run as root."""

import json
import os
import re
import signal
import ssl

import pytest

from support import PASSWORD, Certificate, T, eventually

ROOT = os.geteuid() == 0
NOTHING = {"ok": True, "changed": [], "needsRestart": [], "problems": []}


@pytest.fixture(autouse=True)
def a_game_goes_on(server, scratch, certificate):
    """Only whoever runs the tests can read the configuration, the password and the key."""
    server.configure("max-players = 100\n").chmod(0o600)
    (server.dir / "password.txt").replace(scratch / "password").chmod(0o600)
    server.write("forbidden-words.txt", "admin\n")
    flags = ["-c", server.config.name, "--passwordfile", scratch / "password", "--stall-timeout", 30]
    if ROOT:
        server.give_to("nobody")
        flags += ["-u", "nobody"]
    server.start(*flags, "--tls-port", server.tls_port, *certificate.flags, jail=True)
    assert not ROOT or (server.process.proc / "root").readlink() == server.dir
    ann, bob = server.match(server.player("ann", port=server.tls_port, tls=certificate.client))
    yield
    ann.plays_with(bob)


def problems(server):
    reply = server.order("reload")
    assert (reply["ok"], reply["code"]) == (False, "failed") and reply["error"]
    return "\n".join(reply["problems"])


@pytest.mark.parametrize("by_signal", [False, True], ids=["command", "SIGHUP"])
def test_everything_is_read_again(server, scratch, certificate, by_signal):
    server.configure("max-players = 3\nlog-level = debug\n")
    (scratch / "password").write_text("new\n")
    server.write("forbidden-words.txt", "cat\n")
    renewed = Certificate(scratch)
    if by_signal:
        server.process.signal(signal.SIGHUP)
        eventually(lambda: server.ask("log-level") == {"logLevel": "debug"})
    else:
        reply = server.order("reload")
        assert reply["ok"] and {"max-players", "log-level"} <= set(reply["changed"])

    with pytest.raises(ssl.SSLCertVerificationError):
        server.connect(server.tls_port, tls=certificate.client)
    newcomer = server.connect(server.tls_port, tls=renewed.client)
    assert newcomer.login("dan", PASSWORD) == T.InvalidPassword
    assert newcomer.login("cat", "new") == T.InvalidName
    assert newcomer.login("admin", "new") == T.LoginOk
    assert server.connect().login("dan", "new") == T.ServerFull


def test_reloading_again_and_again_changes_and_leaks_nothing(server):
    assert server.order("reload") == NOTHING
    before = len(server.process.descriptors()), len(server.monitor().descriptors())
    for _ in range(30):
        server.process.signal(signal.SIGHUP)
        assert server.order("reload") == NOTHING
    eventually(lambda: len(server.process.descriptors()) <= before[0])
    eventually(lambda: len(server.monitor().descriptors()) <= before[1])


def test_a_link_may_lead_to_a_new_certificate(server, scratch, certificate):
    """As certbot renews one."""
    renewed = Certificate(scratch, "renewed")
    for link, target in (certificate.file, renewed.file), (certificate.key, renewed.key):
        link.unlink()
        link.symlink_to(target.name)
    assert server.order("reload")["ok"]
    server.player("cat", port=server.tls_port, tls=renewed.client)


def test_a_removed_key_returns_to_its_default_and_a_flag_still_wins(server):
    server.configure("max-players = 2\nstall-timeout = 1\n")
    assert server.order("reload") == NOTHING | {"changed": ["max-players"]}
    assert server.connect().login("cat") == T.ServerFull
    server.configure("")
    assert server.order("reload") == NOTHING | {"changed": ["max-players"]}
    server.player("cat")


def test_a_setting_that_needs_a_restart_is_named_each_time(server):
    server.configure(f"max-players = 50\nproxy-port = {server.proxy_port}\n")
    assert server.order("reload") == NOTHING | {"changed": ["max-players"], "needsRestart": ["proxy-port"]}
    assert server.order("reload") == NOTHING | {"needsRestart": ["proxy-port"]}
    assert not server.process.listens_on(server.proxy_port)
    eventually(lambda: re.search("proxy-port.*restart|restart.*proxy-port", server.log()))


def test_a_configuration_with_an_error_is_not_applied_but_the_rest_is(server, scratch):
    server.configure("max-players = 2\nidle-timeuot = 5\n")
    (scratch / "password").write_text("new\n")
    assert re.search(r"server\.conf.*2.*idle-timeout", problems(server))
    assert server.connect().login("cat", "new") == T.LoginOk
    eventually(lambda: "idle-timeuot" in server.log())


def replace_by_a_pipe(file):
    file.unlink()
    os.mkfifo(file)


@pytest.mark.parametrize("spoil", [os.unlink, replace_by_a_pipe, lambda file: file.write_bytes(b"\0\xff" * 2**21)],
                         ids=["missing", "a pipe", "huge"])
def test_what_cannot_be_read_stays_as_it_was(server, scratch, certificate, spoil):
    files = server.config, scratch / "password", server.dir / "forbidden-words.txt", certificate.key
    for file in files:
        spoil(file)
    said = problems(server)
    assert all(file.name in said for file in files), said
    cat = server.connect(server.tls_port, tls=certificate.client)
    assert cat.login("cat", "") == T.InvalidPassword
    assert cat.login("admin") == T.InvalidName
    assert cat.login("cat") == T.LoginOk


def test_half_a_renewal_leaves_the_old_certificate(server, scratch, certificate):
    Certificate(scratch, "renewed").file.replace(certificate.file)
    assert certificate.key.name in problems(server)
    server.player("cat", port=server.tls_port, tls=certificate.client)


def test_the_token_can_be_changed(server):
    old = server.token()
    server.write("management.token", "a-token-of-my-own-choice\n")
    assert server.converse(f"auth {old}", "reload")[1]["ok"]
    assert server.ask(f"auth {old}")["code"] == "unauthorized"
    assert server.order("bans") == {"bans": []}


def test_rights_end_with_the_token_that_gave_them(server):
    old = server.token()
    with server.manager() as manager, manager.makefile("rw") as lines:

        def ask(command):
            print(command, file=lines, flush=True)
            return json.loads(lines.readline())

        assert ask(f"auth {old}")["ok"] and ask("reload")["ok"] and ask("bans") == {"bans": []}
        server.write("management.token", "a-token-of-my-own-choice\n")
        _, reloaded, afterwards = server.converse(f"auth {old}", "reload", "bans")
        assert reloaded == NOTHING and afterwards["code"] == ask("bans")["code"] == "unauthorized"
        assert "address" not in ask("players")["players"][0]
        assert ask(f"auth {server.token()}")["ok"] and ask("bans") == {"bans": []}


def test_an_emptied_token_file_lets_nobody_in(server):
    old = server.token()
    server.write("management.token", "\n")
    assert "management.token" in server.converse(f"auth {old}", "reload")[1]["problems"][0]
    assert [reply.get("ok") for reply in server.converse("auth", f"auth {old}")] == [None, True]


@pytest.mark.root
def test_a_link_planted_in_the_jail_reads_only_what_its_user_could(server, scratch):
    secret = scratch / "secret"
    secret.write_text("cat\n")
    secret.chmod(0o600)
    words = server.dir / "forbidden-words.txt"
    words.unlink()
    words.symlink_to(secret)
    server.give_to("nobody")
    assert words.name in problems(server)
    assert server.connect().login("cat") == T.LoginOk
    secret.chmod(0o644)
    assert server.order("reload")["ok"]
    assert server.connect().login("a cat") == T.InvalidName


def test_without_its_monitor_it_goes_on_and_says_why_it_cannot_reload(server):
    os.kill(server.monitor().pid, signal.SIGKILL)
    assert "monitor" in problems(server)
    server.player("cat")
