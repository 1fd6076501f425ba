"""Plans with very many steps."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from machine import Machine
from scale import Work, measure_in_order, script
from table import Line

ONE_CORE = True
STEPS = 100_000

Step = dict[str, Any]
Plan = tuple[list[Step], int]  # and the number of its events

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


def restarted(size: int) -> Plan:
    step = LATE | {"name": "step"}
    return [interval(size, then=[step, {"cancel": {"name": "step"}}])], 2 * size


def cancelled_often(size: int) -> Plan:
    cancels = [{"cancel": {"name": "step"}}] * size
    return [interval(size, **{"then": [LATE | {"name": "step"}], "finally": cancels})], 2 * size


def unused_list(size: int) -> Plan:
    return [interval(size, catch=[SOON] * size)], size


def waiting(step: Step) -> Callable[[int], Plan]:
    return lambda size: ([step | {"unref": True}] * size, size)


def plan(name: str, shape: Callable[[int], Plan]) -> Work:
    def write(machine: Machine, size: int) -> None:
        jobs, events = shape(size)
        (machine.scratch / "plan").write_text(json.dumps({"jobs": jobs}))
        (machine.scratch / "events").write_text(str(events))

    submit = script('test "$(phasectl submit --json plan | wc -l)" = "$(cat events)"')
    return Work(name, STEPS, submit, write, on_loop=True)


WORKS = (
    plan("{} steps, flat", flat),
    plan("{} steps in one list", nested),
    plan("{} steps, each cancelled", named),
    plan("{} timers, all unref", waiting(LATE)),
    plan("{} cron steps, all unref", waiting({"timer": {"cron": "0 0 29 2 *"}})),
    plan("{} watches, all unref", waiting({"watch": {"path": "plan"}})),
    plan("{} stat steps", lambda size: ([{"stat": {"path": "plan"}}] * size, size)),
    plan("{} beats that cancel a step", restarted),
    plan("{} cancels of one step", cancelled_often),
    plan("{} beats with a long catch", unused_list),
)


def measure(machine: Machine) -> Iterator[Line]:
    return measure_in_order(machine, WORKS)
