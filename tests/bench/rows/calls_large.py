"""Very many calls of libphase at once."""

from collections.abc import Iterator

from machine import Machine
from scale import Work, measure_in_order, script
from table import Line

ONE_CORE = True
CALLS = (
    ("{} timers due at once", 1_000_000, "due"),
    ("{} timers cancelled", 1_000_000, "cancelled"),
    ("{} timers abandoned", 1_000_000, "abandoned"),
    ("{} ticks to frames", 100_000, "soon"),
    ("{} `at` that time out", 100_000, "times"),
    ("{} waits for a pid", 1_000, "pids"),
    ("{} appends", 10_000, "appends"),
    ("{} listeners", 100_000, "listeners"),
    ("{} events' names", 100_000, "names"),
    ("{} pipes that are ready", 1_000, "pipes"),
    ("{} TCP connections", 1_000, "connections"),
)

WORKS = (
    *(Work(name, size, script(f"phase_large {work} $N"), on_loop=True)
      for name, size, work in CALLS),
    Work("{} clients", 1_000, script("phase_large clients $N")),
    Work("{} bytes written, read", 64 << 20, script("phase_large file $N")),
)


def measure(machine: Machine) -> Iterator[Line]:
    return measure_in_order(machine, WORKS)
