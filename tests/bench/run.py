"""Measures phased beside its peers, and prints a Markdown table.

A row is a file rows/NAME_topic.py whose measure(machine) yields lines, and whose docstring gives
its method. It runs on one core and then on two, unless it sets ONE_CORE because the placement
makes no difference to it. Rows with a number are published; the others run only when named. The
exit status is 1 if a target was missed, and 2 if a measurement failed.
"""

import argparse
import importlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import table
from machine import Failed, Machine

STORING_ROWS = ("6", "7", "8", "9")


def find_rows() -> dict[str, str]:
    """Each row's module by the row's name: numbers first, in order, then words."""
    modules = sorted(path.stem for path in Path(__file__).with_name("rows").glob("*.py"))
    return {module.split("_")[0].lstrip("0"): f"rows.{module}" for module in modules}


def placement(text: str) -> tuple[int, int]:
    client, server = map(int, text.split(","))
    if not {client, server} <= os.sched_getaffinity(0):
        raise argparse.ArgumentTypeError(f"the processors are {sorted(os.sched_getaffinity(0))}")
    return client, server


def milliseconds(text: str) -> int:
    if not (match := re.fullmatch(r"([1-9]\d*) ?ms", text, re.IGNORECASE)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of milliseconds, such as 10ms")
    return int(match[1])


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    disk = subprocess.check_output(["df", "--output=fstype", tempfile.gettempdir()], text=True)
    return (f"{len(os.sched_getaffinity(0))} × {model[1] if model else os.uname().machine}, "
            f"{memory:.0f} GiB, Linux {os.uname().release.split('-')[0]}, {disk.split()[-1]}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--cpus", type=placement, metavar="CLIENT,SERVER")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    parser.add_argument("--sync", type=milliseconds, default=0, help="slow every sync by this")
    parser.add_argument("--allow-misses", action="store_true", help="exit with 0 despite a miss")
    parser.add_argument("rows", nargs="*", metavar="ROW")
    options = parser.parse_intermixed_args()
    rows = STORING_ROWS if options.sync else find_rows()
    for row in options.rows:
        if row not in rows:
            parser.error(f"there is no row {row}; the rows are {', '.join(rows)}")
    options.rows = options.rows or [row for row in rows if row.isdigit()]
    return options


def measure_row(row: str, options: argparse.Namespace) -> Iterator[tuple[int, table.Line]]:
    """Each line, with the number of cores that it was measured on."""
    module = importlib.import_module(find_rows()[row])
    cpus = sorted(os.sched_getaffinity(0), reverse=True)[:2]
    placements = [options.cpus] if options.cpus else [(client, cpus[0]) for client in cpus]
    if getattr(module, "ONE_CORE", False):
        del placements[1:]
    for client_cpu, server_cpu in placements:
        with tempfile.TemporaryDirectory(prefix="phased-bench-") as scratch:
            machine = Machine(options.build.resolve(), Path(scratch), client_cpu, server_cpu,
                              options.rounds, sync_ms=options.sync)
            for line in module.measure(machine):
                yield machine.cores, line


def main() -> int:
    options = parse_arguments()
    print(f"Machine: {describe_machine()}.")
    print("Medians ± half the range. A ratio above 1 favours phased.\n")
    print(table.heading(), flush=True)
    missed = failed = False
    for row in options.rows:
        label = f"{row} +{options.sync}ms" if options.sync else row
        try:
            for cores, line in measure_row(row, options):
                print(line.markdown(label, cores), flush=True)
                missed |= line.result == "missed"
        except Failed as failure:
            print(f"row {row}: {failure}", file=sys.stderr)
            failed = True
    return 2 if failed else int(missed and not options.allow_misses)


if __name__ == "__main__":
    sys.exit(main())
