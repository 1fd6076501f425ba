"""How late a timer is while other clients flood the daemon, store and spawn."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module

from machine import PATIENCE, Machine, await_start
from table import LATENESS_LIMIT, LATENESS_MARGIN_US, Contest, Figures, Line, Metric

idle = import_module("rows.05_lateness")

BATCHES = {"immediates": 1000, "timers": 1000, "messages": 100, "commands": 2}


def under_load(machine: Machine, program: str) -> Figures:
    with machine.fresh() as fresh, fresh.phased(), ExitStack() as stack:
        start, syncs = time.monotonic(), fresh.syncs()
        floods = {
            kind: stack.enter_context(fresh.client(fresh.program("phase_flood"), kind, batch))
            for kind, batch in BATCHES.items()
        }
        for flood in floods.values():
            await_start(flood)
        figures: Figures = idle.lateness(fresh.run(program, idle.COUNT, idle.DELAY_NS))
        jobs = {kind: int(flood.communicate(timeout=PATIENCE)[0]) for kind, flood in floods.items()}
        return figures | {
            "load": sum(jobs.values()) / (time.monotonic() - start) / 1e6,
            "syncs": (fresh.syncs() - syncs) / (jobs["messages"] + jobs["commands"]),
        }


def measure(machine: Machine) -> Iterator[Line]:
    machine = replace(machine, pinned=False)
    contest = Contest(lambda: under_load(machine, "phase_waits"),
                      {LATENESS_LIMIT: lambda: under_load(machine, "kernel_waits")})
    yield contest.beside(LATENESS_LIMIT, Metric("p50", "Lateness under load, p50", "µs"))
    yield contest.within(LATENESS_LIMIT, Metric("p99", "Lateness under load, p99", "µs"),
                         LATENESS_MARGIN_US)
    yield contest.alone(Metric("load", "Other jobs meanwhile", "M/s"))
    if machine.sync_ms:
        yield contest.alone(Metric("syncs", "Syncs for each stored job", ""))
