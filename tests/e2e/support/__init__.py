"""What the end-to-end tests share: the server under test, a protocol-0 client, ports and waiting."""

from .ports import PortBlock
from .process import Process, adopt_orphans
from .protocol0 import HOST, PART, PASSWORD, START, Player, T, frame, login_payload, text, u16, u32
from .server import BUILD, SANITIZED, SOURCE, Server
from .waiting import PATIENCE, Stopwatch, eventually

__all__ = [
    "BUILD", "HOST", "PART", "PASSWORD", "PATIENCE", "SANITIZED", "SOURCE", "START",
    "Player", "PortBlock", "Process", "Server", "Stopwatch", "T",
    "adopt_orphans", "eventually", "frame", "login_payload", "text", "u16", "u32",
]
