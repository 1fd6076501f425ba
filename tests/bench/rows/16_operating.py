"""Looking at and keeping up a large store: `apply`, `list --failed --since` and `top`.

`apply` meets a file of schedules again, and must print no change. `list` must print the same
failures among many ended jobs as among a hundredth of them. Each time is the mean of whole calls.

`top` runs in tmux at 200×50, and one of the jobs runs and prints a line each second. Its figures
are the processor time of `top` and the daemon together, until the running job shows and from then.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from machine import PATIENCE, Failed, Machine, NotInstalled, installed, processor_seconds
from table import Contest, Figures, Line, Metric

CALLS = 50
SHOWN = 100_000
WATCHED_SECONDS = 5
APPLIED = 1_000
ENDED = 1_000_000
FAILED = 100


def phasectl(machine: Machine, *arguments: object) -> str:
    return machine.text(machine.build / "phasectl", *arguments)


def timed(machine: Machine, lines: int, *arguments: object) -> Figures:
    """A shell makes the calls, since Python takes longer to start one than `add` takes."""
    loop = f'for call in {"x " * CALLS}; do "$@" || exit; done'
    start = time.monotonic()
    printed = machine.text("sh", "-c", loop, "-", machine.build / "phasectl", *arguments)
    took = time.monotonic() - start
    if len(printed.splitlines()) != lines * CALLS:
        raise Failed(f"{arguments[0]} did not print {lines} lines each time")
    return {"ms": 1000 * took / CALLS}


def queue_commands(machine: Machine, count: int) -> None:
    phasectl(machine, "queue", "held", "--pause")
    phasectl(machine, "add", "--queue", "held", "--each", machine.numbers(count), "/bin/true")


def watching(machine: Machine) -> Iterator[Line]:
    work = f"top's processor use, {SHOWN:,} jobs"

    def tmux(*arguments: object) -> str:
        return machine.text(installed("tmux"), "-S", machine.scratch / "tmux", "-f", "/dev/null",
                            *arguments)

    def await_screen() -> None:
        deadline = time.monotonic() + PATIENCE
        while "while date" not in tmux("capture-pane", "-p"):
            if time.monotonic() > deadline:
                raise Failed("top does not show the running job")
            time.sleep(0.05)

    def ours() -> Figures:
        idle = processor_seconds(daemon)
        pid = int(tmux("new-session", "-d", "-x", 200, "-y", 50, "-P", "-F", "#{pane_pid}",
                       machine.build / "phasectl", "top"))
        try:
            await_screen()
            before = processor_seconds(pid) + processor_seconds(daemon)
            time.sleep(WATCHED_SECONDS)
            if not Path(f"/proc/{pid}").exists():
                raise Failed("top has ended")
            used = processor_seconds(pid) + processor_seconds(daemon) - before
        finally:
            tmux("kill-session")
        return {"use": 100 * used / WATCHED_SECONDS, "start": 1000 * (before - idle)}

    with machine.phased() as daemon:
        queue_commands(machine, SHOWN - 1)
        phasectl(machine, "add", "--", "sh", "-c", "while date; do sleep 1; done")
        try:
            contest = Contest(ours, {}, min(machine.rounds, 3))
            yield contest.below(Metric("use", work, "%"), 2)
            yield contest.alone(Metric("start", "Until it shows them", "ms"))
        except NotInstalled:
            yield Line(work, "needs tmux", result="skipped")
        finally:
            phasectl(machine, "cancel", SHOWN)


def applying(machine: Machine) -> Iterator[Line]:
    jobs = machine.scratch / "jobs.yaml"
    jobs.write_text("jobs:\n" + "".join(
        f"  job{n}: {{cron: '0 0 29 2 *', run: [echo, '{n}']}}\n" for n in range(APPLIED)))

    with machine.phased():
        phasectl(machine, "queue", "default", "--pause")
        added = machine.text("sh", "-c", '"$0" apply "$1" 2>&-', machine.build / "phasectl", jobs)
        if added.count("add job") != APPLIED:
            raise Failed("apply did not add every job")
        contest = Contest(lambda: timed(machine, 0, "apply", jobs),
                          {"One add": lambda: timed(machine, 1, "add", "/bin/true")},
                          machine.rounds)
    yield contest.beside("One add", Metric("ms", f"Apply {APPLIED:,} unchanged jobs", "ms"), 0.01)


def store_history(machine: Machine, count: int) -> None:
    """That many ended jobs, with the failures in their middle."""
    for part in ("before", "after"):
        queue_commands(machine, (count - FAILED) // 2)
        machine.text("sh", "-c", '"$0" cancel --all 2>&-', machine.build / "phasectl")
        if part == "before":
            phasectl(machine, "add", "--each", machine.numbers(FAILED), "/bin/false")
            machine.text("sh", "-c", '! "$0" wait --queue default 2>&-', machine.build / "phasectl")


def listing(machine: Machine) -> Iterator[Line]:
    def failures(store: Machine) -> Figures:
        return timed(store, FAILED, "list", "--failed", "--since", "1h", "--json")

    peer = f"Among {ENDED // 100:,}"
    with machine.fresh() as large, large.phased(), machine.fresh() as small, small.phased():
        store_history(large, ENDED)
        store_history(small, ENDED // 100)
        contest = Contest(lambda: failures(large), {peer: lambda: failures(small)}, machine.rounds)
    yield contest.beside(peer, Metric("ms", f"List {FAILED} failed among {ENDED:,}", "ms"), 0.5)


def measure(machine: Machine) -> Iterator[Line]:
    for part in (applying, listing, watching):
        with machine.fresh() as fresh:
            yield from part(fresh)
