"""Stored messages put, taken and completed, with each step synced before it is answered."""

from collections.abc import Iterator
from functools import partial

from machine import Machine
from table import Contest, Figures, Line, Metric


def ours(machine: Machine, batch: int, clients: int) -> Figures:
    with machine.fresh() as empty, empty.phased():
        return empty.run("phase_messages", batch, clients)


def redis(machine: Machine, batch: int, clients: int, pipelined: bool) -> Figures:
    with machine.fresh() as empty, empty.redis("--appendonly", "yes", "--appendfsync", "always"):
        return empty.run("redis_stream", batch, clients, int(pipelined))


def limit(machine: Machine, batch: int, clients: int) -> Figures:
    with machine.fresh() as empty:
        (empty.scratch / "syncs").touch()
        return empty.run("kernel_messages", batch, clients)


def measure(machine: Machine) -> Iterator[Line]:
    for batch, clients, target in ((1, 1, 1.5), (100, 1, 3), (1000, 1, 6), (1, 50, 2)):
        peers = {
            "Redis": partial(redis, machine, batch, clients, False),
            "Redis, two syncs": partial(redis, machine, batch, clients, True),
        }
        if not machine.sync_ms:
            peers["Two hops and syncs"] = partial(limit, machine, batch, clients)
        work = f"Messages, {batch} at a time" if clients == 1 else f"Messages, {clients} clients"
        metric = Metric("thousands_per_s", work, "k/s", more_is_better=True)
        contest = Contest(partial(ours, machine, batch, clients), peers, rounds=3)
        if not machine.sync_ms:
            yield from contest.compare(metric, {"Redis": target}, bulk="Redis, two syncs")
            continue
        yield from contest.compare(metric, {})
        syncs = Metric("syncs", "Syncs for each of them", "")
        yield contest.beside("Redis", syncs)
        yield contest.below(syncs, 2.5 / batch if clients == 1 else 5 / clients)
