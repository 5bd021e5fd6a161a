"""Who is dropped for silence, and who is not."""

import contextlib

import pytest

from support import PART, START, Stopwatch, T, eventually, text

SIGNS_OF_LIFE = pytest.mark.parametrize("sign", [
    lambda player: player.send(T.KeepAlive),
    lambda player: player.cast(b"\x00"),
    lambda player: player.cast(b"\x02"),
], ids=["KeepAlive", "Ping", "UDP Data"])


def keep(action, until):
    """Repeats `action` ten times a second until the condition holds."""

    def step():
        action()
        return until()

    eventually(step, interval=0.1)


def start_action(*players):
    for player in players:
        player.send(T.ReadyToStart)
    for player in players:
        assert [player.catch() for _ in range(3)] == [START] * 3


def test_a_connection_that_does_not_log_in_is_dropped_whatever_it_sends(server):
    ann = server.start("--login-timeout", 2).player("ann")
    watch = Stopwatch()
    silent, chatty = server.connect(), server.connect()
    assert chatty.login("bob", "wrong") == T.InvalidPassword
    with contextlib.suppress(ConnectionError):
        keep(lambda: chatty.send(T.KeepAlive), until=chatty.has_input)
    assert watch.reached(2)
    assert silent.until_closed() == chatty.until_closed() == []
    assert ann.ask(T.Leave) == T.NoGame


def test_an_idle_player_is_dropped_and_the_game_withdrawn(server):
    ann = server.start("--idle-timeout", 1).player("ann")
    watch = Stopwatch()
    ann.announce()
    ann.until_closed()
    assert watch.reached(1)
    eventually(lambda: server.ask("games")["games"] == [])


@SIGNS_OF_LIFE
def test_any_sign_of_life_puts_off_the_idle_time_out(server, sign):
    ann, bob = server.start("--idle-timeout", 2).match()
    watch = Stopwatch()
    keep(lambda: (sign(ann), sign(bob)), until=lambda: watch.reached(3.5))
    assert server.names() == {"ann", "bob"}


@SIGNS_OF_LIFE
def test_the_silent_player_of_a_match_is_the_one_dropped(server, sign):
    ann, bob = server.start("--match-timeout", 2).match()
    watch = Stopwatch()
    start_action(ann, bob)
    keep(lambda: sign(ann), until=lambda: "bob" not in server.names())
    assert watch.reached(2)
    ann.expect(T.GameEnded)
    assert ann.ask(T.Leave) == T.NoGame


def test_the_match_time_out_holds_only_from_start_action_to_the_end(server):
    server.start("--match-timeout", 1, "--login-timeout", 3)
    waiting, _ = server.match()
    waiting.send(T.ReadyToStart)
    cat, dan = server.match(server.player("cat"), server.player("dan"))
    start_action(cat, dan)
    assert cat.ask(T.Leave) == T.GameEnded
    server.connect().until_closed()  # Three seconds on the server's own clock.
    assert server.names() == {"ann", "bob", "cat", "dan"}


def test_silence_before_start_action_does_not_count(server):
    server.start("--match-timeout", 1, "--login-timeout", 2)
    ann, bob = server.match(bind=False)
    ann.ping()
    for player in ann, bob:
        player.send(T.ReadyToStart)
    server.connect().until_closed()
    watch = Stopwatch()
    bob.cast(b"\x00")
    eventually(lambda: server.names() != {"ann", "bob"})
    assert watch.reached(1)


def test_a_stranger_keeps_nobody_alive(server):
    server.start("--match-timeout", 2)
    ann, bob = server.match(server.player("ann", source="127.0.0.5"))
    stranger = server.connect(source="127.0.0.6")
    stranger.seat = ann.seat
    start_action(ann, bob)
    keep(lambda: (stranger.cast(b"\x00"), bob.cast(b"\x02")), until=lambda: server.names() == {"bob"})
    assert not stranger.has_datagram()


def test_a_player_who_reads_nothing_is_dropped_whatever_it_sends(server):
    server.write("resources/big", bytes(255 * PART))
    ann, bob = server.start("--stall-timeout", 1).match()
    cat = server.player("cat", narrow=True)
    watch = Stopwatch()
    cat.send(T.GetResource, text("big"))
    ann.plays_with(bob)
    with contextlib.suppress(ConnectionError):
        keep(lambda: cat.send(T.KeepAlive), until=lambda: "cat" not in server.names())
    assert watch.reached(1)
    eventually(lambda: server.ask("status")["activePlayers"] == 2)
    ann.plays_with(bob)


def test_a_player_who_reads_slowly_is_not_stalled(server):
    server.write("resources/big", bytes(255 * PART))
    ann = server.start("--stall-timeout", 2).player("ann", narrow=True)
    ann.send(T.GetResource, text("big"))
    watch = Stopwatch()
    keep(lambda: ann.receive(4000), until=lambda: watch.reached(4))
    assert server.names() == {"ann"}
