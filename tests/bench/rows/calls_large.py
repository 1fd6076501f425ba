"""Very many calls of libphase at once."""

from collections.abc import Iterator

from machine import Machine
from scale import Work, measure_in_order, script
from table import Line

WORKS = [Work(name, size, script(f'phase_large {work} "$N"')) for name, size, work in (
    ("{} timers due at once", 1_000_000, "due"),
    ("{} timers cancelled", 1_000_000, "cancelled"),
    ("{} timers abandoned", 1_000_000, "abandoned"),
    ("{} ticks to frames", 100_000, "soon"),
    ("{} `at` that time out", 100_000, "times"),
    ("{} waits for a pid", 1_000, "pids"),
    ("{} appends", 10_000, "appends"),
    ("{} listeners", 100_000, "listeners"),
    ("{} events' names", 100_000, "names"),
    ("{} clients", 1_000, "clients"),
    ("{} pipes that are ready", 1_000, "pipes"),
    ("{} TCP connections", 1_000, "connections"),
    ("{} bytes written, read", 64 << 20, "file"),
)]


def measure(machine: Machine) -> Iterator[Line]:
    return measure_in_order(machine, WORKS)
