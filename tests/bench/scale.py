"""Very large work: how its time grows, and how long it keeps the loop from other clients.

Each work is done at a tenth of its size and then in full, and checks its own result. A stall is the
most processor time that the loop uses between two beats of another client's 1 ms interval, so a
loop that is merely busy gives about 1 ms, and other load on the machine hardly changes it.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from machine import PATIENCE, Machine, await_start
from table import Line, number

GROWTH = 4  # of the time for each job, at ten times the size; a quadratic cost gives 10
STALL_MS, STALL_JOBS = 20, 10_000  # what a callback may cost others; a larger one in proportion

Action = Callable[[Machine, int], object]


@dataclass(frozen=True)
class Work:
    name: str  # with {} for its size
    size: int
    run: Action  # raises Failed unless it was all done
    prepare: Action = lambda machine, size: None
    on_loop: bool = False  # its size counts jobs that the loop may start or end in one callback


def script(text: str) -> Action:
    """A shell's commands, with the size as $N. Each must succeed."""
    return lambda machine, size: machine.text(
        "sh", "-ec", f"PATH=$0:$0/bench:$PATH N=$1; {text}", machine.build, size)


def finish(work: Work, machine: Machine, size: int, probe_jobs: int) -> float:
    """Its seconds, until the daemon has let go of its attached jobs."""
    start = time.monotonic()
    work.run(machine, size)
    while (status := machine.phasectl("status"))["jobs"] > probe_jobs + status["stored"]["waiting"]:
        pass
    return time.monotonic() - start


def cost(work: Work, machine: Machine, server: int, size: int) -> tuple[float, float]:
    """Its seconds, and the longest stall in milliseconds."""
    with machine.client(machine.program("phase_stall"), server) as probe:
        await_start(probe)
        return finish(work, machine, size, 2), float(probe.communicate(timeout=PATIENCE)[0])


def take_pass(machine: Machine, works: Sequence[Work], share: int = 1) -> list[tuple[float, float]]:
    """The works share a daemon, so each finds what those before it have stored."""
    with machine.fresh() as fresh, fresh.phased() as server:
        costs = []
        for work in works:
            work.prepare(fresh, work.size // share)
            costs.append(cost(work, fresh, server, work.size // share))
        return costs


def measure_in_order(machine: Machine, works: Sequence[Work]) -> Iterator[Line]:
    passes = [take_pass(machine, works, share) for share in (10, 1)]
    for work, (tenth, _), (whole, stall) in zip(works, *passes):
        ratio = 10 * tenth / whole
        yield Line(work.name.format(f"{work.size:,}"), f"{number(1000 * whole)} ms",
                   "A tenth, ten times", f"{number(10_000 * tenth)} ms", f"{ratio:.2f}",
                   f"≥ {1 / GROWTH:g}", "met" if ratio >= 1 / GROWTH else "missed")
        bound = STALL_MS * (max(1, work.size / STALL_JOBS) if work.on_loop else 1)
        yield Line("Longest stall meanwhile", f"{number(stall)} ms", target=f"< {bound:g}",
                   result="met" if stall < bound else "missed")
