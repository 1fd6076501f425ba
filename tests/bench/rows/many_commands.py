"""Very many queues, schedules, dependencies and running commands."""

from collections.abc import Iterator

from machine import Machine
from scale import Work, measure_in_order, script
from table import Line

ONE_CORE = True
WORKS = (
    Work("A command in each of {} queues", 1_000, script(
        "phase_large queues $N; phasectl wait $(seq $N); "
        "test $(phasectl queue --json | wc -l) -gt $N")),
    Work("A chain of {} dependencies", 10_000,
         script("phase_large chain $N; phasectl wait link$N")),
    Work("Start and stop {} commands at once", 1_000, script(
        "phasectl queue wide --limit $N; "
        "seq $N | phasectl add --queue wide --each - -c 'echo >>started; exec sleep 600'; "
        "until test $(wc -l <started) = $N; do sleep 0.01; done; "
        "phasectl cancel --queue wide 2>&-; ! phasectl wait --queue wide 2>&-"),
        script(": >started")),
    Work("Work off {} messages", 1_000, script(
        "seq $N | phasectl put mail --each -; phasectl work mail -j 2 --drain cat; "
        "phasectl wait --queue mail")),
    Work("Fire {} schedules at once", 10_000, script(
        "phasectl emit go; "
        "until phasectl queue held --json | grep -q '\"queued\":'$N,; do :; done"),
        script("phasectl queue held --pause; "
               "seq $N | xargs -P 4 -n 1 phasectl add --queue held --on go true 2>&-")),
    Work("Cancel {} schedules", 10_000, script(
        "phasectl cancel --all 2>&-; ! phasectl wait --queue held 2>&-")),
)


def measure(machine: Machine) -> Iterator[Line]:
    return measure_in_order(machine, WORKS)
