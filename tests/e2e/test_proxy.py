"""The port that takes a PROXY header. test_stunnel.py and test_haproxy.py try it with real proxies."""

import pytest

from support import Stopwatch, T, eventually, frame, login_payload, proxy_v1, proxy_v2, u16

LOGIN = frame(T.Login, login_payload("ann"))
VERSIONS = pytest.mark.parametrize("header", [proxy_v1, proxy_v2])
V2 = proxy_v2("192.0.2.1")


def start(server, *flags):
    return server.start("--proxy-port", server.proxy_port, *flags)


@VERSIONS
def test_the_header_gives_the_address(server, header):
    addresses = {"192.0.2.1": "192.0.2.1", "2001:db8::1": "2001:db8::1", "::ffff:192.0.2.2": "192.0.2.2"}
    start(server)
    for address in addresses:
        server.player(address, port=server.proxy_port, header=header(address))
    assert server.origins() == {name: ("proxy", address) for name, address in addresses.items()}


@VERSIONS
def test_a_header_may_be_split_anywhere_and_followed_at_once(server, header):
    start(server)
    for cut in range(1, len(header("192.0.2.1")) + 5):
        stream = header("192.0.2.1") + frame(T.Login, login_payload(str(cut)))
        player = server.connect(server.proxy_port, header=stream[:cut])
        server.ask("status")  # A turn of the server's loop.
        player.tcp.sendall(stream[cut:])
        player.expect(T.LoginOk)
    assert set(server.origins().values()) == {("proxy", "192.0.2.1")}


def test_extensions_are_skipped(server):
    padding = b"\x04" + u16(400) + bytes(400)
    start(server).player("ann", port=server.proxy_port, header=proxy_v2("192.0.2.1", padding))
    assert server.origins() == {"ann": ("proxy", "192.0.2.1")}


def test_a_header_without_an_address_leaves_the_proxys_own(server):
    start(server)
    headers = b"PROXY UNKNOWN\r\n", b"PROXY UNKNOWN a b 1 2\r\n", proxy_v2("192.0.2.1", command=0x20)
    for number, header in enumerate(headers):
        server.player(str(number), port=server.proxy_port, header=header)
    assert set(server.origins().values()) == {("proxy", "127.0.0.1")}


def test_a_bad_header_closes_the_connection(server):
    start(server, "--handshake-timeout", 600)
    for header in [
        b"", b"GET / HTTP/1.1\r\n\r\n", b"PROXY\r\n", b"PROXY TCP4\r\n", b"proxy TCP4 192.0.2.1 127.0.0.1 1 2\r\n",
        b"PROXY TCP4 192.0.2.256 127.0.0.1 1 2\r\n", b"PROXY TCP4 192.0.2.1\0 127.0.0.1 1 2\r\n",
        b"PROXY TCP4 192.0.2.1 127.0.0.1 65536 2\r\n", b"PROXY TCP4 192.0.2.1 127.0.0.1 1\r\n",
        b"PROXY TCP5 192.0.2.1 127.0.0.1 1 2\r\n", b"PROXY TCP4 " + b"1" * 200,
        proxy_v2("192.0.2.1", command=0x11), proxy_v2("192.0.2.1", command=0x2f),
        V2[:11] + b"?" + V2[12:], V2[:14] + u16(4) + V2[16:20], V2[:13] + b"\x21" + V2[14:],
        proxy_v1("192.0.2.1") * 2,
    ]:
        assert server.connect(server.proxy_port, header=header + LOGIN).until_closed() == [], header
    assert server.ask("status")["loggedInPlayers"] == 0


@VERSIONS
def test_the_plain_port_takes_no_header(server, header):
    start(server, "--login-timeout", 1)
    assert server.connect(header=header("192.0.2.1") + LOGIN).until_closed() == []


def test_only_trusted_peers_may_use_it(server):
    start(server, "--proxy-from", "127.0.0.4/31, 127.0.0.9")
    for source in "127.0.0.1", "127.0.0.3", "127.0.0.6":
        assert server.proxied("192.0.2.1", source=source).is_turned_away(), source
    for source in "127.0.0.4", "127.0.0.5", "127.0.0.9":
        assert server.proxied("192.0.2.1", source=source).login(source) == T.LoginOk


def test_a_header_must_come_in_time(server):
    ann = start(server, "--handshake-timeout", 1).proxied("192.0.2.1")
    waited = Stopwatch()
    for slow in [server.connect(server.proxy_port, header=header) for header in (b"", b"PROXY TCP4 ", V2[:-1])]:
        assert slow.until_closed() == [] and waited.reached(1)
    assert ann.login("ann") == T.LoginOk


def test_a_reset_at_any_byte_of_a_header_leaves_nothing(server):
    before = len(start(server, "--handshake-timeout", 600).process.descriptors())
    for header in V2, proxy_v1("2001:db8::1"):
        for cut in range(len(header) + 1):
            server.connect(server.proxy_port, header=header[:cut]).reset()
            server.connect(server.proxy_port, header=header[:cut]).close()
    server.player("ann", port=server.proxy_port, header=V2).close()
    eventually(lambda: len(server.process.descriptors()) <= before)


def test_a_seat_belongs_to_the_address_in_the_header(server):
    ann = start(server).player("ann", port=server.proxy_port, header=proxy_v1("127.0.0.5"))
    ann, bob = server.match(ann, bind=False)
    bob.ping()
    bob.udp.sendto(b"\x02from the proxy's address", ann.seat)
    eventually(lambda: server.counted("droppedDatagrams") == {"stranger": 1})
    ann.source = "127.0.0.5"
    assert ann.ping() == []
    ann.plays_with(bob)
