"""A game through real HAProxy, set up as contrib/haproxy describes."""

import os
import re
import shutil

import pytest

from support import HOST, PART, SOURCE, T, serving

CONTRIB = SOURCE / "contrib/haproxy"
HAPROXY = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")

pytestmark = pytest.mark.skipif(not HAPROXY, reason="needs haproxy")


def haproxy(server, certificate, header):
    """Runs the shipped configuration on loopback and the test's ports, within any limit on descriptors."""
    config = (CONTRIB / "haproxy.cfg").read_text()
    changes = {
        "0.0.0.0:11001": f"{HOST}:{server.tls_port}", ":11003": f":{server.proxy_port}",
        "send-proxy-v2": header, "maxconn 11000": "maxconn 100",
    }
    for old, new in changes.items():
        assert old in config
        config = config.replace(old, new)
    (server.home / "haproxy.cfg").write_text(config)
    (server.home / "imperium.pem").write_bytes(certificate.with_key())
    return serving([HAPROXY, "-f", "haproxy.cfg"], server.tls_port, server.home)


def test_the_shipped_port_is_the_one_in_the_readme():
    (port,) = re.findall(r"^ +server .*:(\d+)", (CONTRIB / "haproxy.cfg").read_text(), re.MULTILINE)
    assert f"--proxy-port {port}" in (CONTRIB / "README.md").read_text()


@pytest.mark.parametrize("header", ["send-proxy", "send-proxy-v2", "send-proxy-v2-ssl proxy-v2-options crc32c"])
def test_a_game_through_haproxy(server, certificate, header):
    content = os.urandom(3 * PART)
    server.write("resources/map", content)
    server.start("--port", "off", "--proxy-port", server.proxy_port)
    with haproxy(server, certificate, header) as port:
        ann = server.player("ann", port=port, tls=certificate.client, source="127.0.0.5")
        bob = server.player("bob", port=port, tls=certificate.client, source="127.0.0.6")
        assert server.origins() == {"ann": ("proxy", "127.0.0.5"), "bob": ("proxy", "127.0.0.6")}
        server.match(ann, bob)
        assert ann.fetch("map") == content
        ann.plays_with(bob)
        assert server.order("ban 127.0.0.6")["disconnected"] == 1
        ann.expect(T.GameEnded)
        bob.until_closed()
