"""A million timers through the socket: the time, and the memory that they hold.

The timers are of one to two hours, and the client waits for its server after each batch. Redis does
a ZADD for each. `phasectl status` and ZADD confirm the count. The memory is the growth of the
daemon's resident set.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from machine import Failed, Machine, resident_bytes
from table import Contest, Figures, Line, Metric

COUNT = 1_000_000
BATCH = 1_000


@contextmanager
def loaded(machine: Machine, server: int, program: str) -> Iterator[Figures]:
    """The client stays connected, and so its timers stay, until the block ends."""
    before = resident_bytes(server)
    with machine.client(machine.program(program), COUNT, BATCH) as client:
        report = client.stdout and client.stdout.readline()
        if not report:
            raise Failed(f"{program} ended early")
        yield json.loads(report) | {"memory": (resident_bytes(server) - before) / COUNT}


def measure(machine: Machine) -> Iterator[Line]:
    def ours() -> Figures:
        with machine.phased() as server, loaded(machine, server, "phase_load") as figures:
            jobs = machine.phasectl("status")["jobs"]
            if jobs != COUNT:
                raise Failed(f"the daemon holds {jobs} jobs, not {COUNT}")
            return figures

    def redis() -> Figures:
        with machine.redis() as server, loaded(machine, server, "redis_load") as figures:
            return figures

    contest = Contest(ours, {"Redis": redis}, min(machine.rounds, 3))
    yield contest.beside("Redis", Metric("seconds", f"Submit {COUNT:,} timers", "s"), 10)
    yield contest.below(Metric("memory", "Memory for each", "B"), 100)
