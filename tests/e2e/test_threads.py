"""--relay-threads. These tests also run under ThreadSanitizer."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import HOST, UNHURRIED
from support.protocol2 import P

THREADS = 4


@pytest.fixture
def ports(server):
    ports = [server.ports.take() for _ in range(THREADS)]
    server.start("--udp-port", ports[0], "--relay-threads", THREADS, "-c", server.configure(""), *UNHURRIED)
    return ports


def new_match(server, number):
    return server.match2(server.player2(f"ann{number}"), server.player2(f"bob{number}"))


def test_games_spread_evenly_over_the_threads_and_their_ports(server, ports):
    assert [thread["Name"] for thread in server.process.threads()].count(["relay"]) == THREADS
    matches = [new_match(server, number) for number in range(3 * THREADS)]
    assert Counter(ann.seat for ann, _ in matches) == {(HOST, port): 3 for port in ports}
    for ann, bob in matches:
        assert ann.seat == bob.seat
        ann.plays_with(bob)

    ann, _ = matches[5]
    ann.send(P.Leave)
    server.record(ann.game)
    assert new_match(server, "next")[0].seat == ann.seat


def test_a_seat_is_known_only_on_its_own_threads_port(server, ports):
    ann, bob = new_match(server, 0)
    for port in set(ports) - {ann.seat[1]}:
        ann.udp.sendto(ann.wrap(b"astray"), (HOST, port))
        cookie, origin = ann.udp.recvfrom(100)
        assert (len(cookie), origin) == (9, (HOST, port))
    assert bob.ping() == []


def test_games_come_and_go_on_all_threads_while_the_operator_looks_on(server, ports):
    def play(number):
        ann, bob = server.player2(f"ann{number}"), server.player2(f"bob{number}")
        for _ in range(10):
            server.match2(ann, bob)
            ann.plays_with(bob)
            ann.send(P.Unbind, ann.counter)
            ann.send(P.Datagram, ann.wrap(b"by TCP"))
            assert bob.unwrap(bob.catch()) == b"by TCP"
            ann.send(P.Leave)
            assert ann.ending() == bob.ending()

    with ThreadPoolExecutor(2 * THREADS) as pool:
        games = [pool.submit(play, number) for number in range(2 * THREADS)]
        limit = 1000
        while not all(game.done() for game in games):
            server.configure(f"max-datagrams = {(limit := limit + 1)}")
            assert server.order("reload")["changed"] == ["max-datagrams"]
            server.converse("status", "games", "players")
    for game in games:
        game.result()
    assert server.counted("droppedDatagrams") == {}
