"""What a server costs while it waits for a far-off job."""

import socket
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from machine import Failed, Machine
from table import Contest, Figures, Line, Metric

SETTLE_S = 1
WATCH_S = 4
YEAR_S = 365 * 24 * 3600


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

    def beanstalkd() -> Figures:
        with machine.fresh() as fresh, fresh.beanstalkd() as server:
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(fresh.scratch / "beanstalkd.socket"))
                client.sendall(b"put 0 %d 60 4\r\ntrue\r\n" % YEAR_S)
                if not client.recv(64).startswith(b"INSERTED"):
                    raise Failed("beanstalkd refused the job")
            return at_rest(server)

    contest = Contest(ours, {"beanstalkd": beanstalkd}, rounds=2)
    for metric, bound in ((Metric("wakeups", f"Wake-ups in {WATCH_S} s at rest", ""), 1),
                          (Metric("memory", "Private memory at rest", "MB"), 4)):
        yield contest.beside("beanstalkd", metric)
        yield contest.below(metric, bound)
