"""`submit --detach`: a plan that runs with no client, and goes on after a restart."""

import json
import os
import random
import signal
from pathlib import Path

from harness import BUILD, cancel, check_invariants, job, names, outline, until
from stored import StoredDaemonTest, lines


def append(name, path="effects", **lists):
    return job(name, "write", path=path, data=f"{name}\n", append=True, **lists)


def shell(name, script, **lists):
    return job(name, "exec", argv=["sh", "-c", script], **lists)


class StoredPlans(StoredDaemonTest):
    def finished(self, plan, status=0):
        self.wait(plan, status=status)
        events = self.plan_events(plan)
        check_invariants(events)
        return events

    def test_it_keeps_the_order_of_an_attached_plan(self):
        jobs = [job("zero", "timer", after="0ms"), job("emit", "emit", event="e"),
                job("soon", "immediate", then=[job("m", "microtask")]), job("first", "tick"),
                job("never", "timer", after="1h"), cancel("never")]
        for drain in ("callback", "phase"):
            attached = self.run_plan({"jobs": jobs, "drain": drain})
            self.assertEqual(outline(self.finished(self.detach(*jobs, drain=drain))),
                             outline(attached))

    def test_an_invalid_plan_is_refused_with_its_place(self):
        plan = json.dumps({"jobs": [append("a", then=[job("b", "tick"), cancel("nobody")])]})
        self.assertRegex(self.refused("submit", "--detach", "-", input=plan),
                         r"jobs\[0\]\.then\[1\].*nobody")
        self.assertEqual(self.records(), {})

    def test_an_uncaught_failure_fails_it_and_retry_runs_it_afresh(self):
        plan = self.detach(job("read", "read", path="later"))
        self.wait(plan, status=1)
        Path("later").write_text("here")
        self.phasectl("retry", plan)
        self.assertEqual(outline(self.finished(plan)), "read:ENOENT@pending read@poll")
        self.phasectl("remove", plan)
        self.assertEqual(self.records(), {})

    def test_a_restart_repeats_no_step_and_keeps_a_running_command(self):
        for number in (signal.SIGKILL, signal.SIGTERM):
            gate = self.gate(f"gate{number}")
            plan = self.detach(append("before", f"effects{number}", then=[
                shell("command", f"{gate.script}; echo out", then=[
                    append("after", f"effects{number}")])]))
            gate.reached()
            self.restart(number)
            gate.open()
            events = self.finished(plan)
            self.assertEqual(names(events), ["before", "command", "after"])
            self.assertEqual(events[1]["data"], "out\n")
            self.assertEqual(lines(f"effects{number}"), ["before", "after"])
            self.assertEqual(len(gate.reached()), 1)

    def test_a_count_and_a_listener_go_on_where_they_were(self):
        plan = self.detach(job("hear", "on", event="e", count=2), job("ready", "tick"))
        until(lambda: self.plan_events(plan))
        self.phasectl("emit", "e", "one")
        until(lambda: len(self.plan_events(plan)) == 2)
        self.restart()
        until(lambda: self.phasectl("emit", "e", "two") and len(self.plan_events(plan)) == 3)
        self.assertEqual([event.get("data") for event in self.finished(plan)], [None, "one", "two"])

    def test_a_step_that_was_restored_out_of_order_is_saved_again(self):
        timers = [job(f"t{hours}", "timer", after=f"{hours}h") for hours in range(9, 0, -1)]
        hear = job("hear", "on", event="e", count=2, final=[cancel(t["name"]) for t in timers])
        plan = self.detach(*timers, hear, job("ready", "tick"))
        until(lambda: self.plan_events(plan))
        for count in (2, 3):
            self.restart()
            until(lambda: self.submit(job("e", "emit", event="e"))[0]["reached"])
            until(lambda: len(self.plan_events(plan)) >= count)
        self.assertEqual(names(self.finished(plan)), ["ready", "hear", "hear"])

    def test_deadlines_that_passed_in_downtime_keep_their_order(self):
        plan = self.detach(job("c", "timer", after="1300ms"), job("a", "timer", after="1100ms"),
                           job("late", "timer", after="1250ms", timeout="1150ms", catch=[]),
                           job("b", "timer", after="1200ms"), job("ready", "tick"))
        until(lambda: self.plan_events(plan))
        self.phasectl("shutdown")
        self.assertEqual(self.daemon.wait(), 0)
        self.phasectl("wait", "--in", "1400ms",
                      env=(elsewhere := os.environ | {"PHASE_STATE_DIR": f"{self.state}.clock"}))
        self.phasectl("shutdown", env=elsewhere)
        events = self.finished(plan)
        self.assertEqual(names(events), ["ready", "a", "b", "c"])
        self.assertIn("late:timeout@close", outline(events))

    def test_cancel_stops_its_command_and_runs_finally(self):
        gate = self.gate()
        plan = self.detach(shell("command", gate.script, final=[append("cleanup")]),
                           job("far", "timer", after="1h"))
        command, = gate.reached()
        self.phasectl("cancel", plan)
        self.assertEqual(outline(self.finished(plan, status=1)),
                         "far:cancelled@close command:cancelled@close cleanup@poll")
        self.assertEqual(self.states(plan, command), ["cancelled"] * 2)

    def test_log_follows_it_to_its_end(self):
        gate = self.gate()
        plan = self.detach(job("first", "tick"), shell("second", gate.script))
        follower = self.spawn(BUILD / "phasectl", "log", "-f", "--json", str(plan))
        self.assertEqual(json.loads(follower.stdout.readline())["name"], "first")
        gate.open()
        self.assertEqual(json.loads(follower.stdout.read())["name"], "second")
        self.assertEqual(follower.wait(), 0)

    def run_chain_through_restarts(self, number):
        """Each step appends its name, by a write or a command, and is followed by the next."""
        step, rng = None, random.Random(number)
        for index in reversed(range(240)):
            lists = {"catch": [], "final": [step] if step else []}
            step = (append(f"s{index}", **lists) if index % 3 else
                    shell(f"s{index}", f"echo s{index} >>effects", **lists))
        plan = self.detach(step)
        for goal in sorted(rng.sample(range(200), 8)):
            until(lambda: len(lines("effects")) >= goal)
            self.restart(number)
        events = self.finished(plan)
        self.assertEqual([event["name"] for event in events], [f"s{n}" for n in range(240)])
        return events, lines("effects")

    def test_after_a_crash_an_effect_in_doubt_is_not_repeated(self):
        events, effects = self.run_chain_through_restarts(signal.SIGKILL)
        doubtful = {event["name"] for event in events if event["status"] != "ok"}
        self.assertEqual([name for name in effects if name not in doubtful], names(events))
        self.assertEqual(len(effects), len(set(effects)))
        for event in events:
            if event["name"] in doubtful:
                self.assertEqual((event["kind"], event["error"]["code"]), ("write", "EINTR"))

    def test_a_clean_stop_leaves_no_effect_in_doubt(self):
        events, effects = self.run_chain_through_restarts(signal.SIGTERM)
        self.assertEqual(effects, names(events))
        self.assertEqual(len(effects), 240)
