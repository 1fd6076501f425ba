"""The daemon's memory with very many stored jobs, and while it changes them all.

Jobs that wait are measured by the resident set. A change is measured by the peak of the resident
set, less what the daemon held before. `phasectl status` confirms each count.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from machine import Failed, Machine, resident_bytes
from scale import script
from table import Contest, Figures, Line, Metric

ONE_CORE = True
COMMANDS = 200_000
MESSAGES = 100_000
MESSAGE_BYTES = 10_000
MESSAGES_AT_ONCE = 1_000
CHANGED = 1_000_000
MB = 1e6

ADD = script("phasectl queue default --pause; seq $N | phasectl add --each - true")
PUT = script(f"for i in $(seq $((N / {MESSAGES_AT_ONCE}))); do "
             "phasectl put mail --each messages; done")
CANCEL = script("phasectl cancel --all 2>&-")
REMOVE = script("phasectl remove --ended 2>&-")


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def expect(machine: Machine, state: str, count: int) -> None:
    found = machine.phasectl("status")["stored"][state]
    if found != count:
        raise Failed(f"{found} jobs are {state}, not {count}")


def commands(machine: Machine) -> Figures:
    with machine.fresh() as fresh, fresh.phased() as daemon:
        ADD(fresh, COMMANDS)
        expect(fresh, "queued", COMMANDS)
        return {"held": resident_bytes(daemon) / MB}


def messages(machine: Machine) -> Figures:
    with machine.fresh() as fresh, fresh.phased() as daemon:
        (fresh.scratch / "messages").write_text(("x" * MESSAGE_BYTES + "\n") * MESSAGES_AT_ONCE)
        PUT(fresh, MESSAGES)
        expect(fresh, "queued", MESSAGES)
        return {"held": resident_bytes(daemon) / MB}


def changes(machine: Machine) -> Figures:
    """Each change meets a new daemon, which has no freed memory to use again."""
    peaks = []
    with machine.fresh() as fresh:
        with fresh.phased():
            ADD(fresh, CHANGED)
        for change, before, cancelled in ((CANCEL, "queued", CHANGED), (REMOVE, "cancelled", 0)):
            with fresh.phased() as daemon:
                expect(fresh, before, CHANGED)
                Path(f"/proc/{daemon}/clear_refs").write_text("5")  # resets the peak
                at_rest = resident_bytes(daemon)
                change(fresh, CHANGED)
                expect(fresh, "cancelled", cancelled)
                peaks.append(peak_bytes(daemon) - at_rest)
    return {"peak": max(peaks) / MB}


def measure(machine: Machine) -> Iterator[Line]:
    for ours, work, bound in (
            (commands, f"{COMMANDS:,} queued commands", 80),
            (messages, f"{MESSAGES * MESSAGE_BYTES / 1e9:g} GB of queued messages", 100)):
        contest = Contest(lambda: ours(machine), {}, rounds=1)
        yield contest.below(Metric("held", work, "MB"), bound)

    contest = Contest(lambda: changes(machine), {}, rounds=1)
    yield contest.below(Metric("peak", f"Cancel or remove {CHANGED:,}, above rest", "MB"), 100)
