"""Draws each ratio that has a target as a bar on a logarithmic scale, in SVG."""

from html import escape
from math import log2

from table import Line

WIDTH, LEFT, TOP, STEP = 780, 380, 48, 17
LOWEST, HIGHEST, OCTAVE = -4, 5, 34  # the scale's ends as powers of two; pixels for each
COLOURS = {"met": "#2b7bba", "missed": "#d1242f"}


def position(ratio: float) -> int:
    return round(LEFT + OCTAVE * (min(log2(max(ratio, 2**LOWEST)), HIGHEST) - LOWEST))


def text(x: int, y: int, words: str, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def box(x: int, y: int, width: int, height: int, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>'


def bar(y: int, row: str, line: Line) -> list[str]:
    colour = COLOURS[line.result]
    label = text(LEFT - 8, y + 10, f"{row}: {line.work}" + (line.peer and f" / {line.peer}"), "end")
    if not line.ratio:
        return [label, text(LEFT, y + 10, f"{line.ours}, not {line.target}: missed", colour=colour)]
    end, target = position(float(line.ratio)), position(float(line.target.split()[-1]))
    start = position(1)
    figure = line.ratio + (" missed" if line.result == "missed" else "")
    return [label, box(min(start, end), y, abs(end - start), 11, colour),
            box(target - 1, y - 2, 2, 15, "#000"),
            text(max(start, end, target) + 6, y + 10, figure, colour=colour)]


def draw(lines: list[tuple[str, Line]]) -> str:
    """The numbered rows. A bound on our own figure has no ratio, and is shown only if missed."""
    shown = [(row, line) for row, line in lines if row[0].isdigit()
             and (line.result == "missed" or (line.result == "met" and line.ratio))]
    height = TOP + STEP * len(shown) + 6
    parts = [box(0, 0, WIDTH, height, "#fff"),
             text(WIDTH // 2, 16, "How many times better phased is. The black mark is the target.",
                  "middle")]
    for power in range(LOWEST, HIGHEST + 1):
        x = position(2**power)
        parts += [box(x, TOP - 6, 1, height - TOP, "#ddd" if power else "#888"),
                  text(x, TOP - 10, f"1/{2**-power}" if power < 0 else f"{2**power}", "middle")]
    for index, (row, line) in enumerate(shown):
        parts += bar(TOP + STEP * index, row, line)
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
                      ' font-family="sans-serif" font-size="11">', *parts, "</svg>\n"])
