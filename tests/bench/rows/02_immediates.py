"""Immediates submitted and called back through libphase."""

from collections.abc import Iterator
from functools import partial

from machine import Machine
from table import Contest, Figures, Line, Metric


def ours(machine: Machine, batch: int) -> Figures:
    with machine.phased():
        return machine.run("phase_immediates", batch)


def redis(machine: Machine, batch: int, width: int) -> Figures:
    with machine.redis():
        return machine.run("redis_list", batch, width)


def measure(machine: Machine) -> Iterator[Line]:
    one_core = machine.client_cpu == machine.server_cpu
    for batch, target in ((16, 1.8), (128, 4), (1024, 8)):
        peers = {
            "Redis": partial(redis, machine, batch, 1),
            "Redis, multi-value": partial(redis, machine, batch, batch),
            "epoll echo": partial(machine.run, "kernel_echo", batch),
        }
        work = f"Immediates, {batch} at a time"
        metric = Metric("millions_per_s", work, "M/s", more_is_better=True)
        contest = Contest(partial(ours, machine, batch), peers)
        targets = {"Redis": target} if one_core else {}
        yield from contest.compare(metric, targets, bulk="Redis, multi-value")
