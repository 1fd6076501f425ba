"""Whole files from the page cache."""

import os
from collections.abc import Iterator
from pathlib import Path

from machine import Machine, installed
from table import Contest, Figures, Line, Metric

PAYLOAD = b"0123456789abcdefghijklmnopqrstuv"
NODE_READS = Path(__file__).resolve().parents[1] / "programs" / "node_reads.js"


def compare(machine: Machine, work: str, size: int, at_once: int,
            target: float | None = None) -> Line:
    path = machine.scratch / "file"
    path.write_bytes(os.urandom(size - len(PAYLOAD)) + PAYLOAD)

    def ours() -> Figures:
        with machine.phased():
            return machine.run("phase_reads", path, size, at_once)

    def node() -> Figures:
        return machine.output(installed("node"), NODE_READS, path, size, at_once)

    return Contest(ours, {"Node": node}).beside("Node", Metric("us_each", work, "µs"), target)


def measure(machine: Machine) -> Iterator[Line]:
    yield compare(machine, "Read 4 KiB, one at a time", 4 << 10, 1)
    yield compare(machine, "Read 4 KiB, 128 at a time", 4 << 10, 128)
    yield compare(machine, "Read 16 MiB", 16 << 20, 1, target=1)
