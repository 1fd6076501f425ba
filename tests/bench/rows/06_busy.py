"""How late a timer is while other clients flood the daemon, store and spawn."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module

from machine import PATIENCE, Failed, Machine
from table import Contest, Figures, Line, Metric

idle = import_module("rows.05_lateness")

BATCHES = {"immediates": 1000, "timers": 1000, "messages": 100, "commands": 2}
MARGIN_US = 1000


def under_load(machine: Machine, program: str) -> Figures:
    with machine.fresh() as fresh, fresh.phased(), ExitStack() as stack:
        start, syncs = time.monotonic(), fresh.syncs()
        floods = {
            kind: stack.enter_context(fresh.client(fresh.program("phase_flood"), kind, batch))
            for kind, batch in BATCHES.items()
        }
        for kind, flood in floods.items():
            if not (flood.stdout and flood.stdout.readline()):
                raise Failed(f"the flood of {kind} ended early")
        figures: Figures = idle.lateness(fresh.run(program, idle.COUNT, idle.DELAY_NS))
        jobs = {kind: int(flood.communicate(timeout=PATIENCE)[0]) for kind, flood in floods.items()}
        return figures | {
            "load": sum(jobs.values()) / (time.monotonic() - start) / 1e6,
            "syncs": (fresh.syncs() - syncs) / (jobs["messages"] + jobs["commands"]),
        }


def measure(machine: Machine) -> Iterator[Line]:
    machine = replace(machine, pinned=False)
    contest = Contest(lambda: under_load(machine, "phase_waits"),
                      {idle.LIMIT: lambda: under_load(machine, "kernel_waits")})
    yield contest.beside(idle.LIMIT, Metric("p50", "Lateness under load, p50", "µs"))
    yield contest.within(idle.LIMIT, Metric("p99", "Lateness under load, p99", "µs"), MARGIN_US)
    yield contest.alone(Metric("load", "Other jobs meanwhile", "M/s"))
    if machine.sync_ms:
        yield contest.alone(Metric("syncs", "Syncs for each stored job", ""))
