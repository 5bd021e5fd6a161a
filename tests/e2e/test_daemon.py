"""The command line, starting and stopping, and the jail."""

import os
import pwd
import re
import signal
import socket
import subprocess

import pytest

from support import HOST, T, text

DEFAULTS = {
    "--workingdir": ".", "--interface": "0.0.0.0", "--port": "11000", "--username": "", "--daemonize": "no",
    "--managementinterface": "127.0.0.1", "--managementport": "11002", "--sequencefile": "games.seq",
    "--passwordfile": "password.txt", "--max-players": "10000", "--pidfile": "", "--log-level": "info",
    "--udp-ports": "12000-31999", "--udp-interface": "", "--udp-bind": "address", "--login-timeout": "60",
    "--idle-timeout": "60", "--match-timeout": "10", "--stall-timeout": "10", "--help": "", "--version": "",
}


def output_of(server, *flags):
    return subprocess.run([server.program, *flags], cwd=server.dir, check=True, capture_output=True, text=True).stdout


def test_help_lists_every_flag_with_its_default(server):
    usage = output_of(server, "--help")
    assert usage == output_of(server, "-h")
    entries = re.split(r"^ {1,6}(?:-\w, )?(?=--)", usage, flags=re.MULTILINE)[1:]
    described = {re.match(r"[-\w]+", entry)[0]: entry for entry in entries}
    for flag, default in DEFAULTS.items():
        assert default in described[flag], flag


def test_the_version_is_the_one_in_status(server):
    version = "{majorVersion}.{minorVersion}.{extraVersion}".format(**server.start().ask("status"))
    assert version in output_of(server, "--version").split()


@pytest.mark.parametrize("flags", [
    "--nonsense", "stray", "--port", "--port 65536", "--port 12x", "--port -1", "--max-players 0",
    "--idle-timeout soon", "--udp-ports 9-3", "--udp-ports 70000-70001", "--udp-bind maybe", "--log-level loud",
    "--daemonize=maybe", "--interface 1.2.3.4.5", "--udp-interface 1.2.3.4.5", "--username no-such-user",
])
def test_a_bad_command_line_is_refused_by_name(server, flags):
    complaint = server.refusal(*flags.split())
    assert any(word in complaint for word in re.split("[ =]", flags))


def test_the_working_directory_must_exist(server):
    assert "nowhere" in server.refusal("-w", "nowhere")
    assert not (server.home / "nowhere").exists()


def test_the_working_directory_may_be_relative(server):
    ann = server.start("--workingdir", server.dir.name).connect()
    assert ann.login("ann", "wrong") == T.InvalidPassword


@pytest.mark.parametrize("flags", [[], ["-d"]], ids=["foreground", "daemon"])
def test_a_failure_to_start_is_reported_with_its_cause(server, flags):
    for port in server.port, server.management_port:
        with socket.create_server((HOST, port)):
            complaint = server.refusal(*flags)
        assert str(port) in complaint and "in use" in complaint
    assert "nowhere/pid" in server.refusal(*flags, "--pidfile", "nowhere/pid")
    server.write("games.seq", "junk")
    assert "games.seq" in server.refusal(*flags)


@pytest.mark.parametrize("flags", [
    "-d", "--daemonize", "-d --log-level info", "-d yes", "-d 1", "--daemonize true", "--daemonize=on", "-d=yes",
])
def test_a_daemon_listens_once_its_parent_has_gone(server, flags):
    server.start_daemon(*flags.split()).player("ann")
    assert os.getsid(server.process.pid) != os.getsid(0)


@pytest.mark.parametrize("flags", ["-d no", "-d 0", "--daemonize false", "--daemonize=off"])
def test_it_can_be_told_to_stay_in_the_foreground(server, flags):
    server.start(*flags.split()).player("ann")
    assert not server.process.has_ended()


def test_a_daemon_writes_its_pid_file_and_lets_go_of_the_terminal(server):
    pid_file = server.home / "server.pid"
    pid_file.write_text("99999999 from an earlier run\n")
    server.start_daemon("-d", "--pidfile", pid_file)
    assert pid_file.read_text() == f"{server.process.pid}\n"
    assert str(server.home / "output") not in server.process.descriptors()
    server.player("annabel").close()
    server.stop()
    assert "annabel" in server.log() and "annabel" not in server.printed()


def test_a_second_start_leaves_the_first_daemon_and_its_pid_file_alone(server):
    pid_file = server.home / "server.pid"
    ann, bob = server.start_daemon("-d", "--pidfile", pid_file).match()
    assert server.spawn("-d", "--pidfile", pid_file).wait() > 0
    assert int(pid_file.read_text()) == server.process.pid
    ann.plays_with(bob)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_to_stop_ends_every_game(server, number):
    server.start()
    players = [*server.match(), *server.match(server.player("cat"), server.player("dan"))]
    server.stop(number)
    for player in players:
        assert [kind for kind, _ in player.until_closed()].count(T.GameEnded) == 1
    assert [server.record(player.game)["player2"] for player in players] == ["bob", "bob", "dan", "dan"]


def test_a_player_who_reads_nothing_cannot_prevent_the_stop(server):
    server.write("resources/big", bytes(16_000_000))
    server.start("--stall-timeout", 600)
    ann, bob = server.match(server.player("ann", narrow=True))
    ann.send(T.GetResource, text("big"))
    ann.expect(T.Resource)
    server.stop()
    bob.expect(T.GameEnded)


def test_sighup_and_sigpipe_end_nothing(server):
    ann, bob = server.start().match()
    for number in signal.SIGHUP, signal.SIGPIPE, signal.SIGHUP:
        server.process.signal(number)
        ann.plays_with(bob)


def test_it_raises_its_descriptor_limit(server):
    server.start("--max-players", 100, files=(64, 1000))
    for number in range(100):
        server.player(str(number))
    assert "--max-players" not in server.printed()


def test_it_says_when_the_descriptor_limit_is_too_low(server):
    assert "--max-players" in server.start("--max-players", 5000, files=(64, 1000)).printed()


def test_without_root_it_runs_unjailed_and_says_so(server):
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        server.give_to(user)
    ann, bob = server.start(user=user, jail=True).match()
    assert os.readlink(server.process.proc / "root") == "/"
    assert re.search("jail|chroot", server.printed())
    bob.close()
    assert server.record(ann.game)["player1"] == "ann"


def test_a_working_directory_that_cannot_be_written_stops_the_start(server):
    server.dir.chmod(0o555)
    complaint = server.refusal(user="nobody" if os.geteuid() == 0 else None)
    server.dir.chmod(0o755)
    assert str(server.dir) in complaint and "chown" in complaint


@pytest.mark.root
@pytest.mark.parametrize("flags", [[], ["-d"]], ids=["foreground", "daemon"])
def test_the_user_to_become_must_be_able_to_write(server, flags):
    complaint = server.refusal("-u", "nobody", *flags)
    assert str(server.dir) in complaint and "chown" in complaint
    server.give_to("nobody")
    server.start("-u", "nobody")


@pytest.mark.root
def test_only_root_can_become_another_user(server):
    server.give_to("nobody")
    assert "root" in server.refusal("-u", "daemon", user="nobody")


@pytest.mark.root
def test_root_without_a_user_is_jailed_and_warned(server):
    server.start(jail=True)
    assert (server.process.proc / "root").readlink() == server.dir
    assert re.search(r"root.*(-u\b|--username)", server.printed())


@pytest.mark.root
@pytest.mark.parametrize("daemon", [False, True], ids=["foreground", "daemon"])
def test_it_is_jailed_and_unprivileged(server, daemon):
    server.write("resources/a", "a")
    server.give_to("nobody")
    (server.start_daemon if daemon else server.start)("-u", "nobody", "-d", int(daemon), jail=True)
    ann, bob = server.match()
    assert ann.fetch("a") == b"a"
    bob.close()
    assert server.record(ann.game)["player1"] == "ann"

    nobody, proc = pwd.getpwnam("nobody"), server.process.proc
    assert (proc / "root").readlink() == (proc / "cwd").readlink() == server.dir
    folders = [path for path in server.process.descriptors() if os.path.isdir(path)]
    assert all(path.startswith(str(server.dir)) for path in folders), "a descriptor leads out of the jail"
    assert {path.stat().st_uid for path in server.dir.rglob("*")} == {nobody.pw_uid}
    for thread in server.process.threads():
        assert set(thread["Uid"]) == {str(nobody.pw_uid)}
        assert set(thread["Gid"] + thread["Groups"]) == {str(nobody.pw_gid)}
        assert int(thread["CapEff"][0], 16) == int(thread["CapPrm"][0], 16) == 0
