"""The management port."""

import contextlib
import json
import socket
import time

import pytest

from support import T, eventually


def now():
    return pytest.approx(time.time(), abs=120)


def replies_to(server, request):
    """Every reply until the server closes the connection."""
    with server.manager() as manager, manager.makefile("rb") as replies:
        manager.sendall(request)
        return [json.loads(line) for line in replies]


def test_status_of_a_new_server(server):
    status = server.start().ask("status")
    assert status["started"] == now() and status["lastConnectedManager"] == now()
    assert status["totalConnectedManagers"] == 2
    for key in "totalConnectedPlayers", "lastConnectedPlayer", "activePlayers", "disconnectedPlayers", "activeGames":
        assert status[key] == 0, key
    for key in "majorVersion", "minorVersion", "extraVersion":
        assert isinstance(status[key], int)


def test_status_counts_connections_and_games(server):
    server.start().match()
    server.connect()
    server.player("cat").announce()
    server.player("dan").close()
    eventually(lambda: server.ask("status")["disconnectedPlayers"] == 1)
    status = server.ask("stats")
    assert [status[key] for key in ("totalConnectedPlayers", "activePlayers", "activeGames")] == [5, 4, 2]
    assert status["lastConnectedPlayer"] == now()


def test_games(server):
    ann, _ = server.start().match()
    cat = server.player("cat")
    cat.announce(9)
    ids = {player["name"]: player["id"] for player in server.ask("players")["players"]}
    games = {game["id"]: game for game in server.ask("games")["games"]}
    keys = "scenarioId", "playerId1", "playerId2", "playerName1", "playerName2", "created", "started", "ended"
    assert len(games) == 2 and len(set(ids.values()) - {0}) == 3
    assert [games[ann.game][key] for key in keys] == [7, ids["ann"], ids["bob"], "ann", "bob", now(), now(), 0]
    assert [games[cat.game][key] for key in keys] == [9, ids["cat"], 0, "cat", "", now(), 0, 0]


def test_players(server):
    ann, _ = server.start().match()
    server.connect().login("dan", "wrong")
    server.player("cat")
    ann.send(T.ReadyToStart)
    ann.sync()

    def at_rest():
        """A link's figures are the kernel's, and change with each acknowledgement that is still to come."""
        before, players, after = (server.ask(what)[what] for what in ("games", "players", "games"))
        return before == after and (before, sorted(players, key=lambda player: player["name"]))

    (game,), players = eventually(at_rest)
    facts = [(each["name"], each["isLoggedIn"], each["isReadyToStart"], each.get("game")) for each in players]
    assert facts == [("", 0, 0, None), ("ann", 1, 1, game), ("bob", 1, 0, game), ("cat", 1, 0, None)]
    for player in players:
        assert player["connected"] == now()
        assert not isinstance(player["isLoggedIn"], bool) and not isinstance(player["isReadyToStart"], bool)


def test_each_command_gets_one_line(server):
    name = 'a"b\\<ü>'
    server.start().player(name)
    request = b"stats\r\nplayers\nnonsense\n\xff\x00\xfe\nhelp\nquit\nstatus\n"
    stats, players, unknown, binary, usage = replies_to(server, request)
    assert stats["activePlayers"] == 1
    assert [player["name"] for player in players["players"]] == [name]
    assert unknown["code"] == binary["code"] == "usage" and unknown["error"] and binary["error"]
    for command in "status", "games", "players", "quit":
        assert command in json.dumps(usage)


def test_commands_sent_before_a_half_close_are_answered(server):
    with server.start().manager() as manager, manager.makefile("rb") as replies:
        manager.sendall(b"games\n" * 1000)
        manager.shutdown(socket.SHUT_WR)
        assert [json.loads(line) for line in replies] == [{"games": []}] * 1000


def test_the_longest_line(server):
    server.start()
    for ending in b"\n", b"\r\n":
        unknown, games = replies_to(server, b"x" * 4096 + ending + b"games\nquit\n")
        assert "error" in unknown and games == {"games": []}


@pytest.mark.parametrize("line", [b"x" * 4097 + b"\ngames\n", b"x" * 5000], ids=["ended", "endless"])
def test_a_longer_line_is_an_error_and_closes_the_connection(server, line):
    with server.start().manager() as manager, manager.makefile("rb") as replies:
        manager.sendall(line)
        assert "error" in json.loads(replies.readline())
        with contextlib.suppress(ConnectionResetError):
            assert replies.read() == b""


def test_a_manager_who_reads_nothing_is_held_back_and_holds_up_nobody(server):
    ann, bob = server.start().match()
    manager = server.connect(server.management_port, narrow=True)
    manager.stuff(b"players\n" * 1000 for _ in range(4000))
    ann.plays_with(bob)
    assert server.names() == {"ann", "bob"}


def test_management_is_on_loopback_alone_whatever_the_players_interface(server):
    server.start(interface="127.0.0.2").player("ann", host="127.0.0.2")
    for address in ("127.0.0.2", server.management_port), ("127.0.0.1", server.port):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
