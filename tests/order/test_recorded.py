"""Each case in the .jsonl files gives the order that real Node gave it, on both paths.

A case keeps its groups of quick jobs apart with timers 50 or 100 ms from each other. On a loaded
machine a group may still be running when the next is due, and then another order is right. The
events show that, and only then is the case run again with longer delays.
"""

import copy
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import job, names
from paths import LISTS, BothPathsTest, walk

SCALES = (1, 4, 16, 64)


def delays(step):
    fields = step.get("timer", {})
    return [key for key in ("after", "every") if fields.get(key, "0ms") != "0ms"]


def scaled(plan, scale):
    plan = copy.deepcopy(plan)
    for step in walk(plan["jobs"]):
        for key in delays(step):
            step["timer"][key] = f"{int(step['timer'][key].removesuffix('ms')) * scale}ms"
    return plan


def groups(steps, opener=None):
    """Each step's name, with that of the delayed timer that opens its group."""
    for step in steps:
        own = step["name"] if delays(step) else opener
        yield step.get("name"), own
        for key in LISTS:
            yield from groups(step.get(key, []), own)


def overran(plan, events):
    """Whether a beat was missed, or a group went on after another had opened."""
    openers = dict(groups(plan["jobs"]))
    current = None
    for event in events:
        if openers[event["name"]] == event["name"]:
            current = event["name"]
        if openers[event["name"]] != current or event.get("missed"):
            return True
    return False


def order_of(run, case):
    for scale in SCALES:
        events = run(scaled(case["plan"], scale))
        if names(events) == case["order"] or not overran(case["plan"], events):
            break
    return names(events)


class Recorded(BothPathsTest):
    def check_cases(self, run):
        cases = [json.loads(line) for file in sorted(Path(__file__).parent.glob("*.jsonl"))
                 for line in file.read_text().splitlines()]
        self.assertTrue(cases)
        with ThreadPoolExecutor(16) as pool:
            orders = [pool.submit(order_of, run, case) for case in cases]
        for case, order in zip(cases, orders):
            with self.subTest(case["case"]):
                self.assertEqual(order.result(), case["order"])

    def test_as_plans(self):
        self.check_cases(self.run_plan)

    def test_as_live_callbacks(self):
        self.check_cases(self.run_live)

    def test_a_wrong_order_within_a_group_is_no_overrun(self):
        plan = {"jobs": [job("a", "tick"), job("b", "tick"), job("gap", "timer", after="50ms")]}
        self.assertFalse(overran(plan, [{"name": name} for name in ("b", "a", "gap")]))
        self.assertTrue(overran(plan, [{"name": name} for name in ("a", "gap", "b")]))
