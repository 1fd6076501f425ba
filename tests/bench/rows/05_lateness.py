"""How late a timer is when the client sees it."""

import resource
from collections.abc import Iterator
from pathlib import Path
from statistics import quantiles

from machine import Machine, installed, processor_seconds
from table import LATENESS_LIMIT, Contest, Figures, Line, Metric

COUNT = 500
TURN = 25  # timers, after which phased and the limit change places
DELAY_NS = 2_000_000
NODE_WAITS = Path(__file__).resolve().parents[1] / "programs" / "node_waits.js"


def lateness(waits_ns: list[int]) -> Figures:
    late_us = [(wait - DELAY_NS) / 1000 for wait in waits_ns]
    percentiles = quantiles(late_us, n=100, method="inclusive")
    return {"p50": percentiles[49], "p99": percentiles[98], "early": sum(us < 0 for us in late_us)}


def processor_seconds_with_clients(server: int) -> float:
    clients = resource.getrusage(resource.RUSAGE_CHILDREN)
    return processor_seconds(server) + clients.ru_utime + clients.ru_stime


def take_turn(machine: Machine, program: str) -> list[int]:
    """Without the first wait, which meets a new process's page faults."""
    return machine.run(program, TURN + 1, DELAY_NS)[1:]


def measure(machine: Machine) -> Iterator[Line]:
    limit_ns: list[int] = []

    def ours() -> Figures:
        """How long a machine takes to wake changes by half from second to second."""
        ours_ns, busy = [], 0.0
        limit_ns.clear()
        with machine.phased() as server:
            while len(ours_ns) < COUNT:
                before = processor_seconds_with_clients(server)
                ours_ns += take_turn(machine, "phase_waits")
                busy += processor_seconds_with_clients(server) - before
                limit_ns.extend(take_turn(machine, "kernel_waits"))
        return lateness(ours_ns) | {"busy": 100 * busy / (sum(ours_ns) / 1e9)}

    def limit() -> Figures:
        return lateness(limit_ns)

    def node() -> Figures:
        return lateness(machine.output(installed("node"), NODE_WAITS, COUNT, DELAY_NS))

    def redis() -> Figures:
        with machine.redis("--hz", 500):
            return lateness(machine.run("redis_waits", COUNT, DELAY_NS))

    contest = Contest(ours, {LATENESS_LIMIT: limit, "Node": node, "Redis, hz 500": redis})
    for percentile in ("p50", "p99"):
        metric = Metric(percentile, f"A timer's lateness, {percentile}", "µs")
        yield from contest.compare(metric, {LATENESS_LIMIT: 1 / 1.2})
    yield contest.below(Metric("early", f"Early timers of {COUNT}", ""), 1)
    yield contest.below(Metric("busy", "Processor use, daemon and client", "%"), 10)
