"""The delay from a write to its event."""

from collections.abc import Iterator
from statistics import quantiles

from machine import Machine, installed
from table import Contest, Figures, Line, Metric

COUNT = 2000


def delay(waits_ns: list[int]) -> Figures:
    percentiles = quantiles(waits_ns, n=100, method="inclusive")
    return {"p50": percentiles[49] / 1000, "p99": percentiles[98] / 1000}


def measure(machine: Machine) -> Iterator[Line]:
    def ours() -> Figures:
        with machine.phased():
            return delay(machine.run("phase_watch", COUNT))

    def inotifywait() -> Figures:
        return delay(machine.run("kernel_watch", COUNT, installed("inotifywait")))

    (machine.scratch / "watched").mkdir()
    contest = Contest(ours, {"inotifywait -m": inotifywait})
    for percentile in ("p50", "p99"):
        metric = Metric(percentile, f"A save to its event, {percentile}", "µs")
        yield from contest.compare(metric, {})
