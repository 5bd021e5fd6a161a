"""The management commands that need the token. Bans and draining have files of their own."""

import contextlib
import json
import stat

import pytest

from support import T, eventually

GUARDED = "kick ann", "ban 127.0.0.5", "unban 127.0.0.5", "bans", "drain", "reload", "log-level debug"


def until_closed(server, request):
    received = b""
    with server.manager() as manager, contextlib.suppress(ConnectionResetError):
        manager.sendall(request.encode())
        while more := manager.recv(65536):
            received += more
    return [json.loads(line) for line in received.splitlines()]


def test_the_token_is_made_once_and_kept_private(new_server):
    server = new_server().start("--log-level", "debug")
    token = server.token()
    assert len(token) >= 32 and token != new_server().start().token()
    assert stat.S_IMODE((server.dir / "management.token").stat().st_mode) == 0o600
    server.converse(f"auth {token}", f"auth {token}x", token)
    server.stop()
    assert token not in server.log() + server.printed()
    assert server.start().ask(f"auth {token}") == {"ok": True}


def test_an_operator_may_choose_the_token(server):
    server.write("management.token", "\ufeffa-token-of-my-own-choice \r\n").chmod(0o600)
    assert server.start().ask("auth a-token-of-my-own-choice") == {"ok": True}


def test_nothing_changes_without_the_token(server):
    ann = server.start().player("ann", source="127.0.0.5")
    server.order("status")  # Another connection's `auth` counts for nothing.
    for attempt in "nonsense", "auth", f"auth {server.token()[:-1]}", f"auth {server.token()}0":
        refusal, *replies = server.converse(attempt, *GUARDED)
        assert "error" in refusal and [reply["code"] for reply in replies] == ["unauthorized"] * len(GUARDED)
    assert ann.announce() and server.ask("log-level") == {"logLevel": "info"}


def test_five_wrong_tokens_close_the_connection(server):
    replies = until_closed(server.start(), "auth wrong\n" * 5 + f"auth {server.token()}\n")
    assert [reply["code"] for reply in replies] == ["unauthorized"] * 5


def test_addresses_are_shown_only_with_the_token(server):
    server.start().match(server.player("ann", source="127.0.0.5"))
    assert "127.0.0" not in json.dumps(server.converse("status", "games", "players", "help"))
    assert server.origins() == {"ann": ("tcp", "127.0.0.5"), "bob": ("tcp", "127.0.0.1")}


def test_a_single_node_has_no_cluster(server):
    assert server.start().ask("nodes") == {"nodes": []}
    assert not {"degraded", "clusterNodes", "clusterPlayers"} & set(server.ask("status"))


def test_help_says_what_needs_the_token(server):
    commands = {command["name"]: command for command in server.start().ask("help")["commands"]}
    for name in "kick", "ban", "unban", "bans", "drain", "reload":
        assert commands[name]["needsAuth"] and commands[name]["summary"]
    assert not commands["status"]["needsAuth"] and "ADDRESS" in commands["ban"]["arguments"]


@pytest.mark.parametrize("line", ["POST / HTTP/1.1", "GET /status HTTP/1.0", "OPTIONS * HTTP/1.1", "Host: localhost"])
def test_a_line_of_http_closes_the_connection(server, line):
    """Or a web page could have a browser send commands in the body of a request."""
    server.start().player("ann")
    replies = until_closed(server, f"{line}\r\n\r\nauth {server.token()}\nkick ann\n")
    assert all("error" in reply for reply in replies) and server.names() == {"ann"}


def test_kick_ends_the_game_and_the_player_may_return(server):
    ann, bob = server.start().match()
    assert server.order("kick bob") == {"ok": True}
    bob.until_closed()
    ann.expect(T.GameEnded)
    assert server.record(ann.game)["player2"] == "bob"
    assert server.counted("disconnects") == {"kicked": 1}
    assert server.order("kick bob")["code"] == "not_found"
    server.player("bob")


def test_any_name_can_be_kicked(server):
    server.start().player("two")
    for name, spelling in [("two words", "two words"), ("Åsa", "Åsa"), ("Åke", json.dumps("Åke")),
                           ('"a"', json.dumps('"a"')), ('"b', '"b'), ("x HTTP/1.1", json.dumps("x HTTP/1.1"))]:
        player = server.player(name)
        assert server.order(f"kick {spelling}") == {"ok": True}
        player.until_closed()
    assert server.names() == {"two"}


def test_wrong_arguments_are_usage_errors(server):
    server.start()
    for command in "kick", "log-level loud", "drain soon", "unban", "nonsense":
        assert server.order(command)["code"] == "usage", command
    assert not server.ask("status")["draining"]


def test_the_log_level_changes_at_once(server):
    assert server.start().order("log-level error") == server.ask("log-level") == {"logLevel": "error"}
    server.player("unheard")
    assert server.order("log-level INFO") == {"logLevel": "info"}
    server.player("noted")
    eventually(lambda: "noted" in server.log())
    assert "unheard" not in server.log()
