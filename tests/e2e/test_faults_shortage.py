"""A disk that is full or read-only, and descriptors and ports that are used up."""

import contextlib
import resource
import socket
import subprocess

import pytest

from support import HOST, PASSWORD, UNHURRIED, T, eventually, u32
from support.churn import MAP, MAPPED, Churn
from support.client import FAILED, Clients
from support.namespace import private_disk
from support.protocol2 import E, P
from support.replay import K, counts, file_of, finished, missing

ROOM = 32 << 20  # Replays need some to spare.


def mount(*words):
    subprocess.run(["mount", *words], check=True)


class Disk:
    def __init__(self, folder):
        self.folder = folder

    @contextlib.contextmanager
    def full(self):
        ballast = self.folder / "ballast"
        with pytest.raises(OSError, match="No space left"):
            ballast.write_bytes(bytes(ROOM + 1))
        yield "No space left"
        ballast.unlink()

    @contextlib.contextmanager
    def read_only(self):
        mount("-o", "remount,ro", self.folder)
        yield "Read-only file system"
        mount("-o", "remount,rw", self.folder)


@pytest.fixture
def disk(server):
    """Holds the working directory."""
    with private_disk(server.dir, ROOM):
        server.write("password.txt", PASSWORD)
        yield Disk(server.dir)


def new_ids(player, count):
    return [(player.announce(), player.send(T.Leave))[0] for _ in range(count)]


@contextlib.contextmanager
def no_descriptors(server):
    """Unlike a crowd, this leaves the server not even its reserve."""
    before = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (1, before[1]))
    try:
        yield "Too many open files"
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, before)


@contextlib.contextmanager
def operator(server):
    """One management connection, as a function from command to reply line."""
    with server.manager() as manager, manager.makefile("rw") as lines:

        def order(command):
            print(command, file=lines, flush=True)
            return lines.readline()

        assert "true" in order(f"auth {server.token()}")
        yield order


@pytest.mark.root
@pytest.mark.parametrize("fault", ["full", "read_only", "no_descriptors"])
def test_while_no_file_can_be_written_games_go_on_and_afterwards_all_is_saved(server, disk, fault):
    if fault == "read_only":  # The kernel refuses that while a file is open for writing, so the log lies elsewhere.
        (server.home / "log").touch()
        mount("--bind", server.home / "log", server.write("imperium-server.log", ""))
    ann, bob = server.start("--record", *UNHURRIED).match()
    cat, dan = server.match2(server.player2("cat"), server.player2("dan"))
    eve = server.player("eve")
    assert server.order("ban 127.0.0.5")["ok"]
    saved = (server.dir / "bans.txt").read_text()
    eventually(lambda: all(file_of(server, each.game).stat().st_size for each in (ann, cat)))
    eventually(lambda: not any(target.endswith(".replay") for target in server.process.descriptors()))

    with operator(server) as order:
        with no_descriptors(server) if fault == "no_descriptors" else getattr(disk, fault)() as cause:
            ann.plays_with(bob), cat.plays_with(dan)
            assert cause in order("ban 127.0.0.6")
            assert (server.dir / "bans.txt").read_text() == saved
            assert (cause in order("reload")) == (fault == "no_descriptors")
            cat.send(P.Leave), cat.ending(), dan.ending()
            eventually(lambda: f"record of game {cat.game}: {cause}" in server.printed())
            eventually(lambda: f"{ann.game}.replay: {cause}" in server.printed())
            games = new_ids(eve, 1100)
            assert games == sorted(set(games))

    assert server.connect(source="127.0.0.6").is_turned_away()
    assert server.connect().login("fay", "a guess") == T.InvalidPassword
    assert server.order("ban 127.0.0.7")["ok"]
    assert "127.0.0.6" in (server.dir / "bans.txt").read_text()
    ann.plays_with(bob)
    bob.send(T.Leave)
    assert server.record(ann.game)["player1"] == "ann"
    entries = finished(server, ann.game)
    assert missing(entries) > 0 and entries[-1].kind == K.Ended and counts(server)["lostEntries"] > 0
    last = eve.announce()
    eventually(lambda: int((server.dir / "games.seq").read_text()) > last)


@pytest.mark.root
def test_it_starts_on_a_full_disk_and_repeats_no_id(server, disk):
    games = new_ids(server.start(*UNHURRIED).player("ann"), 1)
    server.stop()
    with disk.full():
        for _ in range(2):
            games += new_ids(server.start(*UNHURRIED).player("ann"), 2)
            server.kill()
        ann, bob = server.start().match()
        ann.plays_with(bob)
    assert games == sorted(set(games)) and ann.game > games[-1]


@pytest.mark.root
def test_a_start_that_cannot_write_names_the_cause(server, disk):
    with disk.read_only():
        assert "read-only file system" in server.refusal()
    with disk.full() as cause:
        assert f"pid: {cause}" in server.refusal("--pidfile", server.dir / "pid")


@pytest.mark.root
@pytest.mark.parametrize("fault", ["full", "read_only"])
def test_the_library_names_the_cause_and_keeps_the_old_file(server, new_server, disk, fault):
    source = new_server()
    source.write("resources/map", MAP)
    old = server.write("copies/map", "the old one")
    with Clients(source.start()) as client, getattr(disk, fault)() as cause:
        assert cause in client("get", "map", "-o", old).exits(FAILED).said()
    assert [file.read_text() for file in old.parent.iterdir()] == ["the old one"]


def test_without_descriptors_new_things_are_refused_and_later_served(server, certificate):
    churn = Churn(server, certificate)
    (server.dir / "hooks/rules.lua").unlink(missing_ok=True)
    server.start(*churn.flags)
    ann, bob, cat, dan = server.player("ann"), server.player("bob"), server.player2("cat"), server.player2("dan")
    with no_descriptors(server):
        assert bob.ask(T.Join, u32(ann.announce())) == T.InvalidGame
        assert ann.fetch("map") == T.InvalidResource
        assert cat.refusal(P.Join, dan.announce(MAPPED)) == E.NoMap
        newcomer = server.connect()
    assert newcomer.login("newcomer") == T.LoginOk
    churn.tour(), churn.operator()


def test_a_start_that_is_short_of_descriptors_names_the_cause(server, certificate):
    flags = Churn(server, certificate).flags
    needed = len(server.start(*flags).process.descriptors())
    server.stop()
    for limit in range(8, needed, 4):
        environment = {"ASAN_OPTIONS": "detect_leaks=0"}  # The check needs descriptors itself.
        assert "Too many open files" in server.refusal(*flags, files=(limit, limit), environment=environment), limit


def test_when_others_hold_every_seat_port_protocol_2_plays_on(server):
    ann, bob = server.start().match()
    cat, dan = server.player("cat"), server.player2("dan")
    with contextlib.ExitStack() as stack:
        for port in set(server.seats) - {ann.seat[1], bob.seat[1]}:
            stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind((HOST, port))
        assert dan.refusal(P.Join, cat.announce()) == E.NoCapacity
        eve, fay = server.match2(server.player2("eve"), server.player2("fay"))
        ann.plays_with(bob), eve.plays_with(fay)
    assert dan.join(cat.game) == "cat"
