"""Immediates submitted and called back through libphase.

A batch's last callback submits the next. Redis does an LPUSH and an RPOP for each job, in one
hiredis pipeline for each batch. libphase sends a batch in bulk by itself, so Redis's bulk form is
shown too: one multi-value LPUSH and one RPOP with a count. The targets hold on one core.
"""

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
    for batch, target in ((16, 1.8), (128, 4), (1024, 8)):
        peers = {"Redis": partial(redis, machine, batch, 1)}
        if batch == 1024:
            peers["Redis, multi-value"] = partial(redis, machine, batch, batch)
        work = f"Immediates, {batch:,} at a time"
        metric = Metric("millions_per_s", work, "M/s", more_is_better=True)
        contest = Contest(partial(ours, machine, batch), peers, machine.rounds)
        for peer in peers:
            judged = peer == "Redis" and machine.cores == 1
            yield contest.beside(peer, metric, target if judged else None)
