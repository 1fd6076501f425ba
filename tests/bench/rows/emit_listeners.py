"""Named events delivered to listeners on other connections."""

from collections.abc import Iterator
from functools import partial

from machine import Machine
from table import Contest, Figures, Line, Metric


def ours(machine: Machine, listeners: int, batch: int) -> Figures:
    with machine.phased():
        return machine.run("phase_emit", listeners, batch)


def redis(machine: Machine, listeners: int, batch: int) -> Figures:
    with machine.redis():
        return machine.run("redis_publish", listeners, batch)


def measure(machine: Machine) -> Iterator[Line]:
    for listeners, batch, target in ((1, 1, None), (1, 128, None), (100, 1, 0.8), (100, 128, None)):
        contest = Contest(
            partial(ours, machine, listeners, batch),
            {"Redis": partial(redis, machine, listeners, batch)},
        )
        work = f"Emit to {listeners}, {batch} at a time"
        metric = Metric("millions_per_s", work, "M/s", more_is_better=True)
        yield contest.beside("Redis", metric, target)
