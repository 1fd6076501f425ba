"""What other clients' work does to a timer.

Under load: row 5's client runs while four others submit batch after batch. The timerfd server is
measured while the daemon bears the same load. With few processors, most of the lateness is the
daemon's wait for one, so its loop asks for slices of 0.1 ms, which Linux grants from 6.12.

Beside stored work: both are timed at once, while many jobs are added, listed, cancelled and
removed. A long wait also counts for the timers that it kept from being set.

The stall is the longer of those (see scale.py) that a plan causes when it is attached and stored.
Only the timerfd server is pinned.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from statistics import quantiles

from machine import PATIENCE, Machine, await_start
from scale import STALL_JOBS, STALL_MS, Work, script, take_pass
from table import LATENESS_LIMIT, Contest, Figures, Line, Metric

idle = import_module("rows.05_lateness")

BATCHES = {"immediates": 1000, "timers": 1000, "messages": 100, "commands": 2}
MARGIN_US = 1000  # by which a p99 may exceed the limit's
STORED = 100_000
STORED_WORK = script("phasectl queue default --pause; seq $N | phasectl add --each - true; "
                     "test $(phasectl list --json | wc -l) = $N; phasectl cancel --all 2>&-; "
                     'phasectl remove --ended 2>&-; test -z "$(phasectl list --json)"')
PLANS = (script("test $(phasectl submit --json plan | wc -l) = $N"),
         script("phasectl wait $(phasectl submit --detach plan)"))


def under_load(machine: Machine, program: str) -> Figures:
    with machine.fresh() as fresh, fresh.phased(), ExitStack() as stack:
        floods = {
            kind: stack.enter_context(fresh.client(fresh.program("phase_flood"), kind, batch))
            for kind, batch in BATCHES.items()
        }
        for flood in floods.values():
            await_start(flood)
        figures: Figures = idle.lateness(fresh.run(program, idle.COUNT, idle.DELAY_NS))
        for flood in floods.values():
            flood.communicate(timeout=PATIENCE)
        return figures


def p99(waits_ns: list[int]) -> Figures:
    delay = idle.DELAY_NS
    late_ns = [late for wait in waits_ns for late in range(wait - delay, -1, -delay)]
    return {"p99": quantiles(late_ns, n=100, method="inclusive")[98] / 1000}


def beside_stored_work(machine: Machine) -> Contest:
    limits: list[Figures] = []

    def ours() -> Figures:
        with (machine.fresh() as fresh, fresh.phased(),
              fresh.client(fresh.program("phase_waits"), 0, idle.DELAY_NS) as timers,
              fresh.client(fresh.program("kernel_waits"), 0, idle.DELAY_NS) as limit):
            await_start(timers)
            await_start(limit)
            STORED_WORK(fresh, STORED)
            limits.append(p99(json.loads(limit.communicate(timeout=PATIENCE)[0])))
            return p99(json.loads(timers.communicate(timeout=PATIENCE)[0]))

    return Contest(ours, {LATENESS_LIMIT: limits.pop}, machine.rounds)


def stall(machine: Machine) -> Figures:
    def write_plan(fresh: Machine, size: int) -> None:
        steps = [{"timer": {"after": "1ms"}}] * size
        (fresh.scratch / "plan").write_text(json.dumps({"jobs": steps}))

    costs = take_pass(machine, [Work("", STALL_JOBS, submit, write_plan) for submit in PLANS])
    return {"stall": max(stall_ms for _, stall_ms in costs)}


def measure(machine: Machine) -> Iterator[Line]:
    machine = replace(machine, pinned=False)
    contest = Contest(lambda: under_load(machine, "phase_waits"),
                      {LATENESS_LIMIT: lambda: under_load(machine, "kernel_waits")}, machine.rounds)
    yield contest.within(LATENESS_LIMIT, Metric("p99", "Lateness under load, p99", "µs"), MARGIN_US)
    metric = Metric("p99", f"Lateness while {STORED:,} jobs change, p99", "µs")
    yield beside_stored_work(machine).within(LATENESS_LIMIT, metric, MARGIN_US)
    metric = Metric("stall", f"Stall from a plan of {STALL_JOBS:,} timers", "ms")
    yield Contest(lambda: stall(machine), {}, machine.rounds).below(metric, STALL_MS)
