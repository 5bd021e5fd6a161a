"""What this build makes public, as lines of text. A release's lines must be among those of every later one."""

import re
import subprocess
import urllib.request

from .hooks import AMPLE, lua
from .library import HEADER, LIBRARY
from .protocol0 import HOST
from .protocol2 import LOBBY, P
from .server import BUILD
from .waiting import PATIENCE, eventually


def _output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _shape(path, value):
    """The path and type of every value in some JSON."""
    if isinstance(value, dict):
        return {line for key, item in value.items() for line in _shape(f"{path}.{key}", item)}
    if isinstance(value, list):
        return {f"{path} list"}.union(*(_shape(f"{path}[]", item) for item in value))
    return set() if value is None else {f"{path} {type(value).__name__}"}


def _match_with_links(server):
    players = server.match2()
    for player in players:
        player.send(P.Link, 1500, 500, 50, 0)
        player.sync()
    return players


def _get(port, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{HOST}:{port}{path}", timeout=PATIENCE) as reply:
        return reply.headers.get_content_type(), reply.read().decode()


def _metrics(port):
    page = _get(port, "/metrics")[1]
    series = re.findall(r"^(\w\S*) \S+$", re.sub(r'(version|le)="[^"]*"', r"\1", page), re.M)
    return {f"metric {each}" for each in re.findall(r"^# TYPE (.*)", page, re.M)} | {f"series {s}" for s in series}


def flags(_):
    lines = set()
    for program in "imperium-server", "imperium-ctl", "imperium-client", "imperium-bench":
        usage = _output(BUILD / program, "--help")
        for short, flag in re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", usage, re.M):
            lines |= {f"{program} {flag}", f"{program} {flag} {short}".strip()}
        lines |= {f"{program} {command}" for command in re.findall(r"^  ([a-z]+) ", usage, re.M)}
    return lines


def management(server):
    ann, _ = _match_with_links(server.start())
    lines = {f"command {each['name']} {'needs auth' if each['needsAuth'] else 'is open'}"
             for each in server.ask("help")["commands"] if each["name"] != "lua"}
    for command in ("status", "stats", "games", "players", "nodes", "help", "log-level", "reload", "say hi",
                    f"record {ann.game}", "ban ::2 1h spam", "bans", "unban ::2", "drain", "kick ann"):
        lines |= _shape(command.split()[0], server.order(command))
        if command == "unban ::2":
            server.match2(server.player2("cat"), server.player2("dan"))  # So that the drain does not end.
    failures = server.ask("bans"), server.order("ban"), server.order("kick nobody")
    return lines.union(*(_shape("failure", each) | {f"failure {each['code']}"} for each in failures))


def http(server):
    port = server.ports.take()
    server.start("--http-port", port)
    return _metrics(port) | {f"route {path} {_get(port, path)[0]}" for path in ("/", "/healthz", "/metrics")}


def cluster(node):
    port = node.ports.take()
    node.start("--http-port", port).cluster.settle()
    lines = _metrics(port) | _shape("status", node.ask("status")) | _shape("nodes", node.order("nodes"))
    return {line for line in lines if re.search("cluster|degraded|^nodes", line)}


def hooks(server):
    server.write("resources/a", "")
    server.write("hooks/all.lua", """
        seen = {}
        for name in ('login announce join pair chat resource match_start match_end logout'):gmatch('%S+') do
            imperium.on(name, function(event) seen[name] = seen[name] or event end)
        end""")
    ann, bob = _match_with_links(server.start(*AMPLE))
    lines = _shape("players()", lua(server, "imperium.players()")) | _shape("games()", lua(server, "imperium.games()"))
    ann.send(P.Chat, LOBBY, "hi")
    ann.sync()
    ann.fetch("a")
    ann.send(P.Goodbye, 0, "")
    server.player2("cat").search(), server.player2("dan").search().take_seat()
    eventually(lambda: lua(server, "seen.match_end ~= nil and seen.logout ~= nil"))
    lines |= _shape("event", lua(server, "seen")) | _shape("lua", server.order("lua 1"))
    # Whether those functions of Lua 5.2 are there depends on how Lua was built.
    return lines | {f"global {name}" for name in lua(server, """
        for name in ('cosh sinh tanh pow frexp ldexp log10'):gmatch('%S+') do math[name] = nil end
        seen = nil local names = {}
        for name, value in pairs(_G) do
            names[#names + 1] = name
            for key in pairs(type(value) == 'table' and value ~= _G and value or {}) do
                names[#names + 1] = name .. '.' .. key
            end
        end return names""".replace("\n", " "))}


def library(_):
    code = " ".join(re.sub(r"/\*.*?\*/|#[^\n]*", "", HEADER, flags=re.S).split())
    event = re.search(r"struct imperium_event \{(.*?); \}", code)[1].split(";")
    return {
        "soname " + re.search(r"SONAME\s+(\S+)", _output("objdump", "-p", LIBRARY))[1],
        *(f"symbol {name}" for name in _output("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).split()),
        *(f"constant {each}" for each in re.findall(r"IMPERIUM_\w+ = -?\d+", code)),
        *(f"event field {place}: {field.strip()}" for place, field in enumerate(event)),
        *("function " + re.sub(r" ?\b(?!void\b)\w+([,)])", r"\1", each)
          for each in re.findall(r"\w[\w *]*\bimperium_\w+\([^)]*\)", code)),
    }


SUBJECTS = {each.__name__: each for each in (flags, management, http, cluster, hooks, library)}
