"""A server that is stopped for a while, and a wall clock that jumps."""

import contextlib
import glob
import time

import pytest

from support import T, eventually, frame, login_payload
from support.cluster import assert_play, finish, pair
from support.injector import preloading
from support.protocol2 import BY_TICKET, BY_TOKEN, DATA, TICKET_KEY, E, P, Why, ticket
from support.replay import K, finished

TIMEOUT = 2
YEAR = 365 * 86400


@contextlib.contextmanager
def stopped_for(server, seconds):
    """Only here does a test wait for time itself."""
    with server.process.paused():
        yield
        time.sleep(seconds)


def test_a_stop_drops_nobody_whose_packets_are_waiting(server):
    server.start("--config", server.configure(""))
    crowd = [server.player(f"player {number}") for number in range(40)]  # More than one turn of the loop takes.
    ann, bob = server.match()
    cat, dan = server.match2(server.player2("cat"), server.player2("dan"))
    away, silent = server.player2("away"), server.player("silent")
    for player in *crowd, ann, bob, cat, dan, away, silent:
        player.send(P.KeepAlive)
    newcomer = server.connect()
    server.configure(f"idle-timeout = {TIMEOUT}\nlogin-timeout = {TIMEOUT}\nresume-grace = {TIMEOUT}\n")
    assert server.order("reload")["ok"]
    server.drop(away)

    with stopped_for(server, TIMEOUT + 0.1):
        for player in crowd:
            player.send(T.Leave)
        ann.send(T.Data, b"by TCP"), cat.send(P.Data, b"by TCP")
        bob.cast(DATA + b"by UDP"), dan.cast(dan.wrap(b"by UDP"))
        newcomer.tcp.sendall(frame(T.Login, login_payload("newcomer")))
        back = server.connect2()
        back.send(P.Login, 2, "", away.welcome.token, 0, BY_TOKEN, away.received, 0, 0)

    assert (newcomer.reply()[0], back.reply().kind) == (T.LoginOk, P.Welcome)
    assert all(player.reply()[0] == T.NoGame for player in crowd)
    assert bob.expect(T.Data) == dan.expect(P.Data).content == b"by TCP"
    assert ann.catch()[1:] == cat.unwrap(cat.catch()) == b"by UDP"

    def only_the_silent_one_has_gone():
        ann.plays_with(bob), cat.plays_with(dan)
        return "silent" not in server.names()

    eventually(only_the_silent_one_has_gone, 0.05)
    ann.plays_with(bob), cat.plays_with(dan)


def test_a_node_that_was_stopped_for_longer_than_its_lease_keeps_its_games_and_rejoins(cluster):
    a, b = cluster.start(2)
    ann, bob = b.match2()
    with b.process.paused():
        eventually(lambda: len(a.peers()) == 1, 0.1)
        ann.send(P.Data, b"meanwhile")
    assert bob.expect(P.Data).content == b"meanwhile"
    ann.plays_with(bob)
    cluster.settle()
    assert_play(*pair(a.player2("cat"), b.player2("dan")))


class WallClock:
    """Debian's libfaketime moves it for the programs that are started with `environment`, and for no other."""

    def __init__(self, folder):
        libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        if not libraries:
            pytest.skip("needs libfaketime")
        self._file = folder / "faketime"
        self.jump_to(0)
        self.environment = preloading(libraries[0]) | {
            "FAKETIME_TIMESTAMP_FILE": str(self._file), "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
        }

    def jump_to(self, offset):
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{offset:+}\n")
        draft.replace(self._file)


def start_with_clock(server, *flags):
    clock = WallClock(server.dir)  # Where the sandbox lets it be read.
    server.start(*flags, jail=False, environment=clock.environment)
    return clock


@pytest.mark.parametrize("jump", [YEAR, -YEAR])
def test_a_jump_of_the_clock_ends_nothing_and_delays_nothing(server, jump):
    clock = start_with_clock(server, "--record", "--login-timeout", 1)
    ann, bob = server.match2(server.player2("ann"), server.player("bob"))
    away, stranger = server.player2("away"), server.connect()
    server.drop(away)
    ann.plays_with(bob)

    clock.jump_to(jump)
    assert server.ask("status")["lastConnectedManager"] == pytest.approx(time.time() + jump, abs=120)
    assert stranger.until_closed() == []
    assert away.resume() is None
    ann.plays_with(bob)
    ann.send(P.Leave)
    assert ann.ending() == (0, Why.Left)

    record = server.record(ann.game)
    created, started, ended, duration = (int(record[key]) for key in ("created", "started", "ended", "duration"))
    assert created <= started <= ended == started + duration and duration < 120
    entries = finished(server, ann.game)
    assert entries[-1].kind == K.Ended and entries[-1].time < 120e6


def test_bans_and_tickets_go_by_the_clock_as_it_is(server):
    clock = start_with_clock(server, "--ticket-key", server.write("key", TICKET_KEY))
    assert server.order("ban 127.0.0.5 1h")["ok"]
    for offset, holds in (-YEAR, True), (YEAR, False):
        clock.jump_to(offset)
        assert server.connect(source="127.0.0.5").is_turned_away() == holds
        assert server.connect2().login("", ticket("ann"), BY_TICKET) == (None if holds else E.BadTicket)


def test_nodes_whose_clocks_jump_apart_still_share_players_and_bans(cluster):
    (a,), b = cluster.start(1), cluster.node()
    clock = start_with_clock(b)
    cluster.settle()
    for number, offset in enumerate((YEAR, -YEAR)):
        clock.jump_to(offset)
        players = pair(a.player2(f"ann {number}"), b.enter("protocol 2 with moves", f"bob {number}"))
        assert_play(*players)
        finish(*players)
        assert b.order(f"ban 192.0.2.{number}")["ok"]
        eventually(lambda: len(a.order("bans")["bans"]) == number + 1)
