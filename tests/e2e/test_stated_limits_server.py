"""The limits of a running server that no other file takes to both sides."""

import contextlib
import itertools
import re
import socket

import pytest

from support import HOST, PATIENCE, UNHURRIED, T, eventually, frame, proxy_v2, text
from support.hooks import AMPLE, needs_lua
from support.limits import KIB, MIB, Limit, each
from support.protocol2 import BY_TICKET, LOBBY, TICKET_KEY, E, P, encode, sign, ticket

WIDE = "🎲"


# What players send


def ticket_of(size):
    """Base64 cannot make every length, so both the header and the claims are padded."""
    claims = {"name": "ann", "exp": 2**32}
    return next(made for short in range(130, 90, -1) for header in range(3) if size == len(made := sign(
        claims | {"pad": "x" * (size * 3 // 4 - short)}, header={"alg": "HS256", "kid": "k" * header})))


def log_in(name, *secret):
    return lambda server: server.connect2().login(name, *secret)


def request(kind, *values):
    def send(server):
        player = server.player2(f"player {len(server.names())}")
        player.send(kind, *values)
        return next((E(packet.code) for packet in player.sync() if hasattr(packet, "code")), None)

    return send


def fetch(size):
    def send(server):
        name = ("d/" * size)[:size - 1] + "m"
        if size <= 525:
            server.write(f"resources/{name}", "")
        return server.player2(f"player {size}").fetch(name) or None

    return send


PLAYERS = {
    "name": Limit(lambda n: log_in(WIDE * n), 50, 63, "BadName"),
    "name in a ticket": Limit(lambda n: log_in("", ticket(WIDE * n), BY_TICKET), 50, 63, "BadName"),
    "ticket": Limit(lambda n: log_in("", ticket_of(n), BY_TICKET), 4096, 65000, "BadTicket"),
    "build": Limit(lambda n: request(P.QuickMatch, 7, "b" * n, 0, 0), 64, 65000, "BadValue"),
    "chat": Limit(lambda n: request(P.Chat, LOBBY, WIDE * n), 300, 16000, "BadValue"),
    "resource name": Limit(fetch, 525, 65000, "BadResourceName"),
}


@each(PLAYERS)
def test_a_players_field(server, limit):
    server.start("--ticket-key", server.write("ticket.key", TICKET_KEY))
    limit.holds(lambda send: (code := send(server)) and code.name)


def test_10000_players_log_in_and_no_more(server):
    ann, bob = server.start("--resume-grace", "1h", "--idle-timeout", "1h").match2()
    for number in range(10000 - 2):
        with server.absentee(f"player {number}"):
            pass
    assert server.connect2().login("cat") == E.ServerFull
    ann.plays_with(bob)
    assert server.order("kick player 0")["ok"]
    server.player2("cat")


def test_a_proxy_header(server):
    def attempt(header):
        with contextlib.suppress(ConnectionError):
            assert server.connect(server.proxy_port, header=header).login("ann") == T.LoginOk
            return None
        return "closed"

    server.start("--proxy-port", server.proxy_port)
    Limit(lambda n: proxy_v2("192.0.2.1", bytes(n - 28)), 4096, 65551, "closed").holds(attempt)


@pytest.mark.parametrize("port, start", [
    ("--managementport", b"kick "), ("--http-port", b"GET /"), ("--proxy-port", b"PROXY UNKNOWN "),
    ("--tls-port", b"\x16\3\1\x40\0\1\xff\xff\xff"),
])
def test_a_request_that_goes_on_and_on_closes_its_connection(server, certificate, port, start):
    number = server.management_port if port == "--managementport" else server.ports.take()
    server.start(port, number, "--handshake-timeout", "1h", *certificate.flags)
    with socket.create_connection((HOST, number), PATIENCE) as sender, contextlib.suppress(ConnectionError):
        sender.sendall(start + b"x" * 16 * MIB)
        assert len(sender.makefile("rb").read()) < KIB
    server.player("ann")


def test_downloads_beyond_256_wait_and_are_all_answered(server):
    server.write("resources/large", bytes(16 * MIB))
    server.write("resources/small", "s")
    ann = server.start(*UNHURRIED).player2("ann", narrow=True)
    small = frame(P.Fetch, encode(P.Fetch, 2, "small", 0, 0))
    ann.send(P.Fetch, 1, "large", 0, 0)
    ann.tcp.sendall(small * 254)
    ann.send(P.Announce, 7)
    eventually(lambda: server.ask("status")["openGames"] == 1)
    ann.tcp.sendall(small * 1000)
    ann.send(P.Cancel)
    before_cancelled = itertools.takewhile(lambda packet: packet.kind != P.Cancelled, iter(ann.reply, None))
    answered = sum(packet.kind == P.Part and packet.id == 2 for packet in before_cancelled)
    assert answered >= 1254 - 256
    assert {ann.collect(2) for _ in range(1254 - answered)} <= {b"s"}


def test_downloads_without_end_are_not_read(server):
    server.write("resources/large", bytes(16 * MIB))
    ann = server.start(*UNHURRIED).player("ann", narrow=True)
    ann.stuff(itertools.repeat(frame(T.GetResource, text("large")) * 10000, 10000))
    server.player("bob")
    ann.reset()


def test_lobby_chat_is_shared_out_among_the_listeners(server):
    """5,000 deliveries a second are 50 messages to 100 players."""
    server.start("--max-chat", 10**6, *UNHURRIED)
    ann, *_ = (server.player2(f"player {number}") for number in range(100))
    with server.process.paused():
        for _ in range(1000):
            ann.send(P.Chat, LOBBY, "hi")
    replies = ann.sync()
    assert [packet.kind for packet in replies[:50]] == [P.ChatMessage] * 50
    assert {packet.code for packet in replies if packet.kind == P.Error} == {E.TooMany}


# What the operator and the scripts ask for


def command(template):
    return lambda n: template.replace("NUMBER", str(n))


COMMANDS = {
    "say": Limit(lambda n: f"say {WIDE * n}", 300, 1000, "1 to 300 characters"),
    "ban reason": Limit(lambda n: f"ban ::2 1h {WIDE * n}", 200, 1000, "at most 200 characters"),
    "ban duration": Limit(command("ban ::2 NUMBERd"), 10**8, 2**64 // 1000, "not a duration"),
}
SCRIPTS = {name: Limit(command(f"lua {code}"), *rest) for name, (code, *rest) in {
    "handlers": ("for i = 1, NUMBER do imperium.on('chat', print) end", 50000, 10**12, "50000 handlers and timers"),
    "actions": ("for i = 1, NUMBER do imperium.say('hi', 'ann') end", 20000, 10**12, "20000 kicks, bans and messages"),
    "memory": ("t = {} for i = 1, NUMBER do t[i] = ('x'):rep(1024):rep(1024) end", 30, 10**12, "--hook-memory"),
    "result": ("('x'):rep(NUMBER)", 4 * MIB - 16, 10**7, "too large"),
    "levels": ("local t = 1 for i = 1, NUMBER do t = {t} end return t", 16, 10**5, "too large"),
    "command name": ("imperium.command(('c'):rep(NUMBER), print)", 31, 10**7, "up to 31"),
    "summary": ("imperium.command('c', print, ('s'):rep(NUMBER))", 127, 10**7, "one short line"),
    "timer": ("imperium.after(NUMBER, print)", 10**9, 10**40, "expected seconds"),
    "ban": ("imperium.ban('::2', NUMBER)", 10**12, 10**40, "expected seconds"),
    "reason": ("imperium.ban('::2', 1, ('r'):rep(NUMBER))", 200, 10**7, "1 to 200 characters"),
    "say": ("imperium.say(('s'):rep(NUMBER))", 300, 10**7, "1 to 300 characters"),
    "kick": ("imperium.kick(('n'):rep(NUMBER))", 50, 10**7, "1 to 50 characters"),
}.items()}


@each(COMMANDS)
def test_a_command(server, limit):
    server.start()
    limit.holds(lambda line: server.order(line).get("error"))


@needs_lua
@each(SCRIPTS)
def test_a_script(server, limit):
    def in_a_fresh_state(line):
        assert server.order("reload")["ok"]
        return server.order(line).get("error")

    (server.dir / "hooks").mkdir()
    server.start(*AMPLE)
    limit.holds(in_a_fresh_state)


@needs_lua
def test_what_a_script_prints(server):
    server.start(*AMPLE)
    for lines in 64, 10**5:
        output = server.order(f"lua local s = ('x'):rep(1023) for i = 1, {lines} do print(s) end")["output"]
        assert len(output) == 64 * KIB
    server.order("lua imperium.after(0, function() print(('y'):rep(1e7)) end)")
    assert 250 < len(eventually(lambda: re.findall("y{9,}", server.log()))[0]) < 350


# The cluster


def test_the_32nd_node_joins_and_the_33rd_waits_for_a_slot(cluster):
    for slot in range(31):
        cluster.redis.ask("HSET", f"imperium:node:{slot}", "", "the lease of another node")
    cluster.redis.ask("SET", "imperium:born", 1)
    (last,) = cluster.start(1)
    assert last.slot() == 31
    further = cluster.node().start()
    eventually(lambda: "the cluster has as many nodes as it can" in further.log())
    cluster.redis.ask("DEL", "imperium:node:4")
    assert further.slot() == 4
