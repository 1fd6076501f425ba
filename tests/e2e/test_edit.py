"""Changing a stored job in place."""

import os
from pathlib import Path

from harness import BUILD, until
from stored import StoredDaemonTest, lines


class EditTest(StoredDaemonTest):
    def edit(self, *arguments, **options):
        self.assertEqual(self.phasectl("edit", *arguments, **options).stdout, "")

    def run_now(self, schedule):
        run = int(self.phasectl("start", schedule).stdout)
        self.wait(run)
        return self.log(run)

    def test_a_schedule_keeps_what_is_not_named(self):
        job = self.add("--name", "tick", "--every", "1h", "--retry", 2, "--env", "A=1", "--stdin",
                       "-c", "echo $A $B $MINE; cat", input="fed\n",
                       env={**os.environ, "MINE": "inherited"})
        before = self.show(job)
        self.edit("tick", "--env", "B=2", "--env", "A=3", "--timeout", "1m")
        self.restart()
        after = self.show("tick")
        for key in "id", "trigger", "retry", "argv":
            self.assertEqual(after[key], before[key])
        self.assertEqual(after["next_at"][:18], before["next_at"][:18])
        self.assertEqual(after["env"], ["B=2", "A=3"])
        self.assertEqual(self.run_now(job), "3 2 inherited\nfed\n")

        self.edit(job, "--unset", "env=B", "--unset", "timeout", "--stdin", input="new\n")
        self.assertEqual((after["timeout"], self.show(job)["timeout"]), (60, 0))
        self.assertEqual(self.run_now(job), "3 inherited\nnew\n")

    def test_a_zone_outlasts_a_new_time(self):
        job = self.add("--cron", "0 3 * * *", "true")
        self.edit(job, "--tz", "Asia/Tokyo")
        self.assertEqual(self.show(job)["trigger"], "cron 0 3 * * * (Asia/Tokyo)")
        self.edit(job, "--cron", "0 4 * * *")
        self.assertIn("T19:00:00", self.show(job)["next_at"])
        self.edit(job, "--every", "10ms", "-c", "echo >>ticks")
        until(lambda: len(lines("ticks")) >= 2)

    def test_a_watch_keeps_its_settings_and_takes_paths_from_the_editor(self):
        os.makedirs("first")
        os.makedirs("elsewhere/second")
        job = self.add("--watch", "first", "--ignore", "*.o", "-c", 'echo "$PHASE_PATH" >>seen')
        self.edit(job, "--ignore", "*.a")
        self.edit(job, "--watch", "second", cwd="elsewhere")
        self.assertEqual(self.show(job)["ignore"], ["*.o", "*.a", ".git", ".hg", ".jj", ".svn"])
        for name in "first/x", "elsewhere/second/x.o", "elsewhere/second/x.c":
            Path(name).touch()
        until(lambda: lines("seen"))
        self.assertTrue(lines("seen")[0].endswith("second/x.c"), lines("seen"))

    def test_a_trigger_comes_and_goes(self):
        self.phasectl("queue", "default", "--pause")
        job = self.add("echo", "ran")
        self.edit(job, "--in", "1h")
        self.assertEqual(self.show(job)["state"], "waiting")
        self.edit(job, "--unset", "in")
        self.assertEqual(self.show(job)["state"], "queued")
        self.edit(job, "--in", "1ms")
        self.wait(job)

    def test_priority_and_queue_of_jobs_in_line(self):
        self.phasectl("queue", "q", "--pause")
        jobs = self.add_each("abcd", "--queue", "q", "--name", "n-{}", "-c", "echo $1 >>order")
        self.edit("n-c", "--priority", 5)
        self.edit("n-d", "--queue", "default")
        self.wait("n-d")
        self.edit(jobs[0], "--name", "first", "-c", "echo A >>order")
        self.restart()
        self.phasectl("queue", "q", "--resume")
        self.wait("--queue", "q")
        self.assertEqual(lines("order"), ["d", "c", "A", "b"])
        self.assertEqual(self.show("first")["id"], jobs[0])
        self.assertIn("no job named", self.refused("show", "n-a"))

    def test_a_running_attempt_goes_on_in_its_slot(self):
        gate = self.gate()
        self.phasectl("queue", "held", "--pause")
        job = self.add("--queue", "q", "-c", f"{gate.script}; exit 1")
        behind = self.add("--queue", "q", "true")
        gate.reached()
        self.edit(job, "--queue", "held", "--retry", 1, "--backoff", "0s", "--", "echo", "new")
        self.assertEqual(self.states(job, behind), ["running", "queued"])
        gate.open()
        self.wait(behind)
        self.assertEqual(self.show(job)["reason"], "the queue is paused")
        self.phasectl("queue", "held", "--resume")
        self.wait(job)
        self.assertEqual(self.log(job), "new\n")

    def test_retry_runs_the_new_form_of_an_ended_job(self):
        job = self.finish("--name", "old", "false", status=1)
        self.edit(job, "--name", "new", "--", "echo", "mended")
        self.restart()
        self.assertEqual(self.show("new")["state"], "failed")
        self.phasectl("retry", "new")
        self.wait(job)
        self.assertEqual(self.log(job), "mended\n")

    def test_parents_come_and_go(self):
        first = self.add("--in", "1h", "true")
        second = self.add("--after", first, "true")
        third = self.add("--after", second, "true")
        self.assertIn("cannot wait", self.refused("edit", first, "--after", third))
        self.edit(second, "--unset", "after")
        self.wait(third)

    def test_edits_at_once_lose_none(self):
        job = self.add("--every", "1h", "true")
        wanted = [f"V{i}=x" for i in range(8)]
        editors = [self.spawn(BUILD / "phasectl", "edit", str(job), "--env", v) for v in wanted]
        self.assertEqual([editor.wait() for editor in editors], [0] * 8)
        self.assertEqual(sorted(self.show(job)["env"]), wanted)

    def test_what_is_refused_changes_nothing(self):
        once = self.add("--name", "once", "--in", "1h", "true")
        schedule = self.add("--every", "1h", "true")
        service = self.add("--restart", "always", "--port", "./never", "true")
        run = int(self.phasectl("start", schedule).stdout)
        self.wait(run)
        message = int(self.phasectl("put", "mail", "x").stdout)
        before = self.records()
        for arguments, cause in [
                ((once, "--every", "1h"), "add --replace"),
                ((schedule, "--in", "1h"), "add --replace"),
                ((schedule, "--name", "once"), f"belongs to job {once}"),
                ((schedule, "--cron", "61 * * * *"), "61"),
                ((schedule, "--tz", "UTC"), "--tz needs"),
                ((schedule, "--unset", "cron"), "is not --cron"),
                ((schedule, "--unset", "colour"), "not an option"),
                ((schedule, "--timeout", ""), "--timeout"),
                ((schedule, "pause"), "after --"),
                ((schedule,), "needs an option"),
                ((once, "--after", service), "port"),
                ((run, "--retry", 1), f"run of job {schedule}"),
                ((message, "--retry", 1), "is a message"),
                (("nobody", "--retry", 1), "no job named")]:
            with self.subTest(arguments):
                self.assertIn(cause, self.refused("edit", *arguments))
        self.assertIn("port", self.refused("add", "--after", service, "true"))
        self.assertEqual(self.records(), before)
