"""Churns a server for some minutes, and fails unless it serves throughout and stays the same size."""

import argparse
import contextlib
import io
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support import Certificate, PortBlock, Server
from support.soak import SAMPLES, Soak

# How far the median may rise from the second quarter to the last. The first is for warming up.
LEEWAY = {"kib": 512, "descriptors": 8}
SHORTEST = 600  # Seconds. In a shorter run the second quarter is still warming up, and growth is not judged.


def quarters(samples, field):
    size = len(samples) // 4
    return [statistics.median_low(getattr(each, field) for each in samples[n * size:][:size]) for n in range(4)]


def run(soak, seconds):
    def show(sample):
        if len(soak.samples) % (SAMPLES // 20) == 0:
            print(f"{sample.seconds:6.0f} s {sample.kib:8} KiB {sample.descriptors:5} descriptors", flush=True)

    soak.run(seconds, show)
    for what, count in sorted(soak.churn.counts.items()):
        print(f"{count:10,} {what}")
    print(f"Share of a core: server {soak.server.process.cpu_seconds() / seconds:.0%},",
          f"clients {time.process_time() / seconds:.0%}")
    grown = []
    for field, leeway in LEEWAY.items():
        medians = quarters(soak.samples, field)
        print(f"Median {field} by quarter:", *medians)
        if seconds >= SHORTEST and medians[3] > medians[1] + leeway:
            grown.append(field)
    return grown


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=20, help="how long (default: 20)")
    minutes = parser.parse_args().minutes
    if not 0.1 <= minutes <= 10000:
        parser.error("minutes must be from 0.1 to 10000")
    with tempfile.TemporaryDirectory(prefix="imperium-") as name, contextlib.closing(PortBlock()) as ports:
        server = Server(Path(name), ports)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(server.close)  # It prints the end of the log.
            grown = run(Soak(server, Certificate(Path(name))), minutes * 60)
            on_failure.pop_all()
        with contextlib.redirect_stdout(io.StringIO()):
            server.close()
    if grown:
        sys.exit(f"FAILED: growth in {' and '.join(grown)}")
    print("Passed: no reliable message was lost;",
          "memory and descriptors stayed flat" if minutes * 60 >= SHORTEST else "too short a run to judge memory")


if __name__ == "__main__":
    main()
