"""Start, cancel and fire a timer in the loop's own structure.

The daemon's wheel and libev each start the timers with random delays up to 10 s, cancel them in
random order, start them again and fire them in one pass. There is no socket and no waiting. No
cancelled timer may fire, and all others must, in order.
"""

from collections.abc import Iterator
from functools import partial

from machine import Machine
from table import Contest, Line, Metric

ONE_CORE = True
COUNT = 1_000_000


def measure(machine: Machine) -> Iterator[Line]:
    contest = Contest(partial(machine.run, "wheel_structure", COUNT),
                      {"libev": partial(machine.run, "libev_structure", COUNT)}, machine.rounds)
    for step, target in (("start", 3), ("cancel", 6), ("fire", 2)):
        metric = Metric(step, f"{step.title()} one of {COUNT:,} timers", "ns")
        yield contest.beside("libev", metric, target)
