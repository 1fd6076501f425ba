"""One immediate at a time."""

from collections.abc import Iterator

from machine import Machine
from table import Contest, Figures, Line, Metric


def measure(machine: Machine) -> Iterator[Line]:
    def ours() -> Figures:
        with machine.phased():
            return machine.run("phase_immediates", 1)

    def redis() -> Figures:
        with machine.redis():
            return machine.run("redis_ping")

    contest = Contest(ours, {"Redis": redis, "epoll echo": lambda: machine.run("kernel_echo", 1)})
    yield from contest.compare(Metric("us_each", "One round trip", "µs"), {"epoll echo": 0.8})
