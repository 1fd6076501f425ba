"""What the daemon and its keeper cost at rest.

The daemon has run a command, and holds a schedule for 29 February. Wake-ups are the context
switches of every thread. It runs outside systemd, so there is no watchdog to wake it.
"""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from machine import Machine
from table import Contest, Figures, Line, Metric

ONE_CORE = True
SETTLE_S = 1
WATCH_S = 4


def total(files: Iterable[Path], *fields: str) -> int:
    lines = (line for file in files for line in file.read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(fields))


def switches(processes: list[Path]) -> int:
    threads = (thread for process in processes for thread in process.glob("task/*/status"))
    return total(threads, "voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:")


def at_rest(*pids: int) -> Figures:
    processes = [Path(f"/proc/{pid}") for pid in pids]
    time.sleep(SETTLE_S)
    before = switches(processes)
    time.sleep(WATCH_S)
    maps = (process / "smaps_rollup" for process in processes)
    return {
        "wakeups": switches(processes) - before,
        "memory": total(maps, "Private_Clean:", "Private_Dirty:") * 1024 / 1e6,
    }


def measure(machine: Machine) -> Iterator[Line]:
    def ours() -> Figures:
        phasectl = machine.build / "phasectl"
        with machine.fresh() as fresh, fresh.phased() as daemon:
            fresh.text(phasectl, "run", "--", "sh", "-c", "echo $PPID >keeper.pid")
            # Outside systemd, this prints a note about reboots.
            fresh.text("sh", "-c", '"$0" add --cron "0 0 29 2 *" -- true 2>/dev/null', phasectl)
            return at_rest(daemon, int((fresh.scratch / "keeper.pid").read_text()))

    contest = Contest(ours, {}, min(machine.rounds, 2))
    yield contest.below(Metric("wakeups", f"Wake-ups in {WATCH_S} s at rest", ""), 1)
    yield contest.below(Metric("memory", "Private memory at rest", "MB"), 2.5)
