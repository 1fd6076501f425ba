"""What the measurements of the Python queues share. Rates are in thousands a second."""

import time
from collections.abc import Callable
from pathlib import Path

PAYLOAD = "0123456789abcdefghijklmnopqrstuv"
BATCH = 1000

Arguments = tuple[int, int, str]


def handle(left: int, count: int, payload: str) -> int:
    """Every task's body. The first and the last note the time, so a worker's start is left out."""
    assert payload == PAYLOAD
    if left in (count, 1):
        Path("first" if left == count else "last").write_text(str(time.monotonic()))
    return left


def work_rate(count: int) -> float:
    first, last = (float(Path(name).read_text()) for name in ("first", "last"))
    return (count - 1) / (last - first) / 1000


def add_singly(add: Callable[..., object], count: int) -> float:
    start = time.monotonic()
    for left in range(count, 0, -1):
        add(left, count, PAYLOAD)
    return count / (time.monotonic() - start) / 1000


def add_in_bulk(add: Callable[[list[Arguments]], object], count: int) -> float:
    start = time.monotonic()
    for left in range(count, 0, -BATCH):
        add([(left - index, count, PAYLOAD) for index in range(BATCH)])
    return count / (time.monotonic() - start) / 1000
