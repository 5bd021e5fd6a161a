"""Ports that no other test uses, in this run or in any other on the machine."""

import random
import socket
from pathlib import Path

SIZE = 64
SINGLES = 16
CANDIDATES = range(2048, 11000 - SIZE, SIZE)  # Below every default port of the server.


def _is_free(port):
    try:
        with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            tcp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            tcp.bind(("127.0.0.1", port))
            udp.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


def _claim(first):
    """A lock on a block, or None. Like a port, an abstract socket is unique and ends with its process."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0imperium-test-ports-{first}")
        if all(_is_free(port) for port in range(first, first + SIZE)):
            return lock
    except OSError:
        pass
    lock.close()
    return None


def _outside_the_ephemeral_range():
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    return [first for first in CANDIDATES if first + SIZE <= low or first > high]


class PortBlock:
    """Single ports from `take()`, and a range for UDP seats in `seats`, reserved until `close()`."""

    def __init__(self):
        blocks = _outside_the_ephemeral_range() or list(CANDIDATES)
        random.shuffle(blocks)
        for first in blocks:
            if lock := _claim(first):
                break
        else:
            raise RuntimeError(f"no {SIZE} free ports in a row from {CANDIDATES.start} to {CANDIDATES.stop}")
        self._lock = lock
        self._singles = iter(range(first, first + SINGLES))
        self.seats = range(first + SINGLES, first + SIZE)

    def take(self):
        return next(self._singles)

    def close(self):
        self._lock.close()
