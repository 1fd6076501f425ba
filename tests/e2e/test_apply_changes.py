"""What applying a jobs file does to the jobs that are there."""

import json
import os
import time
from pathlib import Path

from harness import until
from stored import StoredDaemonTest, lines

NIGHTLY = {"cron": "30 2 * * *", "run": "true"}


class ApplyTest(StoredDaemonTest):
    def write(self, jobs, name="jobs.yaml", **rest):
        Path(name).write_text(json.dumps({"jobs": jobs, **rest}, indent=1) + "\n")
        return name

    def apply(self, jobs, *options, **rest):
        return self.phasectl("apply", *options, self.write(jobs, **rest)).stdout.splitlines()

    def test_only_what_differs_is_touched(self):
        other = self.add("--every", "1h", "true")
        jobs = {"a": NIGHTLY, "b": NIGHTLY, "c": NIGHTLY}
        self.assertEqual(self.apply(jobs), ["add a", "add b", "add c"])
        self.restart()
        self.assertEqual(self.apply(jobs), [])
        first = self.show("a")["id"]
        jobs = {"a": {**NIGHTLY, "retry": 1}, "b": NIGHTLY, "d": NIGHTLY}
        for options in ["--dry-run"], []:
            self.assertEqual(self.apply(jobs, *options), ["update a", "add d", "remove c"])
        self.assertEqual(self.show("a")["id"], first)
        self.assertEqual(self.states(other, self.show("c")["id"]), ["waiting", "cancelled"])
        self.phasectl("cancel", "b")
        self.phasectl("edit", "a", "--retry", 5)
        self.assertEqual(self.apply(jobs), ["update a", "add b"])

    def test_a_job_that_fires_once_runs_again_only_when_it_has_changed(self):
        jobs = {"second": {"after": ["first"], "run": "echo second >>ran"},
                "first": {"run": "echo first >>ran"}}
        self.apply(jobs)
        self.wait("second")
        self.phasectl("remove", "--ended")
        self.assertEqual(self.apply(jobs), [])
        jobs["first"]["run"] = "echo again >>ran"
        self.assertEqual(self.apply(jobs), ["update first"])
        self.wait("first")
        self.assertEqual(self.apply(jobs), [])
        self.assertEqual(lines("ran"), ["first", "second", "again"])

    def test_the_record_of_a_job_that_fires_once_does_not_expire(self):
        self.restart(env=os.environ | {"PHASE_KEEP_FOR": "1ms"})
        jobs = {"once": {"run": "true"}}
        self.apply(jobs)
        self.wait("once")
        later = self.add("true")
        until(lambda: later not in self.records())
        self.assertEqual(self.apply(jobs), [])

    def test_a_time_may_pass(self):
        jobs = {"once": {"at": f"@{int(time.time()) + 2}", "run": "true"}}
        self.apply(jobs)
        self.wait("once")
        self.assertEqual(self.apply(jobs), [])
        jobs["late"] = {"at": "2001-01-01 00:00", "run": "true"}
        self.assertIn("late", self.refused("apply", self.write(jobs)))

    def test_mending_a_parent_brings_back_what_was_skipped(self):
        jobs = {"migrate": {"run": "false"}, "seed": {"after": ["migrate"], "run": "true"}}
        self.apply(jobs)
        until(lambda: self.show("seed")["state"] == "skipped")
        self.assertEqual(self.apply(jobs), [])
        jobs["migrate"]["run"] = "true"
        self.assertEqual(self.apply(jobs), ["update migrate", "add seed"])
        self.wait("seed")

    def test_a_changed_service_restarts_after_its_changed_parent(self):
        gate = self.gate()
        jobs = {"migrate": {"run": "echo migrate >>ran"},
                "web": {"after": ["migrate"], "restart": "always",
                        "run": "echo one >>ran; exec sleep 1000"}}
        self.apply(jobs)
        until(lambda: len(lines("ran")) == 2 and self.show("web")["pid"])
        web = self.show("web")
        jobs["migrate"]["run"] = "true"
        self.assertEqual(self.apply(jobs), ["update migrate"])
        self.assertEqual(self.show("web")["pid"], web["pid"])

        jobs["migrate"]["run"] = f"{gate.script}; echo migrate >>ran"
        jobs["web"]["run"] = "echo two >>ran; exec sleep 1000"
        self.assertEqual(self.apply(jobs), ["update migrate", "update web"])
        until(lambda: self.show("web")["state"] == "waiting")
        gate.open()
        until(lambda: len(lines("ran")) == 4)
        self.assertEqual(lines("ran"), ["migrate", "one", "migrate", "two"])
        self.assertEqual(self.show("web")["id"], web["id"])

    def test_a_command_becomes_a_schedule(self):
        self.apply({"a": {"in": "1h", "run": "true"}})
        former = self.show("a")["id"]
        self.assertEqual(self.apply({"a": NIGHTLY}), ["update a"])
        until(lambda: self.states(former) == ["cancelled"])
        self.assertEqual(self.show("a")["kind"], "schedule")

    def test_an_export_changes_nothing_wherever_it_is_saved(self):
        os.mkdir("watched")
        done = self.finish("true")
        self.add("--cron", "0 3 * * *", "--after", done, "true", env={**os.environ, "TZ": "EST5"})
        self.add("--name", "w", "--watch", "watched", "--chdir", "watched", "--output", "o", "true")
        self.add("--every", "1h", "--chdir", "~", "true", env={**os.environ, "HOME": os.getcwd()})
        self.apply({"a": NIGHTLY})
        before = self.records()
        os.mkdir("sub")
        for name in "sub/jobs.yaml", "jobs.yaml":
            Path(name).write_text(self.phasectl("export").stdout)
            self.assertEqual(self.phasectl("apply", name).stdout, "")
        self.assertEqual(self.records(), before)

    def test_a_queue_goes_back_to_its_defaults_but_stays_paused(self):
        self.apply({"a": NIGHTLY}, queues={"q": {"limit": 3, "rate": "5/s"}})
        self.phasectl("queue", "q", "--pause")
        self.apply({"a": NIGHTLY}, queues={"q": {}})
        queue = json.loads(self.phasectl("queue", "q", "--json").stdout)
        self.assertEqual((queue["limit"], queue.get("rate", 0), queue["paused"]), (1, 0, True))

    def test_one_bad_job_refuses_all(self):
        self.apply({"old": {"in": "1h", "run": "true"}, "kept": NIGHTLY})
        self.add("--name", "mine", "--after", "old", "true")
        before = self.records()
        for jobs, cause in [
                ({"mine": NIGHTLY}, "belongs to job"),
                ({"x": {"after": ["y"], "run": "true"}, "y": {"after": ["x"], "run": "true"}},
                 "circle"),
                ({"old": {"after": ["mine"], "run": "true"}}, "circle"),
                ({"x": {"after": ["old"], "run": "true"}}, "no longer has"),
                ({"x": {"after": ["nobody"], "run": "true"}}, "nobody"),
                ({"x": {"after": ["kept"], "run": "true"}}, "never ends ok"),
                ({"db": {"restart": "always", "run": "true"},
                  "x": {"after": ["db"], "run": "true"}}, "port")]:
            with self.subTest(jobs):
                name = self.write({"fresh": NIGHTLY, "kept": {**NIGHTLY, "retry": 1}, **jobs})
                self.assertIn(cause, self.refused("apply", name))
        self.assertEqual(self.records(), before)
