"""Rewrites a page's table and chart from the saved output of run.py.

Where several files have the same row, the last one counts.
"""

import argparse
import re
from pathlib import Path

import chart
import table
from table import Line

BEGIN, END = "<!-- results -->\n", "<!-- end of results -->\n"


def read_rows(output: str) -> dict[str, list[Line]]:
    rows: dict[str, list[Line]] = {}
    for text in output.splitlines():
        cells = [cell.strip() for cell in text.split("|")[1:-1]]
        if len(cells) == len(table.HEADINGS) and cells[0].strip("-") not in ("", "Row"):
            rows.setdefault(cells[0], []).append(Line(*cells[1:]))
    return rows


def order(row: str) -> tuple[str, bool, int, str]:
    """Numbers, then words, then the same for a slow disk."""
    name, _, delay = row.partition(" ")
    return delay, not name.isdigit(), int(name) if name.isdigit() else 0, name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("outputs", nargs="+", type=argparse.FileType(encoding="utf-8-sig"))
    options = parser.parse_args()

    rows: dict[str, list[Line]] = {}
    machines: set[str] = set()
    for file in options.outputs:
        output = file.read()
        if not (found := read_rows(output)):
            parser.error(f"{file.name} has no table from `make bench`")
        rows |= found
        machines.update(re.findall(r"^Machine: .*", output, re.MULTILINE))
    if len(machines) != 1:
        parser.error(f"the outputs must name one machine and placement, not {sorted(machines)}")

    before, _, rest = options.page.read_text().partition(BEGIN)
    _, marked, after = rest.partition(END)
    if not marked:
        parser.error(f"{options.page} lacks {BEGIN.strip()} and {END.strip()}")
    lines = [(row, line) for row in sorted(rows, key=order) for line in rows[row]]
    picture = options.page.with_suffix(".svg")
    picture.write_text(chart.draw(lines))
    results = [machines.pop(), "", f"![The numbered rows beside their targets]({picture.name})", "",
               table.heading(), *(line.markdown(row) for row, line in lines), "\n"]
    options.page.write_text(before + BEGIN + "\n" + "\n".join(results) + END + after)


if __name__ == "__main__":
    main()
