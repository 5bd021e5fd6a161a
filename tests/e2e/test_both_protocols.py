"""A protocol-0 player against a protocol-2 player, as host and as guest."""

import pytest

from support import START, T
from support.protocol2 import DATA, SEALED, P, Why


@pytest.fixture(params=[0, 1], ids=["protocol 0 hosts", "protocol 0 joins"])
def pair(server, request):
    old, new = server.start().player("old"), server.player2("new")
    server.match2(*((old, new) if request.param == 0 else (new, old)), bind=False)
    assert (new.match.side, new.match.opponent, new.match.protocol) == (1 - request.param, "old", 0)
    assert new.match.match_key == b"" and old.seat[1] in server.seats
    return old, new


def test_a_whole_game(server, pair):
    old, new = pair
    new.bind()
    old.send(T.ReadyToStart), new.send(P.ReadyToStart)
    old.sync()
    assert new.sync() == []
    old.cast(b"\0")
    new.expect(P.MatchStarted)
    assert old.ping().count(START) == 3
    old.send(T.ReadyToStart)
    assert [old.catch() for _ in range(3)] == [START] * 3
    assert new.sync() == new.ping() == []

    new.cast(SEALED + bytes(30)), old.cast(SEALED + bytes(30))
    new.plays_with(old)
    old.send(T.Data, bytes(65535)), old.send(T.Leave)
    assert new.expect(P.Data).content == bytes(65535)
    assert new.ending() == (1 - new.match.side, Why.Left)
    old.expect(T.GameEnded)


def test_datagrams_cross_between_udp_and_tcp(pair):
    old, new = pair
    old.ping()
    old.cast(DATA + b"by UDP")
    assert new.expect(P.Datagram).content == DATA + b"by UDP"
    new.send(P.Datagram, DATA + b"by TCP")
    assert old.catch() == DATA + b"by TCP"


def test_protocol_0_never_hears_of_a_drop(server, pair):
    old, new = pair
    old.ping(), new.bind()
    server.drop(new)
    old.send(T.Data, b"meanwhile")
    assert new.resume() is None
    assert new.expect(P.Data).content == b"meanwhile"
    new.plays_with(old)
    new.send(P.Leave)
    old.expect(T.GameEnded)


def test_protocol_0_cannot_come_back(pair):
    old, new = pair
    old.reset()
    assert new.ending() == (1 - new.match.side, Why.Reset)


def test_protocol_2s_packets_are_unknown_to_protocol_0(server):
    server.start()
    for kind in P.Cancel, P.Ack:
        old = server.player("old")
        old.send(kind, bytes(4))
        assert {kind for kind, _ in old.until_closed()} <= {T.PlayerCount}
