"""One immediate at a time, beside a PING with the same payload and a bare echo on epoll."""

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

    peers = {"Redis": redis, "epoll echo": lambda: machine.run("kernel_echo")}
    contest = Contest(ours, peers, machine.rounds)
    metric = Metric("us_each", "One round trip", "µs")
    yield contest.beside("epoll echo", metric, 0.8)
    yield contest.beside("Redis", metric)
