"""Protocol 2's ways to find an opponent: the list, private games and quick match."""

import re

from support import UNHURRIED, Stopwatch, T, proxy_v1, u32
from support.protocol2 import ALL_GAMES, NO_GAMES, ONE_SCENARIO, E, P, Why

FIXED_WINDOW = "--rating-window", 100, "--rating-growth", 0
WRONG_CODE = "0000-0000"


def listed(player):
    assert player.sync() == []
    return player.games


def test_joining_from_the_list(server):
    ann, bob = server.start().match2()
    cat = server.player2("cat")
    for player, side, opponent in (ann, 0, "bob"), (bob, 1, "ann"):
        match = player.match
        assert (match.game, match.scenario, match.side, match.opponent) == (ann.game, 7, side, opponent)
        assert (match.protocol, match.port, match.map, match.digest, match.size) == (2, server.port, "", b"", 0)
        assert listed(player) == set()
    assert [cat.refusal(P.Join, game) for game in (ann.game, 0, 99)] == [E.GameFull, E.NoSuchGame, E.NoSuchGame]
    assert cat.refusal(P.Leave) == cat.refusal(P.Cancel) == E.NoGame
    assert ann.refusal(P.Cancel) == E.Busy
    ann.plays_with(bob)
    bob.send(P.Leave)
    assert ann.ending() == bob.ending() == (1, Why.Left)
    server.match2(bob, ann)
    ann.plays_with(bob)


def test_only_a_free_player_can_begin_something(server):
    playing, _ = server.start(*UNHURRIED).match2()
    hosting, inviting, searching = (server.player2(name) for name in ("hosting", "inviting", "searching"))
    game, code = hosting.announce(), inviting.invite()
    for player in playing, hosting, inviting, searching.search():
        for request in [(P.Announce, 7), (P.AnnouncePrivate, 7), (P.Join, game), (P.JoinPrivate, code),
                        (P.QuickMatch, 7, "1.0", 0, 0)]:
            assert player.refusal(*request) == E.Busy


def test_cancel_and_leave_undo_whatever_was_begun(server):
    ann, bob = server.start(*UNHURRIED).player2("ann"), server.player2("bob")
    for undo in P.Cancel, P.Leave:
        for begin, join in (ann.announce, P.Join), (ann.invite, P.JoinPrivate):
            game = begin()
            assert ann.ask(undo).kind == P.Cancelled
            assert bob.refusal(join, game) == E.NoSuchGame
        for player in ann, bob:
            assert player.search().ask(undo).kind == P.Cancelled
    assert listed(ann) == listed(bob) == set() and server.ask("status")["searchingPlayers"] == 0


def test_the_list_is_filtered(server):
    server.start()
    one, two = server.player("one").announce(1), server.player2("two").announce(2)
    ann, bob = server.player2("ann", games=ONE_SCENARIO, scenario=2), server.player2("bob", games=NO_GAMES)
    assert (listed(ann), listed(bob)) == ({two}, set())
    three, four = server.player2("three").announce(1), server.player("four").announce(2)
    assert (listed(ann), listed(bob), bob.count) == ({two, four}, set(), 6)
    for choice, games in (ONE_SCENARIO, {one, three}), (NO_GAMES, set()), (ALL_GAMES, {one, two, three, four}):
        ann.send(P.SetList, choice, 1)
        assert listed(ann) == games
    assert ann.refusal(P.SetList, 3, 0) == E.BadValue
    assert bob.join(one) == "one"


def test_a_private_game_is_reached_only_by_its_code(server):
    ann, bob, old = server.start().player2("ann"), server.player2("bob"), server.player("old")
    code = ann.invite(9)
    assert bob.refusal(P.Join, ann.game) == E.NoSuchGame and old.ask(T.Join, u32(ann.game)) == T.InvalidGame
    assert listed(bob) == listed(server.player2("cat")) == old.games == set()
    (game,) = server.ask("games")["games"]
    assert game["private"] is True and code not in str(game)
    assert (bob.join(code), ann.take_seat(), bob.match.scenario) == ("ann", "bob", 9)
    assert server.player2("dan").refusal(P.JoinPrivate, code) == E.NoSuchGame
    assert old.ask(T.Join, u32(ann.game)) == T.InvalidGame


def test_a_code_survives_being_read_aloud(server):
    ann, bob = server.start(*UNHURRIED).player2("ann"), server.player2("bob")
    confusions = {("0", "O"), ("0", "o"), ("1", "I"), ("1", "l"), ("M", "n")}
    while confusions:
        code = ann.invite()
        assert re.fullmatch("[^ILNO]{4}-[^ILNO]{4}", code)
        meant, heard = next((pair for pair in confusions if pair[0] in code), ("-", ""))
        confusions.discard((meant, heard))
        bob.join(" - ".join(code.replace(meant, heard).swapcase()) + " ")
        ann.take_seat()
        ann.send(P.Leave)
        assert ann.ending() == bob.ending()


def test_guessing_is_limited_for_each_player_and_each_address(server):
    code = server.start("--max-wrong-codes", 3, "--proxy-port", server.proxy_port).player2("ann").invite()

    def visitor(name, address):
        player = server.connect2(server.proxy_port, header=proxy_v1(address))
        assert player.login(name) is None
        return player

    for guesser in server.player2("local"), visitor("remote", "192.0.2.1"):
        assert [guesser.refusal(P.JoinPrivate, guess) for guess in (WRONG_CODE, "", "?" * 999)] == [E.NoSuchGame] * 3
        assert guesser.refusal(P.JoinPrivate, code) == E.TooMany
    guesser.send(P.Goodbye, 0, "")
    guesser.until_closed()
    guesser.close()
    assert visitor("again", "192.0.2.1").refusal(P.JoinPrivate, code) == E.TooMany
    assert visitor("bob", "192.0.2.2").join(code) == "ann"


def test_quick_match_pairs_within_a_pool(server):
    ann = server.start().player2("ann").search(7, "1.0")
    pools = (8, "1.0"), (7, "1.0 "), (7, "1.0\0"), (7, ""), (7, "x" * 64)
    others = [server.player2(f"other{index}").search(*pool) for index, pool in enumerate(pools)]
    bob = server.player2("bob")
    assert bob.refusal(P.QuickMatch, 7, "x" * 65, 0, 0) == E.BadValue
    assert server.ask("status")["searchingPlayers"] == 6
    bob.search(7, "1.0")
    assert (ann.take_seat(), bob.take_seat(), ann.match.side, bob.match.side) == ("bob", "ann", 0, 1)
    assert [listed(other) for other in others] == [set()] * len(others)
    ann.bind(), bob.bind()
    ann.plays_with(bob)


def test_ratings_must_fit_the_window(server):
    server.start(*FIXED_WINDOW)
    for name, rating in ("low", 0), ("middle", 1000), ("above", 1101), ("top", 2**32 - 1):
        assert server.player2(name).search(rating=rating).sync() == []
    for rating, opponent in (900, "middle"), (1201, "above"), (2**32 - 2, "top"), (None, "low"):
        assert server.player2(f"against {opponent}").search(rating=rating).take_seat() == opponent


def test_the_window_widens(server):
    ann, bob = server.start("--rating-window", 100, "--rating-growth", 1000).player2("ann"), server.player2("bob")
    waited = Stopwatch()
    ann.search(rating=1000), bob.search(rating=1500)
    assert (ann.take_seat(), bob.take_seat(), ann.match.side) == ("bob", "ann", 0)
    assert waited.reached(0.4)


def test_a_reloaded_window_pairs_those_who_wait_already(server):
    server.start("-c", server.configure("rating-window = 100\nrating-growth = 0\n"))
    ann, bob = server.player2("ann").search(rating=1000), server.player2("bob").search(rating=1500)
    assert ann.sync() == bob.sync() == []
    server.configure("rating-window = 500\nrating-growth = 0\n")
    assert server.order("reload")["changed"] == ["rating-window"]
    assert (ann.take_seat(), bob.take_seat()) == ("bob", "ann")


def test_a_search_pauses_while_its_player_is_away(server):
    ann = server.start().player2("ann").search()
    server.drop(ann)
    bob = server.player2("bob").search()
    assert bob.sync() == []
    assert ann.resume() is None
    assert (ann.take_seat(), bob.take_seat(), ann.match.side) == ("bob", "ann", 0)


def test_a_search_ends_with_its_session(server):
    ann = server.start().player2("ann").search()
    ann.send(P.Goodbye, 0, "")
    ann.until_closed()
    assert server.player2("bob").search().sync() == []
