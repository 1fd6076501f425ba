"""Start, cancel and fire a timer in the loop's own structure."""

from collections.abc import Iterator
from functools import partial

from machine import Machine
from table import Contest, Line, Metric


def measure(machine: Machine) -> Iterator[Line]:
    for count in (1_000_000, 1_000):
        contest = Contest(
            partial(machine.run, "wheel_structure", count),
            {peer: partial(machine.run, f"{peer}_structure", count) for peer in ("libev", "libuv")},
        )
        for step, target in (("start", 3), ("cancel", 6), ("fire", 2)):
            metric = Metric(step, f"{step.title()} one of {count:,} timers", "ns")
            yield from contest.compare(metric, {"libev": target} if count == 1_000_000 else {})
