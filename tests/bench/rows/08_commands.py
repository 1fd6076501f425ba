"""Many short commands, two at a time."""

import time
from collections.abc import Iterator
from dataclasses import replace

from machine import Failed, Machine, installed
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
            figures = rate(fresh, [phasectl, "add", "--each", inputs, "--", "/bin/true"],
                           [phasectl, "wait", "--queue", "default"])
            if fresh.text(phasectl, "list", "--json").count('"state":"ok"') != COUNT:
                raise Failed("not every job ended ok")
            return figures

    def xargs() -> Figures:
        return rate(machine, ["xargs", "-a", inputs, "-n1", "-P", SLOTS, "/bin/true"])

    def spooler() -> Figures:
        with machine.fresh() as fresh, fresh.spooler(SLOTS) as tsp:
            figures = rate(fresh, ["xargs", "-a", inputs, "-n1", tsp, "/bin/true"], [tsp, "-w"])
            fresh.text(tsp, "-w", COUNT - 2)
            if fresh.text(tsp, "-l").count(" finished ") != COUNT:
                raise Failed("task-spooler did not finish every job")
            return figures

    def parallel() -> Figures:
        return rate(machine, [installed("parallel"), "-a", inputs, "-j", SLOTS, "/bin/true"])

    contest = Contest(ours, {"xargs": xargs, "task-spooler": spooler, "GNU parallel": parallel})
    metric = Metric("rate", f"{COUNT:,} commands, {SLOTS} at a time", "/s", more_is_better=True)
    yield from contest.compare(metric, {"xargs": 1.3})
