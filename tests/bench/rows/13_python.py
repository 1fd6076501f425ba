"""The Python package beside Huey and RQ.

packages.py describes the jobs. Work is timed from the first task to the last. Huey runs on SQLite
with `fsync=True` and one worker thread: it writes the database from its own process, and deletes a
task before it runs it. It cannot run async tasks at once, so its figure for one at a time stands
for that too. It has no bulk call, so that peer is RQ, on Redis with `appendfsync always`.
"""

import sys
from collections.abc import Iterator

from machine import Failed, Machine
from packages import DURABLE_REDIS, PROGRAMS, metrics, require
from table import Contest, Figures, Line

TARGETS = {"add": ("Huey", 0.6), "bulk": ("RQ", 10), "work": ("Huey", 1.2),
           "concurrent": ("Huey", 10)}


def run(machine: Machine, subject: str) -> Figures:
    return machine.output(sys.executable, "-B", PROGRAMS / f"python_{subject}.py")


def measure(machine: Machine) -> Iterator[Line]:
    def ours() -> Figures:
        with machine.fresh() as fresh, fresh.phased():
            figures = run(fresh, "phased")
            listing = fresh.text(machine.build / "phasectl", "list", "--json", "--state", "ok")
        if listing.count("\n") != figures["count"]:
            raise Failed("not every task has ended ok")
        return figures

    def huey() -> Figures:
        require(sys.executable, "-c", "import huey")
        with machine.fresh() as fresh:
            return run(fresh, "huey")

    def rq() -> Figures:
        require(sys.executable, "-c", "import rq")
        with machine.fresh() as fresh, fresh.redis(*DURABLE_REDIS):
            return run(fresh, "rq")

    contest = Contest(ours, {"Huey": huey, "RQ": rq}, machine.rounds)
    for metric in metrics("Python"):
        peer, target = TARGETS[metric.key]
        yield contest.beside(peer, metric, target)
