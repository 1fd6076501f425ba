"""Very many attached jobs at once: how the time grows, and how long another client waits."""

import json
import resource
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from machine import Failed, Machine, processor_seconds
from table import Line, number

STEPS = 100_000
TIMERS = 1_000_000
GROWTH = 4  # of the time for each job, at ten times the size; a quadratic cost gives 10

Step = dict[str, Any]
Plan = tuple[list[Step], int]  # and the number of its events
Work = Callable[[Machine, int], None]

SOON: Step = {"immediate": {}}
LATE: Step = {"timer": {"after": "1h"}}


def interval(count: int, **lists: list[Step]) -> Step:
    return {"timer": {"every": "0ms", "count": count}, **lists}


def flat(size: int) -> Plan:
    return [SOON] * size, size


def nested(size: int) -> Plan:
    return [SOON | {"then": [SOON] * size}], size + 1


def named(size: int) -> Plan:
    names = [str(index) for index in range(size)]
    cancels = [{"cancel": {"name": name}} for name in names]
    return [LATE | {"name": name} for name in names] + cancels, size


def unreferenced(size: int) -> Plan:
    return [LATE | {"unref": True}] * size, size


def restarted(size: int) -> Plan:
    step = LATE | {"name": "step"}
    return [interval(size, then=[step, {"cancel": {"name": "step"}}])], 2 * size


def cancelled_often(size: int) -> Plan:
    cancels = [{"cancel": {"name": "step"}}] * size
    return [interval(size, **{"then": [LATE | {"name": "step"}], "finally": cancels})], 2 * size


def unused_list(size: int) -> Plan:
    return [interval(size, catch=[SOON] * size)], size


def submit(shape: Callable[[int], Plan], machine: Machine, size: int) -> None:
    jobs, events = shape(size)
    path = machine.scratch / "plan.json"
    path.write_text(json.dumps({"jobs": jobs}))
    lines = machine.text(machine.build / "phasectl", "submit", "--json", path).count("\n")
    if lines != events:
        raise Failed(f"{shape.__name__} gave {lines} events, not {events}")


def call(work: str, machine: Machine, size: int) -> None:
    machine.run("phase_large", work, size)


WORKS: list[tuple[str, Work, int]] = [
    ("steps, flat", partial(submit, flat), STEPS),
    ("steps in one list", partial(submit, nested), STEPS),
    ("steps, each cancelled", partial(submit, named), STEPS),
    ("steps, all unref", partial(submit, unreferenced), STEPS),
    ("beats that cancel a step", partial(submit, restarted), STEPS),
    ("cancels of one step", partial(submit, cancelled_often), STEPS),
    ("beats with a long catch", partial(submit, unused_list), STEPS),
    ("timers due at once", partial(call, "due"), TIMERS),
    ("timers cancelled", partial(call, "cancelled"), TIMERS),
    ("timers abandoned", partial(call, "abandoned"), TIMERS),
    ("listeners", partial(call, "listeners"), STEPS),
    ("events' names", partial(call, "names"), STEPS),
    ("clients", partial(call, "clients"), 1_000),
    ("bytes written, read", partial(call, "file"), 64 << 20),
]


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(machine: Machine, work: Work, size: int) -> tuple[float, float]:
    """The processor time of client and daemon, and the longest stall, in milliseconds."""
    program = machine.program("phase_stall")
    with machine.phased() as server, machine.client(program, server) as probe:
        if not probe.stdout or not probe.stdout.readline():
            raise Failed("phase_stall ended early")
        before = children_seconds() + processor_seconds(server)
        work(machine, size)
        client = children_seconds()
        while machine.phasectl("status")["jobs"] > 2:  # the probe's own
            pass
        return (client + processor_seconds(server) - before) * 1000, float(probe.communicate()[0])


def measure(machine: Machine) -> Iterator[Line]:
    for name, work, size in WORKS:
        tenth, _ = cost(machine, work, size // 10)
        whole, stall = cost(machine, work, size)
        ratio = 10 * tenth / whole
        yield Line(
            f"{size:,} {name}",
            f"{number(whole)} ms, stall {number(stall)} ms",
            "A tenth, ten times",
            f"{number(10 * tenth)} ms",
            f"{ratio:.2f}",
            f"≥ {1 / GROWTH:.2f}",
            "met" if ratio >= 1 / GROWTH else "missed",
        )
