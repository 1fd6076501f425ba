"""A million timers through the socket: the time, and the memory that they hold."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from machine import Failed, Machine, resident_bytes
from table import Contest, Figures, Line, Metric

COUNT = 1_000_000
BATCH = 1_000


@contextmanager
def loaded(machine: Machine, server: int, program: str, *arguments: int) -> Iterator[Figures]:
    """The client stays connected, and so its timers stay, until the block ends."""
    before = resident_bytes(server)
    with machine.client(machine.program(program), COUNT, BATCH, *arguments) as client:
        report = client.stdout and client.stdout.readline()
        if not report:
            raise Failed(f"{program} ended early")
        yield json.loads(report) | {
            "server": (resident_bytes(server) - before) / COUNT,
            "client": resident_bytes(client.pid) / COUNT,
        }


def measure(machine: Machine) -> Iterator[Line]:
    def ours() -> Figures:
        with machine.phased() as server, loaded(machine, server, "phase_load") as figures:
            jobs = machine.phasectl("status")["jobs"]
            if jobs != COUNT:
                raise Failed(f"the daemon holds {jobs} jobs, not {COUNT}")
            return figures

    def redis(width: int) -> Figures:
        with machine.redis() as server, loaded(machine, server, "redis_load", width) as figures:
            return figures

    peers = {"Redis": lambda: redis(1), "Redis, multi-value": lambda: redis(BATCH)}
    contest = Contest(ours, peers, rounds=3)
    submit = Metric("seconds", f"Submit {COUNT:,} timers", "s")
    yield from contest.compare(submit, {"Redis": 10}, bulk="Redis, multi-value")
    memory = Metric("server", "Server's memory for a timer", "B")
    yield contest.beside("Redis", memory)
    yield contest.below(memory, 100)
    yield contest.alone(Metric("client", "Client's memory for a timer", "B"))
