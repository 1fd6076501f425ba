"""The two paths that a plan can take: whole to the daemon, or as C callbacks through libphase."""

import json

from harness import BUILD, DaemonTest, check_invariants

LISTS = ("then", "catch", "finally")


def walk(steps):
    for step in steps:
        yield step
        for key in LISTS:
            yield from walk(step.get(key, []))


class BothPathsTest(DaemonTest):
    def run_live(self, plan, **options):
        output = self.run_program(BUILD / "tests/order/live", input=json.dumps(plan), **options)
        events = [json.loads(line) for line in output.stdout.splitlines()]
        check_invariants(events)
        return events

    def paths(self):
        return {"plan": self.run_plan, "live": self.run_live}
