"""Edits, restarts, retries and a jobs file where they meet each other, or a new daemon."""

import json
import shutil
import signal
from pathlib import Path

from harness import stop, until
from stored import StoredDaemonTest


class ChangeTest(StoredDaemonTest):
    def hold(self, name, *options):
        """A running command that ends only when its gate opens, even after TERM."""
        gate = self.gate(name)
        job = self.add(*options, "--grace", "1h", "-c", f"trap '' TERM; {gate.script}")
        gate.reached()
        return gate, job

    def reason(self, job):
        return self.show(job)["reason"]


class Slots(ChangeTest):
    def test_an_edited_attempt_keeps_its_queue_and_slots_under_a_new_daemon(self):
        self.phasectl("queue", "q", "--limit", 2)
        gate, job = self.hold("first", "--queue", "q", "--slots", 2)
        behind = self.add("--queue", "q", "true")
        self.phasectl("edit", job, "--queue", "other", "--slots", 1)
        self.restart()
        self.finish("--queue", "other", "true")
        self.assertEqual(self.reason(behind), "the queue is at its limit of 2")
        gate.open()
        self.wait(job, behind)

    def test_a_restart_overfills_no_queue_that_it_had_no_room_in(self):
        self.phasectl("queue", "q", "--limit", 2)
        self.hold("neighbour", "--queue", "q")
        self.hold("stranger", "--queue", "full")
        for number, change in enumerate([["--slots", 2], ["--queue", "full"]]):
            gate, job = self.hold(f"gate{number}", "--queue", "q")
            self.phasectl("edit", job, *change)
            self.phasectl("restart", job)
            gate.open()
            until(lambda: "limit" in self.reason(job) or "too few" in self.reason(job))
            self.phasectl("cancel", job)

    def test_a_restart_that_is_held_up_gives_its_slot_away(self):
        for queue, hold_up, let_go in [("a", ["pause"], ["resume"]),
                                       ("b", ["edit", "--in=1h"], ["edit", "--unset=in"])]:
            gate, job = self.hold(queue, "--queue", queue)
            self.phasectl("restart", job)
            self.phasectl(*hold_up, job)
            gate.open()
            self.hold(f"{queue}-next", "--queue", queue)
            self.phasectl(*let_go, job)
            self.assertEqual(self.reason(job), "the queue is at its limit of 1")

    def test_a_jobs_file_sets_no_limit_that_another_job_cannot_fit(self):
        def apply(limit, slots, **options):
            Path("jobs.yaml").write_text(json.dumps({"queues": {"q": {"limit": limit}}, "jobs": {
                "own": {"queue": "q", "slots": slots, "in": "1h", "run": "true"}}}))
            return self.phasectl("apply", "jobs.yaml", **options)

        apply(4, 4)
        other = self.add("--queue", "q", "--slots", 3, "--in", "1h", "true")
        self.assertIn(f"job {other} needs 3 slots", apply(2, 2, status=125).stderr)
        self.assertEqual(apply(3, 3).stdout, "update own\n")


class AfterALaterJob(ChangeTest):
    def test_a_retry_brings_back_all_that_were_skipped(self):
        last, middle, first = (self.add("--in", "1h", "true") for _ in range(3))
        self.phasectl("edit", last, "--unset=in", "--after", middle)
        self.phasectl("edit", middle, "--unset=in", "--after", first)
        self.phasectl("cancel", first)
        self.assertEqual(self.states(), ["skipped", "skipped", "cancelled"])
        self.phasectl("retry", first)
        self.phasectl("start", first)
        self.wait(last, middle, first)

    def test_a_new_daemon_gives_its_device_back_when_it_ends(self):
        self.phasectl("queue", "gpu", "--assign", "DEVICE=a")
        child = self.add("--in", "1h", "--queue", "gpu", "true")
        gate, parent = self.hold("gate", "--queue", "gpu")
        self.phasectl("edit", child, "--unset=in", "--after", parent)
        self.phasectl("pause", parent, "--until", "1h")
        self.restart()
        self.phasectl("resume", parent)
        gate.open()
        self.wait(parent, child)

    def test_no_circle_leads_through_jobs_that_have_ended(self):
        first = self.finish("true")
        second = self.finish("--after", first, "true")
        self.assertIn("may be waiting for it", self.refused("edit", first, "--after", second))

    def test_nor_may_a_replaced_schedule_make_such_a_circle(self):
        schedule = ("add", "--name", "first", "--every", "1h", "--replace")
        self.phasectl(*schedule, "true")
        second = self.add("--after-any", "first", "true")
        self.phasectl("cancel", second)
        self.assertIn("may be waiting for it",
                      self.refused(*schedule, "--after-any", second, "true"))

    def test_nor_may_a_jobs_file_make_such_a_circle(self):
        def write(**options):
            jobs = {"first": {"run": "true", "in": "1h", **options}}
            Path("jobs.yaml").write_text(json.dumps({"jobs": jobs}))

        write()
        self.phasectl("apply", "jobs.yaml")
        self.phasectl("cancel", self.add("--name", "second", "--after", "first", "true"))
        write(after="second")
        self.assertIn("makes a circle", self.refused("apply", "jobs.yaml"))

        self.phasectl("cancel", "first")  # so the file's job gets a new id
        self.phasectl("apply", "jobs.yaml")


class Restored(ChangeTest):
    def test_a_retry_shares_no_attempt_with_one_that_the_store_does_not_know(self):
        gate = self.gate()
        job = self.add("-c", f"{gate.script}; exit $PHASE_ATTEMPT")
        gate.open()
        self.wait(job, status=1)
        self.phasectl("backup", "backup")
        self.phasectl("retry", job)
        gate.reached(2)
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        shutil.copy("backup/store.db", self.state)
        self.daemon = self.start_daemon()
        self.finish("true")
        self.assertEqual(self.show(job)["attempt"], 2)
        until(lambda: not self.commands())
        self.phasectl("retry", job)
        gate.open()
        self.wait(job, status=3)


class Messages(ChangeTest):
    def test_a_queued_message_waits_again_for_a_parent_that_is_retried(self):
        gate, parent = self.hold("gate")
        message = int(self.phasectl("put", "--after", parent, "q", "data").stdout)
        gate.open()
        self.wait(parent)
        self.assertEqual(self.states(message), ["queued"])
        self.phasectl("retry", parent)
        self.assertEqual(self.reason(message), f"after job {parent}")
        gate.open()
        self.wait(parent)
        self.assertEqual(self.states(message), ["queued"])


class Schedules(ChangeTest):
    def test_start_does_not_pass_after(self):
        parent = self.add("--in", "1h", "true")
        schedule = self.add("--every", "1h", "--after", parent, "true")
        self.assertIn(f"comes after job {parent}", self.refused("start", schedule))

    def test_a_retried_run_still_waits_for_the_current_one_under_a_new_daemon(self):
        gate = self.gate()
        schedule = self.add("--every", "1h", "-c", gate.script)
        older = int(self.phasectl("start", schedule).stdout)
        gate.open()
        self.wait(older)
        current = int(self.phasectl("start", schedule).stdout)
        gate.reached(2)
        self.phasectl("retry", older)
        self.restart()
        self.assertEqual(self.reason(older), f"after run {current}")
        gate.open(2)
        self.wait(current, older)
