"""A callback runs to its end, however many jobs it starts."""

import json
import random
import signal
import subprocess
from collections import Counter
from pathlib import Path

from harness import BUILD, cancel, check_invariants, frame, job, names
from stored import StoredDaemonTest

MANY = 20_000
FILLER = [job("", "timer", after="1h", unref=True)] * MANY
WIRE_FILLER = [{"timer": {"after_ns": 3600 * 10**9}, "unref": True}] * MANY


def countdown():
    """Timers of which the later ones are due first, and their names in the right order."""
    steps = [job(str(i), "timer", after=f"{(MANY - i) // 10}us") for i in range(MANY)]
    return steps, [str(i) for i in sorted(range(MANY), key=lambda i: (MANY - i) // 10)]


class LongCallbacks(StoredDaemonTest):
    def setUp(self):
        super().setUp()
        self.keep_busy({"timer": {"every_ns": 50_000}})

    def keep_busy(self, *steps):
        """Another client, whose steps would run in any gap of a callback."""
        client = self.connect()
        client.submit(*steps)
        client.expect("event")
        self.spawn("cat", stdin=client.socket, stdout=subprocess.DEVNULL)

    def stored_events(self, plan, status=0):
        self.wait(plan, status=status)
        return self.plan_events(plan)

    def test_its_timers_fire_by_their_deadlines(self):
        steps, order = countdown()
        self.assertEqual(names(self.submit(*steps)), order)
        self.assertEqual(names(self.submit(job("list", "tick", then=steps))), ["list", *order])
        self.assertEqual(names(self.stored_events(self.detach(*steps))), order)

    def test_timers_that_are_due_together_share_a_phase(self):
        first = job("first", "timer", after="0ms", then=[job("soon", "immediate")])
        events = self.submit(first, *[job("t", "timer", after="0ms")] * MANY)
        self.assertEqual(names(events), ["first", *["t"] * MANY, "soon"])

    def test_its_ticks_wait_for_its_end_and_finally_follows_then(self):
        events = self.submit(job("parent", "immediate", then=[job("a", "tick"), *FILLER],
                                 final=[job("b", "tick"), *FILLER, job("c", "tick")]))
        self.assertEqual(names(events), ["parent", "a", "b", "c"])
        self.assertEqual(len(events), 4 + 2 * MANY)

    def test_what_a_microtask_starts_last_still_keeps_rule_two(self):
        last = [job("tick", "tick"), job("micro", "microtask")]
        events = self.submit(job("parent", "microtask", then=[*FILLER, *last]))
        self.assertEqual(names(events), ["parent", "micro", "tick"])

    def test_its_cancel_comes_before_any_effect(self):
        self.finish("true")  # so that the keeper is up
        events = self.submit(job("write", "write", path="written", data="x"),
                             job("exec", "exec", argv=["touch", "ran"]),
                             *FILLER * 5, cancel("write"), cancel("exec"))
        self.assertEqual({event["status"] for event in events}, {"cancelled"})
        self.assertEqual((len(self.records()), list(Path().glob("[wr]*"))), (1, []))

    def test_its_event_is_not_sent_before_its_list_has_started(self):
        watch = job("seen", "watch", path="file", count=1)
        process = self.spawn(BUILD / "phasectl", "submit", "--json", "-")
        json.dump({"jobs": [job("ready", "immediate", then=[*FILLER * 5, watch])]}, process.stdin)
        process.stdin.close()
        self.assertEqual(json.loads(process.stdout.readline())["name"], "ready")
        Path("file").touch()
        self.assertEqual(json.loads(process.stdout.readline())["name"], "seen")

    def test_no_emit_falls_between_its_listeners(self):
        self.keep_busy({"timer": {"every_ns": 50_000}},
                       {"parent": 1, "emit": {"event": "a"}}, {"parent": 1, "emit": {"event": "b"}})
        events = self.submit(job("a", "on", event="a", unref=True), *FILLER,
                             job("b", "on", event="b", count=1))
        self.assertEqual(names(events)[:2], ["a", "b"])

    def test_it_is_finished_for_a_client_that_hangs_up(self):
        for answer, size in [(True, MANY), *((False, size) for size in range(500, 5000, 500))]:
            listener = self.start_plan(job("heard", "on", event="bye", count=1))
            client = self.connect(answers=answer)
            if answer:
                client.submit({"immediate": {}})
                client.events_until("turn")
            client.submit(*WIRE_FILLER[:size], {"emit": {"event": "bye"}}, answer=answer)
            client.close()
            self.assertEqual(json.loads(listener.stdout.readline())["name"], "heard")

    def test_so_is_a_submission_that_waits_behind_it(self):
        listener = self.start_plan(job("heard", "on", event="bye", count=1))
        client = self.connect()
        client.write(b"".join(frame(job=step) for step in WIRE_FILLER) + frame(submit={})
                     + frame(job={"emit": {"event": "bye"}}) + frame(submit={}))
        client.close()
        self.assertEqual(json.loads(listener.stdout.readline())["name"], "heard")

    def test_the_highest_priority_of_its_commands_starts_first(self):
        gate = self.gate()
        low = job("low", "exec", argv=["sh", "-c", gate.script], queue="q")
        high = job("high", "exec", argv=["sh", "-c", gate.script], queue="q", priority=9)
        self.start_plan(*[low] * 3000, high)
        self.assertEqual(gate.reached(), [3001])

    def test_cancelling_a_stored_plan_starts_none_of_its_commands(self):
        gate = self.gate()
        first = job("first", "exec", argv=["sh", "-c", gate.script], queue="q")
        last = job("last", "exec", argv=["touch", "ran"], queue="q")
        plan = self.detach(first, *FILLER * 2, last)
        gate.reached()
        self.phasectl("cancel", plan)
        self.assertEqual({event["status"] for event in self.stored_events(plan, 1)}, {"cancelled"})
        self.assertEqual([record["started_at"] for record in self.records().values()
                          if record.get("argv") == ["touch", "ran"]], [None])

    def test_a_stored_plan_is_never_saved_in_the_middle_of_one(self):
        rng = random.Random(1)
        steps = [job("t", "timer", after="1ms")] * (MANY // 4)
        plan = self.detach(job("beat", "timer", every="20ms", count=6, then=steps))
        for number in [signal.SIGKILL, signal.SIGTERM] * 4:
            self.submit(job("pause", "timer", after=f"{rng.randrange(5, 60)}ms"))
            self.restart(number)
        events = self.stored_events(plan)
        check_invariants(events)
        self.assertEqual(Counter(names(events)), {"beat": 6, "t": 6 * len(steps)})

    def test_a_long_chain_of_names_holds(self):
        client = self.connect()
        client.write(frame(caller={"directory": b"/"}))
        self.phasectl("queue", "default", "--pause")
        links = [{"argv": [b"true"], "detach": True, "name": f"n{i}",
                  "after": [f"n{i - 1}"] if i else []} for i in range(3000)]
        client.submit(*({"exec": link} for link in links), tell_idle=True)
        self.assertEqual([event.job for event in client.events_until("idle")], list(range(1, 3001)))
        self.restart()
        self.assertEqual(self.states(), ["queued"] + ["waiting"] * 2999)
