"""Stored messages put, taken and completed, with each step synced before it is answered.

A batch is put when the last is confirmed as completed, so it takes two syncs. Each of many clients
is a process with a queue of its own. Redis streams run with `appendfsync always`: a pipeline of
XADDs, an XREADGROUP and an XACK take three syncs, or two with the read in the pipeline. Other
writers on the disk make this row unsteady. On a slow disk, syncs are judged in place of speed.
"""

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


def measure(machine: Machine) -> Iterator[Line]:
    for batch, clients, target in ((1, 1, 1.5), (100, 1, 3), (1000, 1, 6), (1, 50, 2)):
        peers = {"Redis": partial(redis, machine, batch, clients, False)}
        if (batch, clients) == (1, 1):
            peers["Redis, pipelined"] = partial(redis, machine, batch, clients, True)
        work = f"Messages, {batch:,} at a time" if clients == 1 else f"Messages, {clients} clients"
        metric = Metric("thousands_per_s", work, "k/s", more_is_better=True)
        contest = Contest(partial(ours, machine, batch, clients), peers, machine.rounds)
        for peer in peers:
            judged = peer == "Redis" and not machine.sync_ms
            yield contest.beside(peer, metric, target if judged else None)
        if machine.sync_ms:
            syncs = Metric("syncs", "Syncs for each of them", "")
            yield contest.below(syncs, 2.5 / batch if clients == 1 else 5 / clients)
