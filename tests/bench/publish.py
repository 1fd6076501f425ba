"""Rewrites a page's table and chart from the saved output of run.py.

Only the numbered rows are published. Where several files have the same row on the same number of
cores, the last one counts.
"""

import argparse
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import chart
import table
from table import Line

BEGIN, END = "<!-- results -->\n", "<!-- end of results -->\n"
HEADINGS = ("Row", "Work", "phased", "Peer", "One core", "Two cores", "Target")

Runs = dict[tuple[int, int], list[Line]]  # by row and number of cores


def read_runs(output: str) -> Runs:
    runs: Runs = {}
    for text in output.splitlines():
        cells = [cell.strip() for cell in text.split("|")[1:-1]]
        if len(cells) == len(table.HEADINGS) and cells[0].isdigit():
            runs.setdefault((int(cells[0]), int(cells[1])), []).append(Line(*cells[2:]))
    return runs


def pair_up(runs: Runs) -> Iterator[tuple[int, Line, Line | None]]:
    """Each line on one core with its row, and the same line on two."""
    for row in sorted({row for row, _ in runs}):
        on_two = {(line.work, line.peer): line for line in runs.get((row, 2), [])}
        for line in runs[row, 1]:
            yield row, line, on_two.get((line.work, line.peer))


def figure(line: Line) -> str:
    return re.sub(r" ± \S+", "", line.ours)


def outcome(line: Line | None) -> str:
    if line is None:
        return ""
    if line.result == "skipped":
        return line.result
    text = line.ratio or figure(line)
    return f"**{text}**" if line.result == "missed" else text


def markdown(cells: Iterable[str]) -> str:
    return "|" + "|".join(cells) + "|"


def summarise(row: int, one: Line, two: Line | None) -> str:
    target = one.target
    if target and two and not two.target:
        target += " on one"
    return markdown([str(row), one.work, figure(one), one.peer, outcome(one), outcome(two), target])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("outputs", nargs="+", type=argparse.FileType(encoding="utf-8-sig"))
    options = parser.parse_args()

    runs: Runs = {}
    machines: set[str] = set()
    for file in options.outputs:
        output = file.read()
        if not (found := read_runs(output)):
            parser.error(f"{file.name} has no table from `make bench`")
        runs |= found
        machines.update(re.findall(r"^Machine: .*", output, re.MULTILINE))
    if len(machines) != 1:
        parser.error(f"the outputs must name one machine, not {sorted(machines)}")
    for row, _ in runs:
        if (row, 1) not in runs:
            parser.error(f"row {row} was not measured on one core")

    before, _, rest = options.page.read_text().partition(BEGIN)
    _, marked, after = rest.partition(END)
    if not marked:
        parser.error(f"{options.page} lacks {BEGIN.strip()} and {END.strip()}")
    lines = list(pair_up(runs))
    picture = options.page.with_suffix(".svg")
    picture.write_text(chart.draw(lines))
    results = [machines.pop(), "", markdown(HEADINGS), markdown("---" for _ in HEADINGS),
               *(summarise(*line) for line in lines), "",
               f"![The ratios beside their targets]({picture.name})", "\n"]
    options.page.write_text(before + BEGIN + "\n" + "\n".join(results) + END + after)


if __name__ == "__main__":
    main()
