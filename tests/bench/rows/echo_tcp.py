"""A TCP echo server, with one message on its way at a time.

The caller is the same plain C program for both. The daemon and the libphase program share the
server's processor, so that they have no more of the machine than Node has.
"""

from collections.abc import Iterator
from pathlib import Path

from machine import Failed, Machine, installed
from table import Contest, Figures, Line, Metric

NODE_ECHO = Path(__file__).resolve().parents[1] / "programs/node_echo.js"


def call(machine: Machine, size: int, *server: object) -> Figures:
    with machine.client("taskset", "-c", machine.server_cpu, *server) as process:
        port = process.stdout and process.stdout.readline().strip()
        if not port:
            raise Failed(f"{server[0]} did not listen")
        figures: Figures = machine.run("kernel_caller", port, size)
        return figures


def compare(machine: Machine, size: int, label: str, target: float | None = None) -> Line:
    def ours() -> Figures:
        with machine.phased():
            return call(machine, size, machine.program("phase_echo"))

    contest = Contest(ours, {"Node": lambda: call(machine, size, installed("node"), NODE_ECHO)})
    return contest.beside("Node", Metric("us_each", f"TCP echo of {label}", "µs"), target)


def measure(machine: Machine) -> Iterator[Line]:
    yield compare(machine, 64, "64 B")
    yield compare(machine, 1 << 20, "1 MiB", 0.8)
