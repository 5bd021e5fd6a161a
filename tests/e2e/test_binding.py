"""Protocol 2's UDP: binding a seat on the shared port, sealing, and the way round over TCP."""

import random
import socket

import pytest

from support import HOST, eventually, u32
from support.protocol2 import (
    BIND, BOUND, COOKIE, DATA, HELLO, PING, PONG, RESUME, SEALED, P, bind_datagram,
)

KNOCK = PING + bytes(8)


def elsewhere(server, player, source=None):
    """Another UDP socket, with the player's keys and counter."""
    other = server.connect2(host=player.host, source=source)
    other.match, other.seat, other.counter = player.match, player.seat, player.counter
    return other


def answers(sender, *datagrams):
    """What an unbound sender gets for the datagrams. A Hello from a second socket shows that all were handled."""
    for datagram in datagrams:
        sender.cast(datagram)
    with socket.socket(sender.family, socket.SOCK_DGRAM) as marker:
        marker.settimeout(sender.udp.gettimeout())
        marker.sendto(HELLO + bytes(8), sender.seat)
        marker.recv(9)
    return [sender.catch() for _ in iter(sender.has_datagram, False)]


def is_bound(player):
    player.cast(KNOCK)
    return {PONG: True, COOKIE: False}[player.catch()[:1]]


@pytest.mark.smoke
def test_a_sealed_match(server):
    ann, bob = server.start().player2("ann").search(), server.player2("bob").search()
    for player in ann, bob:
        player.take_seat()
        player.bind()
        player.send(P.ReadyToStart)
    for player in ann, bob:
        player.expect(P.MatchStarted)
        player.send(P.ReadyToStart)
        assert player.sync() == player.ping() == []
    keys = ann.match.seat_key, bob.match.seat_key, ann.match.match_key
    assert [len(key) for key in set(keys)] == [32] * 3 and bob.match.match_key == ann.match.match_key
    ann.plays_with(bob)

    largest, usual = ann.wrap(bytes(4096 - 25)), ann.wrap(bytes(1200))
    assert len(usual) + 8 + 40 <= 1280
    for datagram in DATA + b"in the clear", largest + b"!", largest, usual:
        ann.cast(datagram)
    assert ann.ping() == [] and bob.ping() == [largest, usual]


def test_sealing_needs_both(server):
    ann, bob = server.start().match2(guest=server.player2("bob", capabilities=RESUME))
    assert ann.match.match_key == bob.match.match_key == b""
    ann.cast(SEALED + bytes(30))
    ann.plays_with(bob)


@pytest.mark.parametrize("hosts", [(HOST, "::1"), ("::1", "::1"), ("127.0.0.5", HOST)], ids="-".join)
def test_a_seat_moves_at_once(server, hosts):
    server.start(interface="::", udp_interface=None)
    ann, bob = server.match2(server.player2("ann", host=hosts[0]), server.player2("bob", host=hosts[1]))
    ann.plays_with(bob)
    moved = elsewhere(server, ann)
    moved.cast(ann.wrap(b"from nowhere"))
    unasked = moved.catch()
    assert unasked[:1] == COOKIE
    moved.bind(unasked[1:])
    assert not is_bound(ann)
    ann.udp, moved.udp = moved.udp, ann.udp
    ann.plays_with(bob)


@pytest.mark.parametrize("host", [HOST, "::1"])
def test_replayed_and_forged_binds_move_nothing(server, host):
    server.start(interface="::", udp_interface=None)
    ann, bob = server.match2(server.player2("ann", host=host), server.player2("bob", host=host))
    captured, thief = ann.bind(), elsewhere(server, ann)
    cookie, (seat, key) = thief.cookie(), (ann.match.seat, ann.match.seat_key)
    unused = bind_datagram(key, seat, 50, ann.cookie())
    assert {answer[:1] for answer in answers(thief, captured, unused)} <= {COOKIE}
    right = bind_datagram(key, seat, 9, cookie)
    assert answers(
        thief,
        captured[:9] + cookie + captured[17:], bind_datagram(bob.match.seat_key, seat, 9, cookie),
        bind_datagram(bytes(32), seat, 9, cookie), bind_datagram(ann.match.match_key, seat, 9, cookie),
        bind_datagram(key, seat, ann.counter, cookie), bind_datagram(key, seat, 0, cookie),
        bind_datagram(key, 2**32 - 1, 9, cookie), right[:-1], right[:-1] + bytes([right[-1] ^ 1]),
    ) == []
    ann.plays_with(bob)

    thief.bind()  # As Ann herself, who has moved. Her old address cannot have the seat back with the old Bind.
    assert answers(ann, captured) == [] and is_bound(thief)


def test_a_wrong_cookie_gets_a_new_one(server):
    ann, _ = server.start().match2(bind=False)
    (answer,) = answers(ann, ann.next_bind(bytes(8)))
    assert answer[:1] == COOKIE and not is_bound(ann)
    ann.bind(answer[1:])


@pytest.mark.parametrize("host", [HOST, "::1"])
def test_a_stranger_never_gets_more_than_it_sent(server, host):
    server.start(interface="::", udp_interface=None)
    stranger, chance = server.connect2(host=host), random.Random(1)
    stranger.seat = host, server.port
    assert answers(stranger, b"") == []
    for kind in *range(10), 255:
        for size in 1, 8, 9, 32, 33, 34, 4096, 4097:
            datagram = bytes([kind]) + chance.randbytes(size - 1)
            shortest = {PING: 9, DATA: 9, SEALED: 9, HELLO: 9, BIND: 33}.get(datagram[:1], 9999)
            got = [(answer[:1], len(answer)) for answer in answers(stranger, datagram)]
            assert got == [(COOKIE, 9)] * (shortest <= size <= 4096), (kind, size)


def test_an_address_holds_one_seat_and_keys_end_with_their_match(server):
    ann, bob = server.start().match2()
    first = ann.match
    ann.cast(bind_datagram(bob.match.seat_key, bob.match.seat, 2, ann.cookie()))
    assert ann.catch() == BOUND + u32(2) and not is_bound(bob)
    ann.cast(datagram := bob.wrap(b"now as Bob"))
    assert ann.expect(P.Datagram).content == datagram

    ann.send(P.Leave)
    assert ann.ending() == bob.ending()
    eventually(lambda: not is_bound(ann))
    server.match2(ann, bob, bind=False)
    assert ann.match.match_key != first.match_key
    assert answers(ann, bind_datagram(first.seat_key, first.seat, 9, ann.cookie())) == []
    ann.bind(), bob.bind()
    ann.plays_with(bob)


def test_each_relay_thread_has_a_port(server):
    ports = [server.ports.take(), server.ports.take()]
    server.start("--udp-port", ports[0], "--relay-threads", 2)
    matches = [server.match2(), server.match2(server.player2("cat"), server.player("old"))]
    assert [host.match.port for host, _ in matches] == ports
    for host, guest in matches:
        host.plays_with(guest)


def test_a_udp_port_in_use_stops_the_start(server):
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind((HOST, server.port))
        assert str(server.port) in server.refusal()


def test_a_match_plays_with_udp_blocked(server):
    ann, bob = server.start().match2(bind=False)
    for player in ann, bob:
        player.send(P.ReadyToStart)
    for sender, receiver in (ann, bob), (bob, ann):
        sender.expect(P.MatchStarted)
        assert sender.ask(P.Datagram, PING + b"tick").content == PONG + b"tick"
    for sender, receiver in (ann, bob), (bob, ann):
        for dropped in b"", DATA + b"in the clear", HELLO + bytes(8), PONG, SEALED + bytes(4096):
            sender.send(P.Datagram, dropped)
        sender.send(P.Datagram, sender.wrap(b"a position"))
        assert receiver.unwrap(receiver.expect(P.Datagram).content) == b"a position"

    bob.bind()
    ann.send(P.Datagram, ann.wrap(b"TCP to UDP"))
    assert bob.unwrap(bob.catch()) == b"TCP to UDP"
    bob.cast(bob.wrap(b"UDP to TCP"))
    assert ann.unwrap(ann.expect(P.Datagram).content) == b"UDP to TCP"


def test_unbind_falls_back_until_a_later_bind(server):
    ann, bob = server.start().match2()
    delayed = ann.next_bind(ann.cookie())
    ann.send(P.Unbind, ann.counter)
    eventually(lambda: not is_bound(ann))
    assert answers(ann, delayed) == []
    bob.cast(bob.wrap(b"round by TCP"))
    assert ann.unwrap(ann.expect(P.Datagram).content) == b"round by TCP"

    ann.bind()
    ann.send(P.Unbind, ann.counter - 1)
    ann.send(P.Datagram, ann.wrap(b"after the stale Unbind"))
    bob.catch()
    ann.plays_with(bob)


def test_datagrams_are_not_kept_for_somebody_who_is_away(server):
    ann, bob = server.start().match2(bind=False)
    server.drop(ann)
    bob.expect(P.OpponentAway)
    bob.send(P.Datagram, bob.wrap(b"stale"))
    assert bob.ask(P.Datagram, PING).content == PONG
    assert ann.resume() is None
    assert ann.sync() == []


def test_the_seats_limits_hold_over_tcp(server):
    ann, bob = server.start("--max-datagrams", 5).match2(bind=False)
    for _ in range(200):
        ann.send(P.Datagram, ann.wrap(b""))
    eventually(lambda: server.counted("droppedDatagrams").get("datagram_limit", 0) > 100)
    assert 5 <= len(bob.sync()) < 100
