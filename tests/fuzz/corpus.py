"""Turns a corpus file into the folder of inputs that libFuzzer wants, and back.

    corpus.py unpack FILE FOLDER
    corpus.py pack FILE FOLDER      replaces the file's second part
    corpus.py line INPUT            prints one input as a line

A corpus file has an input on each line, with %XX for any byte, and comments after #. Its first part
holds seeds and the inputs that once broke something. Its second is what the fuzzer found useful.
"""

import hashlib
import string
import sys
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

SECOND_PART = "# From here on, scripts/fuzz --keep writes the file.\n"
SECOND_PART_BYTES = 64 * 1024


def line_of(content):
    line = quote_from_bytes(content, safe=" " + string.punctuation.replace("%", "").replace("#", ""))
    return (line[:-1] + "%20" if line.endswith(" ") else line) + "\n"


def unpack(file, folder):
    for line in file.read_text().splitlines():
        if line and not line.startswith("#"):
            content = unquote_to_bytes(line)
            (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


def pack(file, folder):
    """Keeps the shortest inputs that fit."""
    first = file.read_text().partition(SECOND_PART)[0]
    known = {unquote_to_bytes(line) for line in first.splitlines()}
    found = {path.read_bytes() for path in folder.iterdir()} - known - {b""}
    kept, room = [], SECOND_PART_BYTES
    for line in sorted(map(line_of, found), key=lambda line: (len(line), line)):
        room -= len(line)
        if room >= 0:
            kept.append(line)
    file.write_text(first + SECOND_PART + "".join(sorted(kept)))
    print(f"{file}: kept {len(kept)} of {len(found)} inputs")


def print_line(path):
    print(line_of(path.read_bytes()), end="")


if __name__ == "__main__":
    {"unpack": unpack, "pack": pack, "line": print_line}[sys.argv[1]](*map(Path, sys.argv[2:]))
