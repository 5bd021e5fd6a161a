"""Scripts and the `lua` command."""

import pytest

from .server import PROGRAM

HAS_LUA = b"built without Lua" not in PROGRAM.read_bytes()
needs_lua = pytest.mark.skipif(not HAS_LUA, reason="needs a build with Lua")
AMPLE = "--hook-timeout", 10  # For a test that is not about the budget.


def start_with(server, script, *flags):
    server.write("hooks/rules.lua", script)
    return server.start(*AMPLE, *flags)


def lua(server, code):
    reply = server.order(f"lua {code}")
    assert reply.get("ok"), reply
    return reply["result"]


def lua_error(server, code):
    reply = server.order(f"lua {code}")
    assert reply.get("code") == "failed", reply
    return reply["error"]


def failures(server):
    return server.ask("status")["hookFailures"]


def heard(player):
    """The text of the next chat message."""
    return player.reply().text
