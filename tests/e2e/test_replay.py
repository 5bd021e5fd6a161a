"""imperium-client replay: printing a replay, and playing one side of it back."""

import json
import random
import struct

import pytest

from support import SOURCE, Stopwatch, T, text
from support.client import BROKEN_OFF, DONE, FAILED, USAGE, Clients
from support.protocol2 import DATA, OPPONENT, P, Player2, Why
from support.replay import PREFACE, UNBOUND, UNOPENED, Entry, K, datagram, encode, file_of, finished, parse

# Written by release 2.0.0. Every later release must read it, so never make it again.
FIXTURE = SOURCE / "tests/compat/2.0.0/files/version1.replay"
SECOND = 10**6


@pytest.fixture
def client(server):
    with Clients(server) as clients:
        yield clients


def as_json(client, file, status=DONE):
    run = client("replay", file, "--json").exits(status)
    return [json.loads(line) for line in run.output().splitlines()], run.said()


def compose(server, *entries, flags=0, name=b"ann"):
    match = struct.pack(">IHBQQ", 1, 9, flags, 0, 0) + b"\2" + text(name) + b"\2" + text("bob") + text("")
    return server.write("made.replay", PREFACE + b"".join(
        encode(Entry(*entry)) for entry in [(K.Match, 0, 0, match), *entries]))


def end(time):
    return K.Ended, 0, time, b"\0\0" + text("the player left")


def against(server, client, file, side, *words, make=None):
    """A live player who hosts, and the client that plays `side` back to it."""
    live = (make or server.player2)("live")
    run = client("replay", file, "--as", side, "--join", live.announce(), *words)
    live.take_seat()
    return live, run


# Printing

def test_a_file_of_version_1(client):
    lines, said = as_json(client, FIXTURE)
    assert [line.pop("time") for line in lines] == [entry.time for entry in parse(FIXTURE.read_bytes())]
    assert said == "" and lines == [
        {"kind": "match", "game": 1, "scenario": 7, "sealed": True, "hadStarted": False, "began": 1798174611,
         "recorded": 1798174611, "map": "", "players": [{"name": name, "protocol": 2} for name in ("ann", "bob")]},
        {"kind": "ready", "player": 1},
        {"kind": "ready", "player": 2},
        {"kind": "started"},
        {"kind": "message", "player": 1, "data": b"a move\n".hex()},
        {"kind": "datagram", "player": 1, "number": 1, "route": "udp", "fate": "passed",
         "data": bytes(range(34)).hex()},
        {"kind": "datagram", "player": 2, "number": 1, "route": "tcp", "fate": "passed", "data": "78"},
        {"kind": "datagram", "player": 2, "number": 2, "route": "udp", "fate": "not_opened",
         "data": "0000000000000002fe"},
        {"kind": "chat", "player": 2, "text": "gg é"},
        {"kind": "gap", "count": 1, "since": 57278},
        {"kind": "away", "player": 2},
        {"kind": "back", "player": 2},
        {"kind": "capped"},
        {"kind": "ended", "player": 2, "code": 0, "reason": "the player left"},
    ]


def test_the_timeline_for_people(client):
    assert client("replay", FIXTURE).exits().output().decode().splitlines() == [
        "Game 1, scenario 7, sealed, began 2026-12-25 04:56:51 UTC",
        "Player 1: ann, protocol 2",
        "Player 2: bob, protocol 2",
        "    0.001392  1  ready",
        "    0.001514  2  ready",
        "    0.001535     started",
        '    0.001622  1  message   7 bytes: "a move\\u000a"',
        f"    0.003246  1  datagram  #1, 34 bytes: {bytes(range(32)).hex(' ')} ...",
        '    0.003741  2  datagram  #1, over TCP, 1 byte: "x"',
        "    0.003927  2  datagram  #2, forged or repeated, 9 bytes: 00 00 00 00 00 00 00 02 fe",
        "    0.004154  2  chat      gg é",
        "    0.057278     gap       1 missing since 0.057278",
        "    0.321494  2  away",
        "    0.322023  2  back",
        "    0.322218     capped    a size limit stopped the recording",
        "    0.322505  2  ended     the player left",
    ]


def test_a_file_cut_anywhere_reads_up_to_the_cut(server, client):
    content, (whole, _) = FIXTURE.read_bytes(), as_json(client, FIXTURE)
    for size in [*range(0, len(content), 13), len(content) - 1]:
        count = len(parse(content[:size]))
        lines, said = as_json(client, server.write("cut.replay", content[:size]), DONE if count else FAILED)
        assert lines == whole[:count]
        assert ("cut short" if count else "ends before its first entry") in said


def test_damage_anywhere_is_named_and_never_taken_for_a_cut(server, client):
    content, (whole, _) = FIXTURE.read_bytes(), as_json(client, FIXTURE)
    entries = parse(content)
    last_length = len(content) - len(encode(entries[-1])) + 2
    for position in [*range(len(PREFACE), len(content), 11), last_length]:
        damaged = bytearray(content)
        damaged[position] ^= 0x40
        lines, said = as_json(client, server.write("bad.replay", damaged), FAILED)
        count = len(parse(content[:position]))
        offset = len(PREFACE) + sum(len(encode(entry)) for entry in entries[:count])
        assert lines == whole[:count] and f"damaged in the entry at byte {offset}\n" in said


@pytest.mark.parametrize("entry", [(K.Ready, 2, 0, b""), (K.Datagram, 0, 0, b"short"), (K.Match, 0, 0, bytes(31))])
def test_an_impossible_entry_is_damage(server, client, entry):
    assert "damaged" in as_json(client, compose(server, entry), FAILED)[1]


def test_other_files_are_refused_by_name(server, client):
    for file, words in [
        (server.write("a", "scenario 7\n"), "is not a replay"),
        (server.write("b", PREFACE[:-1] + b"\2"), "version 2"),
        (server.dir / "c", "No such file"),
        (server.dir, "Is a directory"),
    ]:
        lines, said = as_json(client, file, FAILED)
        assert lines == [] and str(file) in said and words in said


def test_what_a_later_release_adds_is_passed_over(server, client):
    kind, side, time, payload = end(9)
    lines, _ = as_json(client, compose(server, (200, 7, 5, b"new"), (kind, side, time, payload + b"more"), flags=128))
    assert lines[1:] == [{"time": 5, "kind": "unknown", "type": 200, "data": b"new".hex()},
                         {"time": 9, "kind": "ended", "player": 1, "code": 0, "reason": "the player left"}]


def test_a_file_cannot_drive_the_terminal(server, client):
    nasty = b"\x1b[2J\xff\xc2\x9b"
    file = compose(server, (K.Chat, 0, 1, nasty), (K.Message, 0, 2, nasty), (K.Ended, 0, 3, b"\0\0" + text(nasty)),
                   name=nasty)
    for words in [], ["--json"]:
        output = client("replay", file, *words).exits().output()
        assert len(output.splitlines()) >= 4 and output.isascii() and b"\x1b" not in output


@pytest.mark.parametrize("words, cause", [
    (["replay"], "needs a FILE"), (["replay", FIXTURE, "--as", "0"], "1 or 2"),
    (["replay", FIXTURE, "--as", "1", "--json"], "only one"), (["replay", FIXTURE, "--join", "1"], "need --as"),
    (["replay", FIXTURE, "--as", "1", "-u"], "is for play"), (["play", "--as", "1"], "is for replay"),
])
def test_bad_usage(client, words, cause):
    assert cause in client(*words).exits(USAGE).said()


# Playing back

def take_message(player):
    data = player.expect(P.Data)
    return data.content if isinstance(player, Player2) else data


def send_datagram(player, payload):
    player.cast(player.wrap(payload) if isinstance(player, Player2) else DATA + payload)


def start(*players):
    for player in players:
        player.send(P.ReadyToStart if isinstance(player, Player2) else T.ReadyToStart)
    for player in players:
        player.expect(P.MatchStarted) if isinstance(player, Player2) else [player.catch() for _ in range(3)]


@pytest.mark.parametrize("side", [1, 2])
@pytest.mark.parametrize("protocols", ["sealed", "mixed"])
def test_a_recorded_match_replays_byte_for_byte(server, client, protocols, side):
    server.start("--record")
    players = server.match2(server.player("old") if protocols == "mixed" else None)
    start(*players)
    dice, sent = random.Random(side), [([], []), ([], [])]
    # The largest message comes last of all, as a datagram over TCP that waits behind it may be dropped.
    for size in [0, 1, 4071, *dice.choices(range(1200), k=26), 65535]:
        for sender, receiver, (messages, datagrams) in zip(players, reversed(players), sent):
            messages.append(dice.randbytes(size))
            datagrams.append(dice.randbytes(min(size, 4071)))
            send_datagram(sender, datagrams[-1])
            receiver.catch()
            sender.send(P.Data, messages[-1])
            assert take_message(receiver) == messages[-1]
    players[1].send(P.Leave)
    finished(server, players[0].game)
    file, (messages, datagrams) = file_of(server, players[0].game), sent[side - 1]

    lines = [line for line in as_json(client, file)[0] if line.get("player") == side]
    for kind, expected in ("message", messages), ("datagram", datagrams):
        assert [bytes.fromhex(line["data"]) for line in lines if line["kind"] == kind] == expected

    # A change of route, from TCP to UDP, could let one datagram overtake another.
    live, run = against(server, client, file, side, "--stay", "--no-udp")
    live.bind()
    start(live)
    assert [take_message(live) for _ in messages] == messages
    assert [live.unwrap(live.catch()) for _ in datagrams] == datagrams
    live.send(P.Data, b"from the live game"), live.send(P.Leave)
    assert run.exits().output() == b"from the live game"


def test_the_pace_is_kept_and_counts_from_the_live_start(server, client):
    file = compose(server, (K.Message, 1, 0, b"setup"), (K.Ready, 1, 1, b""), (K.Started, 0, 600 * SECOND, b""),
                   (K.Message, 0, 600 * SECOND, b"the other side's"), (K.Chat, 1, 600 * SECOND, b"hello"),
                   (K.Datagram, 1, 600 * SECOND, datagram(b"lost", 0, UNBOUND)),
                   (K.Datagram, 1, 600 * SECOND, datagram(b"forged", 0, UNOPENED)),
                   (K.Datagram, 1, 600 * SECOND + SECOND // 2, datagram(b"a position")),
                   (K.Message, 1, 601 * SECOND, b"a move"), end(601 * SECOND + SECOND // 2))
    live, run = against(server.start(), client, file, 2)
    assert take_message(live) == b"setup"
    live.bind()
    assert not live.has_datagram(0.6)
    watch = Stopwatch()
    start(live)
    chat = live.expect(P.ChatMessage)
    assert (chat.channel, chat.text) == (OPPONENT, "hello")
    assert live.unwrap(live.catch()) == b"a position" and watch.reached(0.5)
    assert take_message(live) == b"a move" and watch.reached(1)
    assert live.ending() == (1, Why.Left) and watch.reached(1.5)
    run.exits()


def test_a_replay_from_mid_match_starts_a_protocol_0_game(server, client):
    file = compose(server, (K.Chat, 0, 0, b"unheard"), (K.Gap, 0, 1, struct.pack(">QQ", 3, 0)),
                   (K.Datagram, 0, 2, datagram(b"a position")), flags=2)
    old, run = against(server.start(), client, file, 1, make=server.player)
    old.ping()
    start(old)
    assert old.catch() == DATA + b"a position"
    old.expect(T.GameEnded)
    assert "3 entries are missing" in run.exits().said() and "stops before the end" in run.said()


def test_more_than_a_window_arrives_whole(server, client):
    messages = [random.Random(number).randbytes(65535) for number in range(40)]
    file = compose(server, *((K.Message, 0, 0, message) for message in messages), end(0))
    live, run = against(server.start(), client, file, 1)
    assert [take_message(live) for _ in messages] == messages
    run.exits()


def test_it_looks_for_a_match_in_the_recorded_scenario(server, client):
    server.start()
    run = client("replay", compose(server, (K.Message, 0, 0, b"a move\n"), end(0)), "--as", 1)
    assert client("play", "--quick", 9).exits().output() == b"a move\n"
    run.exits()


def test_an_opponent_who_leaves_early_is_a_failure(server, client):
    live, run = against(server.start(), client, compose(server, (K.Message, 0, 600 * SECOND, b"late")), 1)
    live.send(P.Leave)
    assert "left before all" in run.exits(BROKEN_OFF).said()


def test_a_damaged_file_is_not_played(server, client):
    file = server.write("bad.replay", FIXTURE.read_bytes()[:-1] + b"?")
    server.start()
    assert "damaged" in client("replay", file, "--as", 1).exits(FAILED).said()
    assert server.ask("status")["totalConnectedPlayers"] == 0
