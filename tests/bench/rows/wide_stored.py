"""Commands over many stored jobs: how long each takes, and how long it holds up a timer."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from machine import Failed, Machine
from table import Contest, Figures, Line, Metric

JOBS = 50_000
NAMED = 10_000
STEPS = 20_000
MESSAGES = 100_000

# The work, its script, and how many jobs and messages are live afterwards.
SCRIPTS = (
    (f"Add {JOBS:,} after one job", f"seq {JOBS} | phasectl add --after 1 --each - true", JOBS + 1),
    ("Cancel them", "phasectl cancel --all", 0),
    (f"Wait for {NAMED:,} of them", f"phasectl wait $(seq {NAMED}); test $? = 1", 0),
    ("Retry them", "phasectl retry --state cancelled", JOBS + 1),
    ("Skip them", "phasectl cancel 1; phasectl wait --queue default; test $? = 1", 0),
    ("Remove them", "phasectl remove --ended", 0),
    (f"Put {MESSAGES:,} messages", f"seq {MESSAGES} | phasectl put mail --each -", MESSAGES),
    ("Cancel those", "phasectl cancel --queue mail", 0),
    (f"Store and end a plan of {STEPS:,}", "phasectl wait $(phasectl submit --detach plan)", 0),
)


def run_beside_timer(machine: Machine, script: str) -> tuple[float, int]:
    """Its seconds, and the widest gap between two beats of a 1 ms interval meanwhile."""
    start = time.monotonic()
    beats = machine.text("sh", "-c", f"""
        PATH=$0:$PATH
        : >beats
        phasectl wait --every 1ms --follow >beats &
        trap 'kill $!' EXIT
        until test -s beats; do sleep 0.001; done
        ({script}) >/dev/null 2>&1 && sleep 0.005 && cat beats""", machine.build).split("\n")[:-1]
    return time.monotonic() - start, max(b - a for a, b in pairwise(map(int, beats)))


def run_scripts(machine: Machine) -> Figures:
    figures = {}
    plan = {"jobs": [{"timer": {"after": "1ms"}}] * STEPS}
    with machine.fresh() as fresh, fresh.phased():
        (fresh.scratch / "plan").write_text(json.dumps(plan))
        fresh.phasectl("queue", "default", "--pause")
        fresh.text(fresh.build / "phasectl", "add", "true")
        for work, script, expected in SCRIPTS:
            figures[work], figures[f"{work}: stall"] = run_beside_timer(fresh, script)
            stored = fresh.phasectl("status")["stored"]
            live = sum(int(stored.get(state, 0)) for state in ("waiting", "queued", "running"))
            if live != expected:
                raise Failed(f"{live} are live after `{script}`, not {expected}")
    return figures


def measure(machine: Machine) -> Iterator[Line]:
    contest = Contest(lambda: run_scripts(replace(machine, pinned=False)), {})
    for work, _, _ in SCRIPTS:
        yield contest.alone(Metric(work, work, "s"))
        yield contest.alone(Metric(f"{work}: stall", "A timer's longest gap meanwhile", "ms"))
