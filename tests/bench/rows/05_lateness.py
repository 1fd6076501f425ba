"""How late a timer is when the client sees it."""

import resource
from collections.abc import Iterator
from pathlib import Path
from statistics import quantiles

from machine import Machine, installed, processor_seconds
from table import Contest, Figures, Line, Metric

COUNT = 500
DELAY_NS = 2_000_000
LIMIT = "timerfd and a hop"
NODE_WAITS = Path(__file__).resolve().parents[1] / "programs" / "node_waits.js"


def lateness(waits_ns: list[int]) -> Figures:
    late_us = [(wait - DELAY_NS) / 1000 for wait in waits_ns]
    percentiles = quantiles(late_us, n=100, method="inclusive")
    return {"p50": percentiles[49], "p99": percentiles[98], "early": sum(us < 0 for us in late_us)}


def processor_seconds_with_clients(server: int) -> float:
    clients = resource.getrusage(resource.RUSAGE_CHILDREN)
    return processor_seconds(server) + clients.ru_utime + clients.ru_stime


def measure(machine: Machine) -> Iterator[Line]:
    def ours() -> Figures:
        with machine.phased() as server:
            before = processor_seconds_with_clients(server)
            waits_ns = machine.run("phase_waits", COUNT, DELAY_NS)
            busy = processor_seconds_with_clients(server) - before
        return lateness(waits_ns) | {"busy": 100 * busy / (sum(waits_ns) / 1e9)}

    def limit() -> Figures:
        return lateness(machine.run("kernel_waits", COUNT, DELAY_NS))

    def node() -> Figures:
        return lateness(machine.output(installed("node"), NODE_WAITS, COUNT, DELAY_NS))

    def redis() -> Figures:
        with machine.redis("--hz", 500):
            return lateness(machine.run("redis_waits", COUNT, DELAY_NS))

    contest = Contest(ours, {LIMIT: limit, "Node": node, "Redis, hz 500": redis})
    for percentile in ("p50", "p99"):
        metric = Metric(percentile, f"A timer's lateness, {percentile}", "µs")
        yield from contest.compare(metric, {LIMIT: 1 / 1.2})
    yield contest.below(Metric("early", f"Early timers of {COUNT}", ""), 1)
    yield contest.below(Metric("busy", "Processor use, daemon and client", "%"), 10)
