"""A store with a million ended jobs."""

from collections.abc import Iterator

from machine import Machine
from scale import Work, measure_in_order, script
from table import Line

JOBS = 1_000_000
FILL = script("phasectl queue old --pause; seq $N | phasectl add --queue old --each - true; "
              "phasectl cancel --all 2>&-")

WORKS = (
    Work("List {} ended jobs", JOBS, script("test $(phasectl list --json | wc -l) = $N"), FILL),
    Work("Find no failed job among {}", JOBS,
         script('test -z "$(phasectl list --json --state failed)"')),
    Work("Run, show and log one among {}", JOBS, script(
        "id=$(phasectl add echo hi); phasectl wait --queue default; phasectl show $id; "
        "test $(phasectl log $id) = hi; phasectl queue")),
)


def measure(machine: Machine) -> Iterator[Line]:
    return measure_in_order(machine, WORKS, rounds=1)
