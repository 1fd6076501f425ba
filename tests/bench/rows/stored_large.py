"""Commands over very many stored jobs."""

import json
from collections.abc import Callable, Iterator

from machine import Machine
from scale import Work, measure_in_order, script
from table import Line

ONE_CORE = True
JOBS = 100_000
PAUSE = script("phasectl queue default --pause; phasectl add true")


def count(state: str, expected: str) -> str:
    """A command that fails unless that many stored jobs are in the state."""
    pattern = f'"stored":{{[^}}]*"{state}":'
    return f"phasectl status --json | grep -q '{pattern}'$(({expected}))'[,}}]'"


def plan_of(step: object) -> Callable[[Machine, int], object]:
    return lambda machine, size: (machine.scratch / "plan").write_text(
        json.dumps({"jobs": [step] * size}))


WORKS = (
    Work("Add {} after one job", JOBS,
         script("seq $N | phasectl add --after 1 --each - true; " + count("waiting", "N")), PAUSE),
    Work("Cancel {}", JOBS, script("phasectl cancel --all 2>&-; " + count("cancelled", "N + 1"))),
    Work("Wait for {} by id", 10_000, script("phasectl wait $(seq $N) 2>&- || test $? = 1")),
    Work("Retry {}", JOBS,
         script("phasectl retry --state cancelled 2>&-; " + count("waiting", "N"))),
    Work("Skip {}", JOBS, script("phasectl cancel 1; phasectl wait --queue default 2>&- || "
                                 + count("skipped", "N"))),
    Work("Remove {}", JOBS,
         script('phasectl remove --ended 2>&-; test -z "$(phasectl list --json)"')),
    Work("Add {} through libphase", JOBS, script("phase_large commands $N")),
    Work("Put {} messages", JOBS, script("seq $N | phasectl put mail --each -; "
                                         + count("queued", "2 * N"))),
    Work("Cancel {} messages", JOBS, script("phasectl cancel --queue mail 2>&-; "
                                            + count("queued", "N"))),
    Work("Store and run a plan of {}", JOBS,
         script("phasectl wait $(phasectl submit --detach plan)"),
         plan_of({"timer": {"after": "1ms"}}), on_loop=True),
    Work("Store and cancel {} exec steps", JOBS,
         script("id=$(phasectl submit --detach plan); "
                f"until {count('queued', '2 * N')}; do :; done; "
                f"phasectl cancel $id; phasectl wait $id 2>&- || {count('queued', 'N')}"),
         plan_of({"exec": {"argv": ["true"]}}), on_loop=True),
)


def measure(machine: Machine) -> Iterator[Line]:
    return measure_in_order(machine, WORKS)
