"""Seeded plans without delays, whose order no clock can change. $PLANS says how many."""

import json
import os
import random
from pathlib import Path

from harness import cancel, job, names
from paths import LISTS, BothPathsTest, walk

PLANS = int(os.environ.get("PLANS", 40))
KINDS = [("timer", {"after": "0ms"}), ("immediate", {}), ("tick", {}), ("microtask", {})]
INTERVAL = ("timer", {"every": "0ms", "count": 2})


def generate(seed, kinds, cancels):
    """A random tree of steps, with cancels that mostly aim at a step started near them."""
    rng = random.Random(seed)
    plan = {"jobs": []}
    steps = []
    for number in range(rng.randint(5, 40)):
        kind, fields = rng.choice(kinds)
        step = job(f"{kind}{number}", kind, **fields)
        if steps and rng.random() < 0.8:
            rng.choice(steps).setdefault(rng.choice(["then", "then", "finally"]), []).append(step)
        else:
            plan["jobs"].append(step)
        steps.append(step)

    lists = [plan["jobs"], *(step[key] for step in steps for key in LISTS if key in step)]
    for _ in range(int(len(steps) * cancels)):
        near = [step for step in rng.choice(lists) if "name" in step]
        target = rng.choice(near if rng.random() < 0.8 else steps)
        place = rng.choice(near).setdefault("then", []) if rng.random() < 0.7 else rng.choice(lists)
        place.insert(rng.randint(0, len(place)), cancel(target["name"]))
    return plan


def for_node(seed):
    """Node has no callback for a cancelled timer, so a cancel's target has no `finally`."""
    plan = generate(seed, KINDS, cancels=0.15)
    targets = {step["cancel"]["name"] for step in walk(plan["jobs"]) if "cancel" in step}
    for step in list(walk(plan["jobs"])):
        if step.get("name") in targets:
            step.setdefault("then", []).extend(step.pop("finally", []))
    return plan


def places(events):
    return [f"{event['name']} {event['status']} {event['iteration'] - events[0]['iteration']} "
            f"{event['phase']}{' last' * event['last']}" for event in events]


class Generated(BothPathsTest):
    def test_both_paths_agree_with_node(self):
        plans = [for_node(seed) for seed in range(PLANS)]
        node = self.run_program("node", Path(__file__).with_name("reference.js"),
                                input=json.dumps(plans))
        for seed, (plan, order) in enumerate(zip(plans, json.loads(node.stdout), strict=True)):
            for path, run in self.paths().items():
                with self.subTest(path, seed=seed):
                    self.assertEqual(names(run(plan)), order, json.dumps(plan))

    def test_paths_agree_on_every_event_under_many_cancels(self):
        for seed in range(PLANS):
            for drain in ({}, {"drain": "phase"}):
                plan = generate(seed, [*KINDS, INTERVAL], cancels=0.4) | drain
                with self.subTest(seed=seed, **drain):
                    self.assertEqual(places(self.run_live(plan)), places(self.run_plan(plan)),
                                     json.dumps(plan))
