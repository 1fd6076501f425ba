"""How late a timer is when the client sees it.

A client waits for one timer at a time. Lateness is the time from before the request until the
client has the answer, less the delay; no timer may be early. The limit is a server with only epoll,
a timerfd and a socket, and the target is 1.2 times its lateness. Both sides' processor time is
bounded too, which rules out spinning.
"""

import resource
from collections.abc import Iterator
from statistics import quantiles

from machine import Failed, Machine, processor_seconds
from table import LATENESS_LIMIT, Contest, Figures, Line, Metric

COUNT = 500
TURN = 25  # timers, after which phased and the limit change places
DELAY_NS = 2_000_000


def lateness(waits_ns: list[int]) -> Figures:
    late_us = [(wait - DELAY_NS) / 1000 for wait in waits_ns]
    if min(late_us) < 0:
        raise Failed("a timer was early")
    percentiles = quantiles(late_us, n=100, method="inclusive")
    return {"p50": percentiles[49], "p99": percentiles[98]}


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

    contest = Contest(ours, {LATENESS_LIMIT: limit}, machine.rounds)
    for percentile in ("p50", "p99"):
        metric = Metric(percentile, f"A timer's lateness, {percentile}", "µs")
        yield contest.beside(LATENESS_LIMIT, metric, 1 / 1.2)
    yield contest.below(Metric("busy", "Processor use meanwhile", "%"), 10)
