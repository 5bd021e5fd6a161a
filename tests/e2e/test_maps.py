"""Maps that the server pushes, and protocol 2's downloads."""

import hashlib
import os
import random

import pytest

from support import PART, START, UNHURRIED, T, eventually, text, u32
from support.protocol2 import E, P, Why

HILL = random.Random(1).randbytes(2 * PART + 5)
GIB = 1 << 30


def replace(server, name, content):
    server.write("resources/new", content).replace(server.dir / "resources" / name)


def sparse(server, name, size):
    os.truncate(server.write(f"resources/{name}", ""), size)


def offer(player):
    return player.match.map, player.match.digest, player.match.size


def offer_of(name, content):
    return name, hashlib.sha256(content).digest(), len(content)


@pytest.fixture(autouse=True)
def scenario_7_is_the_hill(server):
    server.write("resources/hill.map", HILL)
    server.write("maps.txt", "# scenario, resource\n7 hill.map\n")


def test_the_start_waits_until_both_have_the_map(server):
    ann, bob = server.start().match2()
    assert offer(ann) == offer(bob) == offer_of("hill.map", HILL)
    ann.send(P.HaveMap)  # From her cache.
    for player in ann, bob:
        player.send(P.ReadyToStart)
    assert ann.sync() == bob.sync() == ann.sync() == []
    assert bob.fetch("hill.map") == HILL
    assert bob.sync() == []
    bob.send(P.HaveMap)
    ann.expect(P.MatchStarted), bob.expect(P.MatchStarted)


def test_every_way_into_a_match_brings_the_map(server):
    ann, bob, cat, dan, eve, fay = map(server.start().player2, ["ann", "bob", "cat", "dan", "eve", "fay"])
    bob.join(ann.invite())
    cat.search(), dan.search().take_seat()
    fay.join(eve.announce(8))
    assert [offer(player) for player in (bob, dan, fay)] == [offer_of("hill.map", HILL)] * 2 + [("", b"", 0)]


@pytest.mark.parametrize("old_hosts", [True, False], ids=["host", "guest"])
def test_protocol_0_is_sent_the_map_and_waits_for_the_other(server, old_hosts):
    old, ann = server.start().player("old"), server.player2("ann")
    server.match2(*((old, ann) if old_hosts else (ann, old)))
    assert old.collect("hill.map") == HILL
    old.send(T.ReadyToStart), ann.send(P.ReadyToStart)
    old.sync()
    assert ann.sync() == old.ping() == []
    ann.send(P.HaveMap)
    ann.expect(P.MatchStarted)
    assert old.catch() == START


def test_start_action_waits_until_the_map_has_left(server):
    content = bytes(60 * PART)
    replace(server, "hill.map", content)
    ann, bob = server.start().match(server.player("ann", narrow=True), server.player("bob", narrow=True))
    for player in ann, bob:
        player.send(T.ReadyToStart)
    assert ann.collect("hill.map") == content
    assert ann.ping() == bob.ping() == []
    assert bob.collect("hill.map") == content
    assert ann.catch() == bob.catch() == START


def test_a_match_keeps_the_map_that_it_was_offered(server):
    ann, bob = server.start().match2()
    replace(server, "hill.map", b"a new hill")
    cat, dan = server.match2(server.player2("cat"), server.player2("dan"))
    assert offer(cat) == offer_of("hill.map", b"a new hill")
    server.drop(ann)
    assert ann.resume() is None
    assert (ann.fetch("hill.map"), dan.fetch("hill.map")) == (HILL, b"a new hill")
    ann.send(P.Leave)
    ann.ending()
    assert ann.fetch("hill.map") == b"a new hill"


def test_maps_that_wait_from_past_matches_hold_no_descriptors(server):
    sparse(server, "big", 100 * PART)
    server.start("--stall-timeout", 600, *UNHURRIED)
    old, new, ann = server.player("old", narrow=True), server.player2("new", narrow=True), server.player2("ann")
    old.send(T.GetResource, text("big")), new.send(P.Fetch, 1, "big", 0, 0)
    for _ in range(10):
        old.send(T.Join, u32(ann.announce())), old.send(T.Leave)
        ann.take_seat(), ann.ending()
        new.send(P.Join, ann.announce()), new.send(P.Fetch, 2, "hill.map", 0, 0), new.send(P.Leave)
        ann.take_seat(), ann.ending()
    assert [target for target in server.process.descriptors() if target.endswith("hill.map")] == []

    new.send(P.CancelFetch, 1)
    eventually(lambda: (packet := new.reply()).kind == P.Part and packet.id == 2 and HILL.endswith(packet.content), 0)
    assert new.collect(2) == HILL
    server.hang_up()


def test_a_map_changed_in_place_gets_a_new_digest(server):
    server.start().match2()
    server.write("resources/hill.map", b"rewritten")
    assert offer(server.match2(server.player2("cat"), server.player2("dan"))[0]) == offer_of("hill.map", b"rewritten")


def test_a_missing_map_refuses_the_match_and_keeps_the_game(server):
    ann, bob, cat, old = *map(server.start().player2, ["ann", "bob", "cat"]), server.player("old")
    (server.dir / "resources/hill.map").unlink()
    game = ann.announce()
    assert bob.refusal(P.Join, game) == E.NoMap and old.ask(T.Join, u32(game)) == T.InvalidGame
    bob.search(), cat.search()
    assert bob.error(P.QuickMatch) == cat.error(P.QuickMatch) == E.NoMap
    replace(server, "hill.map", b"")
    assert (bob.join(game), ann.take_seat(), offer(bob)) == ("ann", "bob", offer_of("hill.map", b""))


def test_a_map_too_large_for_protocol_0(server):
    sparse(server, "hill.map", 255 * PART + 1)
    ann, bob, old = server.start().player2("ann"), server.player2("bob"), server.player("old")
    assert old.ask(T.Join, u32(ann.announce())) == T.InvalidGame
    assert bob.refusal(P.Join, old.announce()) == E.NoMap
    bob.join(ann.game)
    assert offer(bob) == offer_of("hill.map", bytes(255 * PART + 1))


def test_a_map_cut_short_on_its_way_to_protocol_0_ends_the_match(server):
    sparse(server, "hill.map", 200 * PART)
    old, bob = server.start().match2(server.player("old", narrow=True))
    os.truncate(server.dir / "resources/hill.map", 1)
    while old.reply()[0] != T.GameEnded:
        pass
    assert bob.ending()[1] == Why.NoMap


def test_players_can_go_and_the_server_stop_while_a_map_is_hashed(server):
    sparse(server, "hill.map", GIB // 16)
    ann, bob, cat, dan = map(server.start().player2, ["ann", "bob", "cat", "dan"])
    bob.send(P.Join, ann.announce())
    cat.search(), dan.search()
    bob.reset()
    assert server.order("kick cat")["ok"] and server.order("reload")["ok"]
    server.stop()
    assert ann.goodbye() == dan.goodbye() == Why.Stopping


def test_the_list_of_maps_is_reloaded(server):
    server.write("resources/my maps/å.map", "a")
    server.start().write("maps.txt", "\ufeff  7\tmy maps/å.map \r\n\r\n")
    assert server.order("reload")["ok"]
    for line in "7", "seven a", "65536 a", "-1 a", "7 ../a", "8 a\n8 b":
        server.write("maps.txt", f"# maps\n{line}\n")
        assert "maps.txt" in "".join(server.order("reload")["problems"]), line
    assert offer(server.match2()[0]) == offer_of("my maps/å.map", b"a")
    server.stop()
    assert "maps.txt:3" in server.refusal()


def test_fetches_are_answered_in_order(server):
    server.write("resources/empty", ""), server.write("resources/.hidden", "a")
    ann = server.start().player2("ann")
    wanted = {
        "hill.map": HILL, "absent": E.NoResource, "empty": b"", "../maps.txt": E.BadResourceName,
        ".hidden": E.NoResource, "": E.BadResourceName, " hill.map ": HILL,
    }
    for number, name in enumerate(wanted):
        ann.send(P.Fetch, number, name, 0, 0)
    assert [ann.collect(number) for number in range(len(wanted))] == list(wanted.values())


def test_a_download_continues_unless_the_file_has_changed(server):
    ann = server.start().player2("ann")
    assert ann.fetch("hill.map", 3) == HILL[3:]
    version = ann.part.version
    for offset in PART + 1, len(HILL):
        assert ann.fetch("hill.map", offset, version) == HILL[offset:]
    assert ann.fetch("hill.map", len(HILL) + 1, version) == HILL
    replace(server, "hill.map", HILL[::-1])
    assert ann.fetch("hill.map", PART, version) == HILL[::-1] and ann.part.version not in (0, version)


def test_downloads_go_up_to_a_gibibyte_and_can_be_cancelled(server):
    sparse(server, "huge", GIB), sparse(server, "too huge", GIB + 1)
    ann = server.start(*UNHURRIED).player2("ann", narrow=True)
    assert ann.fetch("too huge") == E.NoResource
    assert ann.fetch("huge", GIB - PART - 1) == bytes(PART + 1)
    for number, name in (1, "huge"), (2, "huge"), (3, "hill.map"):
        ann.send(P.Fetch, number, name, 0, 0)
    assert ann.expect(P.Part).total == GIB
    for number in 9, 2, 1:
        ann.send(P.CancelFetch, number)
    while (part := ann.expect(P.Part)).id != 3:
        assert part.id == 1 and part.offset < GIB // 2
    ann.close()


def test_a_download_ends_with_its_connection_or_its_file(server):
    sparse(server, "huge", GIB)
    ann = server.start().player2("ann", narrow=True)
    ann.send(P.Fetch, 1, "huge", 0, 0)
    ann.expect(P.Part)
    with ann.tcp:
        assert ann.resume() is None
    assert ann.sync() == []
    ann.send(P.Fetch, 2, "huge", 0, 0)
    ann.expect(P.Part)
    os.truncate(server.dir / "resources/huge", 1)
    assert ann.collect(2) == E.ResourceChanged
