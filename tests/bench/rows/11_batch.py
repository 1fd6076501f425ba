"""`run --each --keep-order` over `/bin/echo`, two at a time, beside `parallel -k -j2`.

The output must be the inputs, in order. No process is pinned.
"""

import time
from collections.abc import Iterator
from dataclasses import replace

from machine import Failed, Machine, installed
from table import Contest, Figures, Line, Metric

COUNT = 2_000
PARALLEL_COUNT = 400  # GNU parallel would take most of the row's time
SLOTS = 2


def rate(machine: Machine, *command: object, count: int = COUNT) -> Figures:
    inputs = machine.numbers(count)
    start = time.monotonic()
    output = machine.text(*command, inputs, "/bin/echo")
    elapsed = time.monotonic() - start
    if output.split() != inputs.read_text().split():
        raise Failed("the output is not that of the inputs, in order")
    return {"rate": count / elapsed}


def measure(machine: Machine) -> Iterator[Line]:
    machine = replace(machine, pinned=False)

    def ours() -> Figures:
        with machine.fresh() as fresh, fresh.phased():
            return rate(fresh, machine.build / "phasectl", "run", "-k", "-j", SLOTS, "--each")

    def parallel() -> Figures:
        return rate(machine, installed("parallel"), "-k", "-j", SLOTS, "-a", count=PARALLEL_COUNT)

    metric = Metric("rate", f"{COUNT:,} commands, output in order", "/s", more_is_better=True)
    contest = Contest(ours, {"GNU parallel": parallel}, machine.rounds)
    yield contest.beside("GNU parallel", metric, 5)
