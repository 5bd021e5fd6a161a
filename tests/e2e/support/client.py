"""imperium-client, run as a user would."""

import contextlib
import os
import re
import subprocess
import tempfile
import threading

from .protocol0 import HOST, PASSWORD
from .server import BUILD, SANITIZER_REPORT
from .waiting import PATIENCE, eventually

DONE, FAILED, USAGE, UNREACHABLE, LOGIN_REFUSED, NOT_FOUND, BROKEN_OFF = range(7)


def _content(file):
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


class Client:
    """A running imperium-client. Unless `options` say otherwise, it reads a pipe and writes to files."""

    def __init__(self, *words, environment=None, **options):
        self._out, self._err = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        self._typists = []
        inherited = {name: value for name, value in os.environ.items() if name != "IMPERIUM_TICKET"}
        self.process = subprocess.Popen(
            [BUILD / "imperium-client", *map(str, words)],
            env=inherited | {"LC_ALL": "C.UTF-8", "IMPERIUM_PASSWORD": PASSWORD} | (environment or {}),
            **{"stdin": subprocess.PIPE, "stdout": self._out, "stderr": self._err, "bufsize": 0} | options,
        )

    def close(self):
        self.process.kill()
        self.process.wait()
        for typist in self._typists:  # Or it could write to whatever gets the pipe's descriptor next.
            typist.join(PATIENCE)
        said = self.said()
        print(self.process.args[1:], said[-3000:], sep="\n")
        for file in filter(None, (self._out, self._err, self.process.stdin, self.process.stdout)):
            file.close()
        assert not SANITIZER_REPORT.search(said)

    def output(self):
        return _content(self._out)

    def said(self):
        """Standard error so far."""
        return _content(self._err).decode(errors="replace")

    def says(self, pattern, times=1):
        """Waits until standard error has matched that many times, and returns the last match."""
        eventually(lambda: self.process.poll() is not None or len(re.findall(pattern, self.said())) >= times, 0.003)
        found = re.findall(pattern, self.said())
        assert len(found) >= times, self.said()
        return found[-1]

    def shows(self, content):
        eventually(lambda: content in self.output())

    def type(self, content):
        view = memoryview(content)
        while view:
            view = view[self.process.stdin.write(view):]

    def pour(self, content):
        """Types in the background, and then ends the input. Returns the thread."""

        def run():
            with contextlib.suppress(BrokenPipeError):
                self.type(content)
                self.end_input()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._typists.append(thread)
        return thread

    def end_input(self):
        self.process.stdin.close()

    def exits(self, status=DONE, patience=PATIENCE):
        assert self.process.wait(patience) == status, self.said() + self.output()[-2000:].decode(errors="replace")
        return self

    def findings(self):
        """What `doctor` printed, as {check: (verdict, finding and advice)}."""
        rows = re.findall(r"^(\w+) +(\S.*?)  +(.*(?:\n .*)*)", self.output().decode(), re.MULTILINE)
        return {check: (verdict, " ".join(words.split())) for verdict, check, words in rows}


class Clients(contextlib.ExitStack):
    """Call it to start a client of `server`. They all end with the block."""

    def __init__(self, server, host=HOST):
        super().__init__()
        self.server, self.host = server, host

    def __call__(self, *words, **options):
        options["environment"] = {"XDG_CACHE_HOME": str(self.server.home / "cache")} | options.get("environment", {})
        client = Client("--server", f"{self.host}:{self.server.port}", *words, **options)
        return self.enter_context(contextlib.closing(client))
