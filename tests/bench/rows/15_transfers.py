"""Large reads, large socket writes, and an event for many listeners.

Read: a cached file is read through libphase and by Node's `fs.readFile`, and its size and last
bytes are checked.

Echo: a plain C program sends one message at a time to a TCP echo server on loopback, and compares
each reply. The server is a libphase program or Node's `net`. That program and the daemon share the
server's processor, so that they have no more of the machine than Node has.

Emit: each listener has a connection of its own, as with Redis's PUBLISH and SUBSCRIBE. One process
emits, and then reads each listener until it has the event. The figure counts deliveries. An
ordered listener also answers each event, which one with PHASE_UNORDERED, like Redis's, does not.
"""

import os
from collections.abc import Iterator

from machine import Failed, Machine, installed
from packages import PROGRAMS
from table import Contest, Figures, Line, Metric

PAYLOAD = b"0123456789abcdefghijklmnopqrstuv"
READ_BYTES = 16 << 20
ECHO_BYTES = 1 << 20
LISTENERS = 100


def reading(machine: Machine) -> Line:
    path = machine.scratch / "file"
    path.write_bytes(os.urandom(READ_BYTES - len(PAYLOAD)) + PAYLOAD)

    def ours() -> Figures:
        with machine.phased():
            return machine.run("phase_reads", path, READ_BYTES, 1)

    def node() -> Figures:
        return machine.output(installed("node"), PROGRAMS / "node_reads.js", path, READ_BYTES, 1)

    metric = Metric("us_each", f"Read {READ_BYTES >> 20} MiB", "µs")
    return Contest(ours, {"Node": node}, machine.rounds).beside("Node", metric, 1)


def echoing(machine: Machine) -> Line:
    def call(*server: object) -> Figures:
        with machine.client("taskset", "-c", machine.server_cpu, *server) as process:
            port = process.stdout and process.stdout.readline().strip()
            if not port:
                raise Failed(f"{server[0]} did not listen")
            return machine.run("kernel_caller", port, ECHO_BYTES)

    def ours() -> Figures:
        with machine.phased():
            return call(machine.program("phase_echo"))

    def node() -> Figures:
        return call(installed("node"), PROGRAMS / "node_echo.js")

    metric = Metric("us_each", f"TCP echo of {ECHO_BYTES >> 20} MiB", "µs")
    return Contest(ours, {"Node": node}, machine.rounds).beside("Node", metric, 0.8)


def emitting(machine: Machine, manner: str, target: float | None, *options: str) -> Line:
    def ours() -> Figures:
        with machine.phased():
            return machine.run("phase_emit", LISTENERS, 1, *options)

    def redis() -> Figures:
        with machine.redis():
            return machine.run("redis_publish", LISTENERS, 1)

    metric = Metric("millions_per_s", f"Emit to {LISTENERS}, {manner}", "M/s", more_is_better=True)
    return Contest(ours, {"Redis": redis}, machine.rounds).beside("Redis", metric, target)


def measure(machine: Machine) -> Iterator[Line]:
    yield reading(machine)
    yield echoing(machine)
    yield emitting(machine, "singly", 0.8)
    yield emitting(machine, "unordered", None, "unordered")
