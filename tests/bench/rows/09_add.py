"""One `phasectl add` to a large store, and the daemon's start with that store.

The whole command is timed by hyperfine, as the median of its runs, and its queue is paused. The
limit is twice `/bin/true` plus one 4 KiB overwrite and fdatasync in the same folder. The start
lasts until `status` answers. On a slow disk, syncs are judged in place of speed.
"""

import json
import os
import shlex
import time
from collections.abc import Iterator
from statistics import median

from machine import Failed, Machine, NotInstalled, installed
from table import Contest, Figures, Line, Metric

RUNS = 100
STORED = 100_000
LIMIT = "2 processes, 1 sync"


def process_ms(machine: Machine, *command: object) -> Figures:
    report = machine.scratch / "hyperfine.json"
    machine.text("sh", "-c", 'exec "$@" 2>/dev/null', "-", installed("hyperfine"), "--shell=none",
                 "--runs", RUNS, "--export-json", report, shlex.join(map(str, command)))
    return {"ms": 1000 * json.loads(report.read_text())["results"][0]["median"]}


def sync_ms(machine: Machine) -> float:
    took = []
    with open(machine.scratch / "synced", "wb") as file:
        for _ in range(RUNS):
            start = time.monotonic()
            os.pwrite(file.fileno(), bytes(4096), 0)
            os.fdatasync(file.fileno())
            if machine.sync_ms:
                time.sleep(machine.sync_ms / 1000)
            took.append(time.monotonic() - start)
    return 1000 * median(took)


def measure(machine: Machine) -> Iterator[Line]:
    phasectl = machine.build / "phasectl"

    def ours() -> Figures:
        start = time.monotonic()
        with machine.phased():
            queued = machine.phasectl("status")["stored"]["queued"]
            figures = {"start": time.monotonic() - start}
            before = machine.syncs()
            figures |= process_ms(machine, phasectl, "add", "--", "/bin/true")
            if machine.phasectl("status")["stored"]["queued"] != queued + RUNS:
                raise Failed("not every job was added")
            return figures | {"syncs": (machine.syncs() - before) / RUNS}

    def limit() -> Figures:
        return {"ms": 2 * process_ms(machine, "/bin/true")["ms"] + sync_ms(machine)}

    with machine.phased():
        machine.text(phasectl, "queue", "default", "--pause")
        machine.text(phasectl, "add", "--each", machine.numbers(STORED), "--", "/bin/true")
    work = f"One add, {STORED:,} jobs stored"
    try:
        contest = Contest(ours, {LIMIT: limit}, machine.rounds)
    except NotInstalled:
        yield Line(work, "needs hyperfine", result="skipped")
        return
    yield contest.beside(LIMIT, Metric("ms", work, "ms"), None if machine.sync_ms else 1)
    if machine.sync_ms:
        yield contest.below(Metric("syncs", "Syncs for each of them", ""), 1.1)
    yield contest.below(Metric("start", "The daemon's start with them", "s"), 1)
