"""The Node package beside BullMQ, on Redis with `appendfsync always` through ioredis.

packages.py describes the jobs. Work is timed from `new Worker` until `close` returns, after a
warm-up.
"""

from collections.abc import Iterator

from machine import Machine
from packages import DURABLE_REDIS, PROGRAMS, metrics, require
from table import Contest, Figures, Line

TARGETS = {"add": 1.1, "bulk": 10, "work": 1.5, "concurrent": 8}


def measure(machine: Machine) -> Iterator[Line]:
    def ours() -> Figures:
        with machine.fresh() as fresh, fresh.phased():
            return fresh.output("node", PROGRAMS / "node_jobs.js", "phased")

    def bullmq() -> Figures:
        require("node", "-e", "require.resolve('bullmq'); require.resolve('ioredis')")
        with machine.fresh() as fresh, fresh.redis(*DURABLE_REDIS):
            return fresh.output("node", PROGRAMS / "node_jobs.js", "bullmq")

    contest = Contest(ours, {"BullMQ": bullmq}, min(machine.rounds, 3))
    for metric in metrics("Node"):
        yield contest.beside("BullMQ", metric, TARGETS[metric.key])
