"""Tables of limits, and programs under a cap on memory."""

import subprocess
from collections import namedtuple

import pytest

from .server import BUILD, MEMORY_CAP, SANITIZED, SANITIZER_REPORT
from .waiting import PATIENCE

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


class Limit(namedtuple("Limit", "make most far cause")):
    """`make(n)` gives an input of size n. One of size `most` works; a larger one is refused with `cause`."""

    def holds(self, attempt):
        """`attempt(input)` returns None if it works, or else the refusal."""
        assert attempt(self.make(self.most)) is None
        for size in self.most + 1, self.far:
            assert self.cause in str(attempt(self.make(size))), size


def each(table):
    return pytest.mark.parametrize("limit", table.values(), ids=table)


def complaint(program, *words, **options):
    """Runs a program to its end. Returns None if it succeeds, or else its standard error."""
    capped = [] if SANITIZED else ["prlimit", f"--data={MEMORY_CAP}"]
    done = subprocess.run([*capped, BUILD / program, *map(str, words)], stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=PATIENCE, **options)
    assert done.returncode >= 0 and not SANITIZER_REPORT.search(done.stderr), done.stderr
    return done.stderr if done.returncode else None


def pad(file, size, filler=b" "):
    """Makes a file that long. A huge one gets a hole, which takes no room on the disk."""
    with file.open("ab") as out:
        out.truncate(size) if size >= GIB else out.write(filler * (size - out.tell()))
    return file
