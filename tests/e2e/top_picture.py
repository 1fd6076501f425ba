"""Gives a scratch daemon some work, and draws tmux's capture of `phasectl top` as an SVG."""

import html
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tmux import Terminal

COLUMNS, LINES = 112, 42
WIDTH, HEIGHT, MARGIN = 8.4, 18, 14
PAPER, INK, FAINT = "#14171c", "#d5dae2", "#7d8694"
COLOURS = dict(enumerate(["#f47067", "#6bc46d", "#daaa3f", "#6cb6ff", "#dcbdfb", "#56d4dd"], 31))

SCRIPTS = {
    "train": """exec python3 -uc '
import time
weights = b"w" * (180 << 20)
for epoch in range(1, 99):
    for step in range(1, 41):
        sum(range(300000))
        time.sleep(0.04)
        print(f"\\repoch {epoch} |" + ("━" * step).ljust(40) + f"| {step}/40", end="")
    print(f"  loss {1 / (epoch + 1):.3f}")'""",
    "resize": 'sleep 0.5; test "$1" != photo-7.jpg',
    "check-site": "echo >>checks; test $(($(wc -l <checks) % 5)) != 4",
    "backup": "true",
    "report": "true",
    "serve": "exec sleep 600",
}


def add_work(phasectl):
    for name, script in SCRIPTS.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
        Path(name).chmod(0o755)
    Path("photos").write_text("".join(f"photo-{i}.jpg\n" for i in range(1, 121)))
    phasectl("queue gpu --assign CUDA_VISIBLE_DEVICES=0,1")
    phasectl("queue photos --limit 3")
    for rate in ["0.01", "0.03", "0.1"]:
        phasectl(f"add --queue gpu --name train-{rate} -- ./train --rate {rate}")
    phasectl("add --name web --restart always -- ./serve")
    phasectl("add --name report --after train-0.1 -- ./report")
    phasectl("add --name backup --cron @daily -- ./backup")
    phasectl("add --name site --every 1s -- ./check-site")
    phasectl("add --queue photos --each photos -- ./resize {}")


def cells(capture):
    """Each character with its place, and the codes that are in force for it."""
    codes = set()
    for y, line in enumerate(capture.splitlines()):
        x = 0
        for change, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if character:
                yield x, y, character, codes
                x += 1
                continue
            for code in map(int, (change or "0").split(";")):
                if code == 0:
                    codes = set()
                elif 30 <= code < 40:
                    codes = codes - COLOURS.keys() | {code}
                elif code < 30:
                    codes = codes | {code}


def svg(capture):
    runs, bars = {}, {}
    for x, y, character, codes in cells(capture):
        colour = next((COLOURS[code] for code in codes & COLOURS.keys()), INK)
        if 7 in codes:
            bars.setdefault(y, []).append(x)
            colour = PAPER
        elif 2 in codes:
            colour = FAINT
        if character != " ":
            runs.setdefault((y, colour, 1 in codes), []).append((x, character))
    size = f'width="{COLUMNS * WIDTH + 2 * MARGIN:.0f}" height="{LINES * HEIGHT + 2 * MARGIN}"'
    yield (f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-size="14" '
           'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">')
    yield f'<rect {size} rx="8" fill="{PAPER}"/>'
    for y, places in bars.items():
        yield (f'<rect x="{MARGIN + places[0] * WIDTH:.1f}" y="{MARGIN + y * HEIGHT}" '
               f'width="{len(places) * WIDTH:.1f}" height="{HEIGHT}" fill="{INK}"/>')
    for (y, colour, bold), run in runs.items():
        weight = ' font-weight="bold"' if bold else ""
        spans = "".join(f'<tspan x="{MARGIN + x * WIDTH:.1f}">{html.escape(character)}</tspan>'
                        for x, character in run)
        yield f'<text y="{MARGIN + y * HEIGHT + 14}" fill="{colour}"{weight}>{spans}</text>'
    yield "</svg>\n"


def main():
    program, picture = f"{sys.argv[1]}/phasectl", Path(sys.argv[2]).resolve()

    def phasectl(arguments):
        subprocess.run([program, *arguments.split()], check=True, capture_output=True)

    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["PHASE_STATE_DIR"] = f"{scratch}/state"
        os.environ.pop("PHASE_SOCKET", None)
        os.environ.pop("NO_COLOR", None)
        add_work(phasectl)
        terminal = Terminal("tmux", f"{program} top", COLUMNS, LINES)
        try:
            terminal.wait(lambda screen: re.search(r"epoch 8 .* 2\d/40", screen), patience=90)
            picture.write_text("\n".join(svg(terminal.text("-eN"))), encoding="utf-8")
        finally:
            terminal.close()
            phasectl("cancel --state waiting,queued,running")
            phasectl("shutdown")


if __name__ == "__main__":
    main()
