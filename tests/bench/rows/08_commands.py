"""Many stored `/bin/true`, two at a time.

They are timed from the start of `add --each` to the end of `wait --queue`, and each must be listed
as ok. `xargs -P2` stores nothing, and the limit is two loops of vfork and wait. All pass the line's
number as an argument. No process is pinned. On a slow disk, syncs are judged in place of speed.
"""

import time
from collections.abc import Iterator
from dataclasses import replace

from machine import Failed, Machine
from table import Contest, Figures, Line, Metric

COUNT = 2_000
SLOTS = 2


def rate(machine: Machine, *commands: list[object]) -> Figures:
    start = time.monotonic()
    for command in commands:
        machine.text(*command)
    return {"rate": COUNT / (time.monotonic() - start)}


def measure(machine: Machine) -> Iterator[Line]:
    machine = replace(machine, pinned=False)
    inputs = machine.numbers(COUNT)
    phasectl = machine.build / "phasectl"

    def ours() -> Figures:
        with machine.fresh() as fresh, fresh.phased():
            fresh.text(phasectl, "queue", "default", "--limit", SLOTS)
            before = fresh.syncs()
            figures = rate(fresh, [phasectl, "add", "--each", inputs, "--", "/bin/true"],
                           [phasectl, "wait", "--queue", "default"])
            figures["syncs"] = (fresh.syncs() - before) / COUNT
            if fresh.text(phasectl, "list", "--json").count('"state":"ok"') != COUNT:
                raise Failed("not every job ended ok")
            return figures

    def xargs() -> Figures:
        return rate(machine, ["xargs", "-a", inputs, "-n1", "-P", SLOTS, "/bin/true"])

    def limit() -> Figures:
        return rate(machine, [machine.program("kernel_spawn"), COUNT, SLOTS])

    metric = Metric("rate", f"{COUNT:,} commands, {SLOTS} at a time", "/s", more_is_better=True)
    if machine.sync_ms:
        contest = Contest(ours, {"xargs": xargs}, rounds=1)
        yield contest.beside("xargs", metric)
        yield contest.below(Metric("syncs", "Syncs for each of them", ""), 0.25)
    else:
        contest = Contest(ours, {"xargs": xargs, "vfork loops": limit}, machine.rounds)
        yield contest.beside("xargs", metric, 1)
        yield contest.beside("vfork loops", metric)
