"""Protocol 2: a session outlives its connection, and reliable messages arrive exactly once."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import UNHURRIED, Server, Stopwatch, eventually, frame, proxy_v1, u32
from support.protocol2 import BY_TOKEN, LOBBY, WINDOW, E, P, Why

BULK = bytes(60000)


def kinds(player):
    return [packet.kind for packet in player.sync()]


def test_a_player_returns_from_another_address(server):
    ann, bob = server.start().match2()
    server.drop(ann)
    bob.expect(P.OpponentAway)
    status, (game,) = server.ask("status"), server.ask("games")["games"]
    assert (status["awayPlayers"], status["loggedInPlayers"], game["id"]) == (1, 2, ann.game)
    assert server.connect2().login("ann") == E.NameTaken
    bob.send(P.Data, b"meanwhile")
    bob.cast(bob.wrap(b"the seat stays"))
    assert ann.unwrap(ann.catch()) == b"the seat stays"

    assert ann.resume("127.0.0.9") is None
    assert ann.expect(P.Data).content == b"meanwhile"
    bob.expect(P.OpponentBack)
    ann.plays_with(bob)
    assert server.origins()["ann"] == ("tcp", "127.0.0.9") and server.ask("status")["awayPlayers"] == 0


def test_messages_arrive_exactly_once_through_100_drops(server):
    players = server.start(*UNHURRIED).match2()
    chance, sent, got = random.Random(2), {each: [] for each in players}, {each: [] for each in players}

    def take(player, count):
        while len(got[player]) < count:
            packet = player.reply()
            assert packet.kind in (P.Data, P.OpponentAway, P.OpponentBack)
            got[player] += [packet.content] if packet.kind == P.Data else []

    for _ in range(100):
        unlucky, other = chance.sample(players, 2)
        certain = len(sent[other])
        for player in chance.choices(players, k=6):
            sent[player].append(chance.randbytes(chance.choice([0, 5, 3000])))
            player.send(P.Data, sent[player][-1])
        take(unlucky, certain)
        sent[unlucky].append(chance.randbytes(50))
        unlucky.sent.append(frame(P.Data, sent[unlucky][-1]))
        unlucky.tcp.sendall(unlucky.sent[-1][:chance.randrange(55)])
        with unlucky.tcp:
            if chance.random() < 0.7:
                unlucky.drop()
            assert unlucky.resume(f"127.0.0.{chance.randrange(1, 200)}") is None
    for player, opponent in players, players[::-1]:
        take(player, len(sent[opponent]))
        assert got[player] == sent[opponent] and P.Data not in kinds(player)


def test_a_late_close_of_the_old_connection_harms_nothing(server):
    ann, bob = server.start().match2()
    with ann.tcp as old, server.process.paused():
        old.sendall(b"\x00\x14\x00")
    assert ann.resume() is None
    assert kinds(bob) in ([], [P.OpponentAway, P.OpponentBack])
    with ann.tcp as old:
        assert ann.resume() is None
        old.sendall(frame(P.Data, b"late") + frame(P.Goodbye, bytes(4)))
    eventually(lambda: server.ask("status")["activePlayers"] == 2)
    assert kinds(ann) == kinds(bob) == []
    ann.plays_with(bob)


def test_a_flood_both_ways_does_not_deadlock(server):
    def flood(player):
        sent = got = 0
        while got < 150 or sent < 150:
            if sent < 150 and player.has_room():
                player.send(P.Data, u32(sent) + BULK)
                sent += 1
            elif (packet := player.read()).kind == P.Data:
                assert packet.content == u32(got) + BULK
                got += 1

    with ThreadPoolExecutor() as pool:
        list(pool.map(flood, server.start().match2()))


def fill_the_window(player):
    """Sends Data until the server holds its Acks back, and returns how many packets that took."""
    for count in range(100):
        if not player.has_room():
            player.sync()
            if not player.has_room():
                return count
        player.send(P.Data, u32(count) + BULK)
    raise AssertionError("the server acknowledges without end")


def test_both_windows_open_again_after_both_were_full(server):
    ann, bob = server.start().match2()
    server.drop(bob)
    bob_owes = fill_the_window(ann)
    assert bob_owes * len(BULK) < 4 * WINDOW
    server.drop(ann)
    assert bob.resume() is None
    arrived = [packet.content[:4] for packet in bob.sync() if packet.kind == P.Data]
    assert arrived == [u32(number) for number in range(bob_owes)]
    ann_owes = fill_the_window(bob)
    assert ann.resume() is None
    assert kinds(ann).count(P.Data) == ann_owes
    for player in ann, bob:
        while not player.has_room():
            player.read()


@pytest.mark.parametrize("log_in", [Server.player, Server.player2], ids=["protocol 0", "protocol 2"])
def test_a_sender_who_keeps_to_no_window_is_not_read(server, log_in):
    ann, bob = server.match2(log_in(server.start(), "ann", narrow=True))
    server.drop(bob)
    packets = [frame(P.Data, u32(number) + BULK) for number in range(300)]
    sent, _ = ann.stuff(packets)
    assert bob.resume() is None
    for number in range(len(sent) // len(packets[0])):
        assert bob.expect(P.Data).content == u32(number) + BULK


def test_one_who_is_far_behind_hears_only_how_its_opponents_comings_and_goings_ended(server):
    ann, bob = server.start().match2()
    server.drop(bob)
    for _ in range(14):  # The last of them takes it past 768 KiB.
        ann.send(P.Data, BULK)
    ann.sync()
    for _ in range(5):
        server.drop(ann)
        assert ann.resume() is None
    server.drop(ann)
    assert bob.resume() is None
    assert [bob.reply().kind for _ in range(15)] == [P.Data] * 14 + [P.OpponentAway]
    assert ann.resume() is None
    assert kinds(bob) == [P.OpponentBack]


def test_a_client_that_reads_and_never_acknowledges_is_dropped(server):
    ann = server.start(*UNHURRIED, "--stall-timeout", "300ms").player2("ann")
    ann.acks = False
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            ann.tcp.sendall(frame(100) * 500)
            ann.sent += [b""] * 500
            for _ in range(500):
                ann.reply()


def test_an_impossible_ack_ends_the_session(server):
    server.start()
    for change in 1, -1, 2**31:
        ann = server.player2("ann")
        ann.sync()
        ann.ack()
        ann.send(P.Ack, ann.received + change)
        assert ann.goodbye() == Why.BadAck
        assert ann.resume() == E.NoSession


def test_a_stale_or_forged_return_leaves_the_session_alone(server):
    ann, bob = server.start().match2()
    ann.ack(), ann.sync()
    token, late = ann.welcome.token, server.connect2()
    wrong = [token[:index] + bytes([token[index] ^ 1]) + token[index + 1:] for index in range(len(token))]
    for secret, received in (token, 0), (token, 1000), *((each, ann.received) for each in (*wrong, token[:-1])):
        assert late.refusal(P.Login, 2, "", secret, 0, BY_TOKEN, received, 0, 0) == E.NoSession
    ann.plays_with(bob)


def test_the_grace_period_ends(server):
    ann, bob = server.start("--resume-grace", "300ms").match2()
    waited = Stopwatch()
    bob.reset()
    ann.expect(P.OpponentAway)
    assert ann.ending() == (1, Why.NeverReturned) and waited.reached(0.3)
    assert bob.resume() == E.NoSession and server.names() == {"ann"}
    record = server.record(ann.game)
    assert [record[key] for key in ("reason", "endedBy", "drops1", "drops2")] == ["never_returned", "2", "0", "1"]


def test_silence_is_a_drop(server):
    ann = server.start("--idle-timeout", "500ms").player2("ann")
    assert ann.welcome.keep_alive < 500
    assert P.Goodbye not in [packet.kind for packet in ann.until_closed()]
    ann.drop()
    assert ann.resume() is None


def test_what_happens_meanwhile_is_told_on_return(server):
    ann, bob = server.start().player2("ann"), server.player2("bob")
    game = ann.announce()
    server.drop(ann)
    assert bob.join(game) == "ann"
    bob.expect(P.OpponentAway)
    bob.send(P.Data, b"anybody?")
    bob.send(P.Leave)
    bob.ending()
    bob.send(P.Chat, LOBBY, "not kept")
    bob.expect(P.ChatMessage)
    other = bob.announce()
    assert ann.resume() is None
    assert (ann.take_seat(), ann.expect(P.Data).content, ann.ending()) == ("bob", b"anybody?", (1, Why.Left))
    assert ann.sync() == bob.sync() == [] and ann.games == {other}


@pytest.mark.parametrize("command, why", [("kick bob", Why.Kicked), ("ban 127.0.0.9", Why.Banned)])
def test_being_away_is_no_shelter(server, command, why):
    ann, bob = server.start().match2(guest=server.player2("bob", source="127.0.0.9"))
    server.drop(bob)
    ann.expect(P.OpponentAway)
    assert server.order(command)["ok"]
    assert ann.ending() == (1, why)
    assert bob.resume("127.0.0.8") == E.NoSession


def test_players_who_are_away_count_against_their_address(server):
    server.start("--max-connections-per-address", 2, "--proxy-port", server.proxy_port)

    def visitor():
        return server.connect2(server.proxy_port, header=proxy_v1("192.0.2.1"))

    players = visitor(), visitor()
    for name, player in zip(("ann", "bob"), players):
        assert player.login(name) is None
    descriptors = len(server.process.descriptors())
    for player in players:
        server.drop(player)
    eventually(lambda: len(server.process.descriptors()) <= descriptors - 2)
    third = visitor()
    assert third.login("cat") == E.ServerFull
    assert server.order("kick bob")["ok"]
    assert third.login("cat") is None
    ann = players[0]
    assert visitor().ask(P.Login, 2, "", ann.welcome.token, 0, BY_TOKEN, ann.received, 0, 0).kind == P.Welcome
    server.drop(third)


def test_a_player_can_return_to_a_full_and_draining_server(server):
    ann, bob = server.start("--max-players", 2).match2()
    server.drop(ann)
    assert server.order("drain")["runningGames"] == 1
    assert ann.resume() is None
    assert kinds(bob) == [P.OpponentAway, P.OpponentBack]
    ann.plays_with(bob)
    server.drop(ann)
    bob.send(P.Data, b"I resign"), bob.send(P.Leave)
    bob.expect(P.OpponentAway), bob.ending(), bob.ack()
    assert ann.resume() is None
    assert ann.expect(P.Data).content == b"I resign"
    ann.ending(), ann.ack()
    assert server.wait() == 0


def test_stopping_while_everybody_is_away(server):
    ann, bob = server.start().match2()
    host, seeker = server.player2("host"), server.player2("seeker").search()
    host.invite()
    for player in ann, bob, host, seeker:
        server.drop(player)
    server.stop()
    assert server.record(ann.game)["drops1"] == "1"
