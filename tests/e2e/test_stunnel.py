"""A game through real stunnel, set up as contrib/stunnel describes."""

import contextlib
import os
import re
import shutil
import subprocess

import pytest

from support import HOST, PART, SOURCE, START, T, serving, trusting

CONTRIB = SOURCE / "contrib/stunnel"
STUNNEL = shutil.which("stunnel") or shutil.which("stunnel4")

pytestmark = pytest.mark.skipif(not (STUNNEL and shutil.which("openssl")), reason="needs stunnel and openssl")


def make_certificate(folder):
    """Runs the README's own command."""
    (command,) = re.findall(r"^ +(openssl req(?:.*\\\n)*.*)", (CONTRIB / "README.md").read_text(), re.MULTILINE)
    folder.mkdir()
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
    return folder


def stunnel(name, folder, accept, connect):
    """Runs a shipped configuration, with only its two ports changed, and on loopback."""
    config = (CONTRIB / name).read_text()
    config = re.sub(r"^accept = .*", f"accept = {HOST}:{accept}", config, flags=re.MULTILINE)
    config = re.sub(r"^(connect = 127\.0\.0\.1):\d+", rf"\1:{connect}", config, flags=re.MULTILINE)
    (folder / name).write_text(config)
    return serving([STUNNEL, name], accept, folder)


@contextlib.contextmanager
def tunnel(server, server_folder, client_folder):
    """Both ends. Gives the port that players connect to."""
    with stunnel("server.conf", server_folder, server.tls_port, server.proxy_port) as tls_port:
        with stunnel("client.conf", client_folder, server.ports.take(), tls_port) as port:
            yield port


def test_the_shipped_ports_fit_together():
    def port(name, key):
        return re.search(rf"^{key} = .*?(\d+)$", (CONTRIB / name).read_text(), re.MULTILINE)[1]

    assert port("client.conf", "connect") == port("server.conf", "accept")
    assert f"--proxy-port {port('server.conf', 'connect')}" in (CONTRIB / "README.md").read_text()


@pytest.mark.smoke
@pytest.mark.parametrize("jailed", [False, pytest.param(True, marks=pytest.mark.root)], ids=["plain", "jailed daemon"])
def test_a_game_through_stunnel(server, scratch, jailed):
    content = os.urandom(3 * PART)
    server.write("resources/map", content)
    if jailed:
        server.give_to("nobody")
        server.start_daemon("-d", "-u", "nobody", "--proxy-port", server.proxy_port, jail=True)
        assert (server.process.proc / "root").readlink() == server.dir
    else:
        server.start("--proxy-port", server.proxy_port)
    folder = make_certificate(scratch / "tls")
    with tunnel(server, folder, folder) as port:
        ann = server.player("ann", port=port, source="127.0.0.5")
        bob = server.player("bob", port=port, source="127.0.0.6")
        server.match(ann, bob)
        for player in ann, bob:
            assert player.fetch("map") == content
            player.send(T.ReadyToStart)
        for player in ann, bob:
            assert [player.catch() for _ in range(3)] == [START] * 3
        ann.plays_with(bob)
        bob.sync()
        bob.send(T.Data, b"I resign")
        bob.close()
        assert [ann.reply(), ann.reply()] == [(T.Data, b"I resign"), (T.GameEnded, b"")]
    assert server.record(ann.game)["player2"] == "bob"


def test_the_client_refuses_another_certificate(server, scratch):
    server.start("--proxy-port", server.proxy_port)
    with tunnel(server, make_certificate(scratch / "impostor"), make_certificate(scratch / "trusted")) as port:
        with pytest.raises(ConnectionError):
            server.player("ann", port=port)
    assert server.names() == set()


def test_the_server_sees_the_real_address(server, scratch):
    server.start("--proxy-port", server.proxy_port)
    folder = make_certificate(scratch / "tls")
    tls = trusting(folder / "imperium.crt")
    with stunnel("server.conf", folder, server.tls_port, server.proxy_port) as port:
        ann = server.player("ann", port=port, tls=tls, source="127.0.0.5")
        assert server.origins() == {"ann": ("proxy", "127.0.0.5")}
        assert server.order("ban 127.0.0.5")["disconnected"] == 1
        ann.until_closed()
        server.player("bob", port=port, tls=tls, source="127.0.0.6")
