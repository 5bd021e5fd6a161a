"""Chat between players, and `say` for the operator."""

from support.protocol2 import LOBBY, OPERATOR, OPPONENT, E, P


def heard(player):
    return [(packet.channel, packet.sender, packet.text) for packet in player.sync() if packet.kind == P.ChatMessage]


def test_each_channel_reaches_its_audience(server):
    ann, bob = server.start().match2()
    cat, old = server.player2("cat"), server.player("old")
    ann.send(P.Chat, OPPONENT, "good luck")
    ann.send(P.Chat, LOBBY, "王" * 300)
    everybody = [(LOBBY, "ann", "王" * 300)]
    assert [heard(ann), heard(bob), heard(cat)] == [everybody, [(OPPONENT, "ann", "good luck")] + everybody, everybody]

    assert server.ask("say hello")["code"] == "unauthorized" and server.order("say")["code"] == "usage"
    assert server.order("say " + "x" * 301)["code"] == server.order("say a\x1bb")["code"] == "usage"
    assert server.order('say Back in "5" minutes') == {"ok": True, "recipients": 3}
    assert heard(ann) == heard(bob) == heard(cat) == [(OPERATOR, "", 'Back in "5" minutes')]
    old.sync()  # It fails on any packet that protocol 0 lacks.


def test_players_take_turns_at_the_lobby_however_much_each_sends(server):
    server.start()
    ann, bob, cat = map(server.player2, ("ann", "bob", "cat"))
    with server.process.paused():
        for sender in ann, bob:
            for _ in range(10):
                sender.send(P.Chat, LOBBY, "hi")
    senders = [cat.expect(P.ChatMessage).sender for _ in range(20)]
    assert senders[:10].count("ann") == 5


def test_refusals(server):
    ann, _ = server.start().match2(guest=server.player("old"))
    for text in "", "   ", "a\nb", "\x1b[2J", "a\0", "\x9b", b"\xff", "x" * 301:
        assert ann.refusal(P.Chat, LOBBY, text) == E.BadValue
    assert ann.refusal(P.Chat, OPERATOR, "obey") == ann.refusal(P.Chat, 3, "hi") == E.BadValue
    assert ann.refusal(P.Chat, OPPONENT, "hi") == E.OpponentLacks
    assert server.player2("cat").refusal(P.Chat, OPPONENT, "hi") == E.NoGame


def test_the_limit_outlasts_a_drop_and_the_opponent_misses_nothing(server):
    ann, bob = server.start("--max-chat", 2).match2()
    server.drop(bob)
    ann.expect(P.OpponentAway)
    for text in "one", "two":
        ann.send(P.Chat, OPPONENT, text)
    assert ann.refusal(P.Chat, LOBBY, "three") == E.TooMany
    assert server.order("say kept")["recipients"] == 2
    ann.expect(P.ChatMessage)
    server.drop(ann)
    assert ann.resume() is None
    assert ann.refusal(P.Chat, OPPONENT, "four") == E.TooMany
    assert bob.resume() is None
    assert heard(bob) == [(OPPONENT, "ann", "one"), (OPPONENT, "ann", "two"), (OPERATOR, "", "kept")]
