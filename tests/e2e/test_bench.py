"""imperium-bench: each scenario runs, and counts what the server counts. No test looks at a time."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from support import BUILD, HOST, PATIENCE, UNHURRIED, eventually

MEASURED, FAILED, USAGE = range(3)
LOAD = "--games", 3, "--rate", 600, "--duration", "200ms", "--late", PATIENCE
DATAGRAMS = 120
both_protocols = pytest.mark.parametrize("protocol", [0, 2])


def run(*words, status=MEASURED):
    result = subprocess.run([BUILD / "imperium-bench", *map(str, words)], capture_output=True, text=True, timeout=120)
    assert result.returncode == status, result.stderr
    assert status != MEASURED or result.stderr == ""
    return result


def on(server):
    return "--port", server.port, "--passwordfile", server.dir / "password.txt", "--pid", server.process.pid


def figures(*words):
    return json.loads(run(*words, "--json").stdout)


def delivery(result):
    return [result[key] for key in ("sent", "received", "lost", "misplaced")]


@contextlib.contextmanager
def peer(table, port, program, *flags):
    """Runs another server, which listens on a port of /proc/net/`table`."""
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin") or pytest.skip(f"needs {program}")
    with subprocess.Popen([path, *map(str, flags)]) as process:
        try:
            eventually(lambda: f":{port:04X} 00000000:0000" in Path("/proc/net", table).read_text())
            yield
        finally:
            process.kill()


@both_protocols
@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_relay_delivers_every_datagram(server, protocol, host):
    server.start(interface="::" if ":" in host else host, udp_interface=host)
    result = figures("relay", *on(server), *LOAD, "--protocol", protocol, "--host", host)
    assert delivery(result) == [DATAGRAMS, DATAGRAMS, 0, 0]
    assert 0 < result["p50Us"] <= result["p99Us"]
    assert result["serverCpuUs"] > 0 and result["residentBytes"] > 0
    assert server.ask("status")["totalConnectedPlayers"] == 6


@both_protocols
def test_relay_counts_what_the_server_drops(server, protocol):
    server.start("--max-datagrams", 10)
    result = figures("relay", *on(server), *LOAD, "--protocol", protocol, "--games", 1, "--late", 2)
    assert result["lost"] == server.counted("limitsHit")["datagrams"]
    assert result["received"] + result["lost"] == DATAGRAMS


def test_relay_with_no_relay_needs_no_server():
    assert delivery(figures("relay", *LOAD, "--protocol", "none", "--size", 4096)) == [DATAGRAMS, DATAGRAMS, 0, 0]
    assert ["Received", str(DATAGRAMS)] in map(str.split, run("relay", *LOAD, "--protocol", "none").stdout.splitlines())


def test_relay_through_coturn(server):
    flags = f"""-n --no-auth --no-cli --no-tcp --no-tls --no-dtls --relay-threads 1 --allow-loopback-peers
        --listening-ip {HOST} --relay-ip {HOST} --listening-port {server.port} --log-file stdout
        --min-port {server.seats[0]} --max-port {server.seats[-1]} --pidfile {server.dir}/pid --db {server.dir}/db"""
    with peer("udp", server.port, "turnserver", *flags.split()):
        result = figures("relay", *LOAD, "--protocol", "turn", "--port", server.port, "--size", 101)
    assert delivery(result) == [DATAGRAMS, DATAGRAMS, 0, 0]


def test_peak_stays_below_a_rate_that_loses_datagrams(server):
    server.start("--max-datagrams", 20)
    result = figures("peak", *on(server), "--games", 1, "--rate", 100, "--duration", "50ms", "--late", "50ms")
    assert result["lost"] == 0 and result["sent"] == -(-result["losslessRate"] // 20)
    assert result["losslessRate"] < 2000


@both_protocols
def test_storm_counts_its_connections(server, certificate, protocol):
    server.write("resources/a.map", bytes(70000))
    server.start("--tls-port", server.tls_port, *certificate.flags, *UNHURRIED)
    storm = "--tls-port", server.tls_port, "--resource", "a.map", "--clients", 2
    result = figures("storm", *on(server), *LOAD, *storm, "--protocol", protocol)
    assert delivery(result) == [DATAGRAMS, DATAGRAMS, 0, 0]
    assert min(result["logins"], result["handshakes"], result["downloads"]) >= 2
    assert result["bytes"] == result["downloads"] * 70000
    assert server.ask("status")["totalConnectedPlayers"] == 6 + result["logins"] + result["handshakes"] + 2


@both_protocols
def test_lobby_plays_its_matches_and_lists_its_players(server, protocol):
    server.start()
    lobby = "--players", 150, "--games", 2, "--managementport", server.management_port
    result = figures("lobby", *on(server), *lobby, "--protocol", protocol)
    assert [result[key] for key in ("players", "listed", "games", "matches")] == [150, 150, 2, 20]
    assert result["newsBytes"] >= 6  # Everybody has heard a PlayerCount.
    assert server.record(20)


@both_protocols
@pytest.mark.parametrize("size", [0, 130001])
def test_download_counts_bytes(server, protocol, size):
    server.write("resources/a.map", bytes(size))
    server.start(*UNHURRIED)
    result = figures("download", *on(server), "--resource", "a.map", "--duration", "50ms", "--protocol", protocol)
    assert result["downloads"] >= 4 and result["bytes"] == result["downloads"] * size


def test_download_from_nginx(server):
    server.write("a.map", bytes(600001))
    folders = "".join(f"{use}_temp_path .;" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = server.configure(f"""daemon off; master_process off; pid pid; events {{}} http {{
        access_log off; keepalive_requests 1000000; {folders} server {{ listen {HOST}:{server.port}; root .; }} }}""")
    flags = "download", "--protocol", "http", "--port", server.port, "--duration", "50ms", "--resource"
    with peer("tcp", server.port, "nginx", "-e", "stderr", "-p", server.dir, "-c", config):
        result = figures(*flags, "a.map")
        assert "404" in run(*flags, "missing", status=FAILED).stderr
    assert result["downloads"] >= 4 and result["bytes"] == result["downloads"] * 600001


@both_protocols
def test_a_refusal_is_a_failure_that_names_its_cause(server, protocol):
    server.start("--max-players", 5)
    flags = *on(server), "--protocol", protocol
    assert "resource" in run("download", *flags, "--resource", "missing", status=FAILED).stderr
    assert "password" in run("lobby", "--port", server.port, "--players", 2, "--protocol", protocol,
                             status=FAILED).stderr
    assert "full" in run("lobby", *flags, "--players", 6, status=FAILED).stderr


def test_a_silent_server_ends_the_run():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        flags = "--port", silent.getsockname()[1], "--timeout", "100ms"
        assert "--timeout" in run("lobby", *flags, "--players", 2, status=FAILED).stderr


@pytest.mark.parametrize("words, cause", [
    ("", "name one scenario"),
    ("sprint", "unknown scenario"),
    ("relay --size 16", "--size"),
    ("relay --duration 2h", "--duration"),
    ("relay --rate", "needs a value"),
    ("relay --json=1", "--json takes no value"),
    ("lobby --protocol turn", "cannot run"),
    ("download", "needs --resource"),
])
def test_bad_usage_names_its_cause(words, cause):
    assert cause in run(*words.split(), status=USAGE).stderr
