"""Draws each ratio as a bar on a logarithmic scale, in SVG."""

from html import escape
from math import log2

from table import Line

WIDTH, LEFT, TOP, STEP = 780, 370, 64, 21
LOWEST, HIGHEST, OCTAVE = -4, 5, 34  # the scale's ends as powers of two; pixels for each
THICKNESS = 8
COLOURS, MISSED_COLOURS = ("#2b7bba", "#8fbfe3"), ("#d1242f", "#f0999f")  # on one core, on two


def position(ratio: float) -> int:
    return round(LEFT + OCTAVE * (min(log2(max(ratio, 2**LOWEST)), HIGHEST) - LOWEST))


def text(x: int, y: int, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="#222">{escape(words)}</text>'


def box(x: int, y: int, width: int, height: int, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{colour}"/>'


def bar(y: int, line: Line, shade: int) -> list[str]:
    colour = (MISSED_COLOURS if line.result == "missed" else COLOURS)[shade]
    start, end = position(1), position(float(line.ratio))
    parts = [box(min(start, end), y, max(1, abs(end - start)), THICKNESS, colour)]
    if line.target.startswith("≥"):
        parts.append(box(position(float(line.target[1:])) - 1, y, 2, THICKNESS, "#000"))
    return parts


def draw(lines: list[tuple[int, Line, Line | None]]) -> str:
    """A bound on our own figure has no ratio, and is left out."""
    shown = [(row, one, two) for row, one, two in lines if one.ratio]
    height = TOP + STEP * len(shown) + 6
    parts = [box(0, 0, WIDTH, height, "#fff"),
             text(WIDTH // 2, 16, "How many times better phased is, on one core (dark) and on two"
                  " (light).", "middle"),
             text(WIDTH // 2, 32, "The black mark is the target; a red bar misses it.", "middle")]
    for power in range(LOWEST, HIGHEST + 1):
        x = position(2**power)
        parts += [box(x, TOP - 6, 1, height - TOP, "#ddd" if power else "#888"),
                  text(x, TOP - 10, f"1/{2**-power}" if power < 0 else f"{2**power}", "middle")]
    for index, (row, one, two) in enumerate(shown):
        y = TOP + STEP * index
        parts += [text(LEFT - 8, y + 12, f"{row}: {one.work} / {one.peer}", "end"), *bar(y, one, 0)]
        if two and two.ratio:
            parts += bar(y + THICKNESS, two, 1)
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
                      ' font-family="sans-serif" font-size="11">', *parts, "</svg>\n"])
