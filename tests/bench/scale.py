"""Very large work: how its time grows, and what it does to another client's timers."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median, quantiles

from machine import PATIENCE, Machine, await_start
from table import LATENESS_LIMIT, LATENESS_MARGIN_US, Line, number

GROWTH = 4  # of the time for each job, at ten times the size; a quadratic cost gives 10
DELAY_NS = 1_000_000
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


def p99_us(waits_ns: list[int]) -> float:
    """A long wait also stands for the timers that would have been set meanwhile."""
    late_ns = [late for wait in waits_ns for late in range(wait - DELAY_NS, -1, -DELAY_NS)]
    return quantiles(late_ns, n=100, method="inclusive")[98] / 1000


def lateness(work: Work, machine: Machine, server: int, size: int) -> tuple[float, float]:
    """The p99 in microseconds of our timers, and of the limit's at the same time."""
    with (machine.client(machine.program("phase_waits"), 0, DELAY_NS) as ours,
          machine.client(machine.program("kernel_waits"), 0, DELAY_NS) as limit):
        await_start(ours)
        await_start(limit)
        finish(work, machine, size, 1)
        waits_ns = [json.loads(probe.communicate(timeout=PATIENCE)[0]) for probe in (ours, limit)]
    return p99_us(waits_ns[0]), p99_us(waits_ns[1])


def take_pass(machine: Machine, works: Sequence[Work], share: int,
              gauge: Callable[[Work, Machine, int, int], tuple[float, float]]
              ) -> list[tuple[float, float]]:
    with machine.fresh() as fresh, fresh.phased() as server:
        figures = []
        for work in works:
            work.prepare(fresh, work.size // share)
            figures.append(gauge(work, fresh, server, work.size // share))
        return figures


def verdict(ratio: float, target: float) -> tuple[str, str, str]:
    return f"{ratio:.2f}", f"≥ {target:.2f}", "met" if ratio >= target else "missed"


def measure_in_order(machine: Machine, works: Sequence[Work], rounds: int = 3) -> Iterator[Line]:
    """The works share a daemon, so each finds what those before it have stored."""
    costs = [take_pass(machine, works, share, cost) for share in (10, 1)]
    if all(work.on_loop for work in works):
        rounds = 0
    waits = [take_pass(replace(machine, pinned=False), works, 1, lateness) for _ in range(rounds)]
    for work, (tenth, _), (whole, stall), *p99s in zip(works, *costs, *waits):
        yield Line(work.name.format(f"{work.size:,}"),
                   f"{number(1000 * whole)} ms, stall {number(stall)} ms", "A tenth, ten times",
                   f"{number(10_000 * tenth)} ms", *verdict(10 * tenth / whole, 1 / GROWTH))
        if work.on_loop:
            bound = STALL_MS * max(1, work.size / STALL_JOBS)
            yield Line("Longest stall meanwhile", f"{number(stall)} ms", target=f"< {bound:g}",
                       result="met" if stall < bound else "missed")
            continue
        ours, limit = map(median, zip(*p99s))
        yield Line("Lateness meanwhile, p99", f"{number(ours)} µs", LATENESS_LIMIT,
                   f"{number(limit)} µs",
                   *verdict(limit / ours, limit / (limit + LATENESS_MARGIN_US)))
