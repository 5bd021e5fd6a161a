"""TCP Data is never dropped: not when the opponent is slow, and not when the sender goes away."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Player, Stopwatch, T, eventually, frame

SIZE = 10000
ENDINGS = pytest.mark.parametrize("end", [Player.close, Player.reset], ids=["close", "reset"])


def moves():
    """More Data than all the buffers between two players can hold."""
    return (frame(T.Data, os.urandom(SIZE)) for _ in range(6000))


def narrow_match(server):
    """A game in which nothing is left to read."""
    players = server.match(server.player("ann", narrow=True), server.player("bob", narrow=True))
    for player in players:
        player.sync()
    return players


def data_until_the_end(player):
    stream = bytearray()
    while (packet := player.reply())[0] == T.Data:
        stream += frame(*packet)
    assert packet[0] == T.GameEnded
    return stream


def whole_packets(stream):
    return stream[:len(stream) - len(stream) % (SIZE + 4)]


def test_a_slow_reader_slows_the_sender_and_loses_nothing(server):
    ann, bob = narrow_match(server.start())
    sent, rest = ann.stuff(moves())
    rest += b"".join(frame(T.Data, os.urandom(SIZE)) for _ in range(200))
    cat, dan = server.match(server.player("cat"), server.player("dan"))
    cat.plays_with(dan)
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(ann.tcp.sendall, rest + frame(T.Leave))
        assert data_until_the_end(bob) == sent + rest
        sending.result()


def test_both_directions_can_be_full_at_once(server):
    ann, bob = narrow_match(server.start())
    (to_bob, ann_rest), (to_ann, bob_rest) = ann.stuff(moves()), bob.stuff(moves())
    with ThreadPoolExecutor(4) as pool:
        sending = [pool.submit(ann.tcp.sendall, ann_rest), pool.submit(bob.tcp.sendall, bob_rest)]
        at_ann = pool.submit(ann.receive, len(to_ann + bob_rest))
        assert bob.receive(len(to_bob + ann_rest)) == to_bob + ann_rest
        assert at_ann.result() == to_ann + bob_rest
        assert [job.exception() for job in sending] == [None, None]


@ENDINGS
@pytest.mark.parametrize("crossed", [False, True], ids=["quiet", "crossed by Data"])
def test_the_last_data_before_the_end_arrives(server, end, crossed):
    ann, bob = server.start().match()
    ann.sync()
    last = b"".join(frame(T.Data, os.urandom(100)) for _ in range(300))
    with server.process.paused():
        if crossed:  # The server's write to ann then fails before it has read all that she sent.
            bob.send(T.Data, b"too late")
        ann.tcp.sendall(last)
        eventually(lambda: ann.undelivered() == 0)
        end(ann)
    assert data_until_the_end(bob) == last


def test_a_held_back_sender_who_closes_loses_nothing(server):
    ann, bob = narrow_match(server.start())
    sent, _ = ann.stuff(moves())
    ann.close()
    assert data_until_the_end(bob) == whole_packets(sent)


@pytest.mark.parametrize("crossed", [False, True], ids=["quiet", "crossed by Data"])
def test_a_held_back_sender_who_resets_loses_nothing_that_reached_the_server(server, crossed):
    ann, bob = narrow_match(server.start())
    sent, _ = ann.stuff(moves())
    delivered = whole_packets(sent[:len(sent) - ann.undelivered()])
    ann.reset()
    if crossed:
        bob.send(T.Data, b"too late")
    received = data_until_the_end(bob)
    assert len(received) >= len(delivered) and sent.startswith(received)


def test_data_before_a_malformed_packet_arrives(server):
    ann, bob = server.start().match()
    ann.tcp.sendall(frame(T.Data, b"last words") + frame(9999))
    assert data_until_the_end(bob) == frame(T.Data, b"last words")


@ENDINGS
def test_a_held_back_sender_is_released_when_the_reader_goes(server, end):
    ann, bob = narrow_match(server.start())
    _, rest = ann.stuff(moves())
    end(bob)
    ann.expect(T.GameEnded)
    ann.tcp.sendall(rest)
    assert ann.ask(T.Leave) == T.NoGame


def test_the_reader_who_stalls_is_dropped_and_not_the_sender(server):
    ann, _ = narrow_match(server.start("--stall-timeout", 2))
    _, rest = ann.stuff(moves())
    ann.expect(T.GameEnded)
    ann.tcp.sendall(rest)
    assert ann.ask(T.Leave) == T.NoGame
    eventually(lambda: server.names() == {"ann"})


def test_being_held_back_is_not_silence(server):
    ann, bob = narrow_match(server.start("--idle-timeout", 2, "--stall-timeout", 60))
    sent, rest = ann.stuff(moves())
    held = Stopwatch()
    eventually(lambda: bob.ping() == [] and held.reached(4), interval=0.1)
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(ann.tcp.sendall, rest + frame(T.Leave))
        assert data_until_the_end(bob) == sent + rest
        sending.result()
    ann.expect(T.GameEnded)
