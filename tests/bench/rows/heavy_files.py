"""A very large tree under a watch, and a very large output."""

from collections.abc import Iterator

from machine import Machine
from scale import Work, measure_in_order, script
from table import Line

ONE_CORE = True
MAKE_TREE = script("seq $N | sed -E 's|(.*)(..)|tree/\\2/\\1|; s|^.$|tree/a&|' | xargs mkdir -p")

WORKS = (
    Work("Watch a tree of {} directories", 50_000, script(
        "phasectl wait --watch tree >seen & "
        "until test -s seen; do : >tree/00/1/saved; sleep 0.01; done; wait"), MAKE_TREE),
    Work("Log {} bytes of output", 10**9, script(
        "id=$(phasectl add -- head -c $N /dev/zero); phasectl wait $id; "
        "test $(phasectl log $id 2>&- | wc -c) -gt 50000000")),
    Work("Pass {} bytes through `run`", 10**9, script(
        "test $(phasectl run -- head -c $N /dev/zero | wc -c) = $N")),
    Work("`events` and `trace` of {} timers", 100_000, script(
        "phasectl events --json >events & events=$!; phasectl trace -o trace 2>&- & "
        "until test -s events; do phasectl emit ready; done; phase_large due $N; "
        "kill $events $!; wait; grep -q timers trace"), on_loop=True),
)


def measure(machine: Machine) -> Iterator[Line]:
    return measure_in_order(machine, WORKS)
