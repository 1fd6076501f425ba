"""Many short commands, two at a time."""

import time
from collections.abc import Iterator
from dataclasses import replace

from machine import Failed, Machine, installed
from table import Contest, Figures, Line, Metric

COUNT = 2_000
PARALLEL_COUNT = 400  # GNU parallel would take most of the row's time
SLOTS = 2


def rate(machine: Machine, *commands: list[object], count: int = COUNT) -> Figures:
    start = time.monotonic()
    for command in commands:
        machine.text(*command)
    return {"rate": count / (time.monotonic() - start)}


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

    def spooler() -> Figures:
        with machine.fresh() as fresh, fresh.spooler(SLOTS) as tsp:
            figures = rate(fresh, ["xargs", "-a", inputs, "-n1", tsp, "/bin/true"], [tsp, "-w"])
            fresh.text(tsp, "-w", COUNT - 2)
            if fresh.text(tsp, "-l").count(" finished ") != COUNT:
                raise Failed("task-spooler did not finish every job")
            return figures

    def parallel() -> Figures:
        command = [installed("parallel"), "-a", machine.numbers(PARALLEL_COUNT), "-j", SLOTS]
        return rate(machine, [*command, "/bin/true"], count=PARALLEL_COUNT)

    metric = Metric("rate", f"{COUNT:,} commands, {SLOTS} at a time", "/s", more_is_better=True)
    if machine.sync_ms:
        contest = Contest(ours, {"xargs": xargs}, rounds=1)
        yield contest.beside("xargs", metric)
        yield contest.below(Metric("syncs", "Syncs for each of them", ""), 0.25)
    else:
        peers = {"xargs": xargs, "task-spooler": spooler, "GNU parallel": parallel,
                 "Two spawn loops": limit}
        yield from Contest(ours, peers, rounds=3).compare(metric, {"xargs": 1.0})
