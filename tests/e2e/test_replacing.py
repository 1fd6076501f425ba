"""Adding a named job again, and jobs whose parents run again."""

import os
import unittest
from pathlib import Path

from harness import until
from stored import StoredDaemonTest, lines


class Replacing(StoredDaemonTest):
    def schedule(self, *arguments, **variables):
        return self.add("--name", "b", "--replace", *arguments, env=os.environ | variables)

    def fire(self, event, count):
        self.phasectl("emit", event)
        until(lambda: len(lines("seen")) == count)

    def test_inherited_variables_kill_no_run(self):
        gate = self.gate()
        words = ["--on", "go", "--now", "-c", f"echo $OLDPWD >>seen; {gate.script}"]
        first = self.schedule(*words, OLDPWD="/usr")
        run, = gate.reached()
        self.assertEqual(self.schedule(*words, OLDPWD="/tmp"), first)
        gate.open()
        self.wait(run)
        self.restart()
        self.fire("go", 2)
        self.assertEqual(lines("seen"), ["/usr", "/tmp"])

    def test_nor_a_command(self):
        gate = self.gate()
        first = self.schedule("-c", gate.script, X="1")
        gate.reached()
        self.assertEqual(self.schedule("-c", gate.script, X="2"), first)
        gate.open()
        self.wait(first)

    def test_a_schedule_changes_in_place(self):
        gate = self.gate()
        first = self.schedule("--on", "old", "--now", "-c", gate.script)
        run, = gate.reached()
        for version in "12":
            self.assertEqual(self.schedule("--on", "new", "--queue", "q", "--now", "-c",
                                           f"echo {version} >>seen"), first)
        gate.open()
        self.wait(run)
        self.phasectl("emit", "old")
        self.fire("new", 1)
        self.wait("--queue", "q")
        self.restart()
        self.fire("new", 2)
        self.assertEqual(lines("seen"), ["2", "2"])
        record = self.show("b")
        self.assertEqual((record["id"], record["runs"], record["queue"]), (first, 3, "q"))
        self.assertIn("gate", self.show(run)["argv"][2])

    def test_a_schedule_cannot_come_after_itself(self):
        self.schedule("--every", "1h", "--", "true")
        self.assertIn("cannot wait", self.refused("add", "--name", "b", "--replace", "--after",
                                                  "b", "--every", "1h", "--", "true"))


class ParentsThatRunAgain(StoredDaemonTest):
    def setUp(self):
        super().setUp()
        Path("f").touch()
        self.parent = self.finish("--name", "s", "--", "test", "-e", "f")

    def fail_parent(self):
        Path("f").unlink()
        self.phasectl("retry", "s")
        self.wait("s", status=1)

    def test_a_schedule_that_has_begun_goes_on(self):
        gate = self.gate()
        schedule = self.add("--after", "s", "--every", "1h", "--now", "-c", gate.script)
        run, = gate.reached()
        self.fail_parent()
        self.restart()
        gate.open()
        self.wait(run)
        self.assertEqual(self.states(schedule), ["waiting"])

    def test_a_command_that_has_begun_keeps_its_retries(self):
        gate = self.gate()
        child = self.add("--after", "s", "--retry", 1, "--backoff", 0, "-c",
                         f"test $PHASE_ATTEMPT = 2 && exit; {gate.script}; exit 1")
        gate.reached()
        self.fail_parent()
        self.restart()
        gate.open()
        self.wait(child)

    def test_one_that_has_not_begun_waits_again(self):
        self.phasectl("queue", "q", "--pause")
        parent_gate = self.gate()
        parent = self.finish("-c", f"test $PHASE_ATTEMPT = 1 && exit; {parent_gate.script}")
        child = self.add("--after", parent, "--queue", "q", "--", "true")
        doomed = self.add("--after", "s", "--queue", "q", "--", "true")
        self.phasectl("retry", parent)
        self.fail_parent()
        self.phasectl("queue", "q", "--resume")
        parent_gate.reached()
        self.assertEqual(self.states(child, doomed), ["waiting", "skipped"])
        parent_gate.open()
        self.wait(child)

    def test_a_retry_brings_back_what_was_skipped(self):
        for how in (["--failed"], ["s"]):
            self.fail_parent()
            child = self.add("--after", "s", "--queue", "other", "--", "true")
            grandchild = self.finish("--after", child, "--", "true", status=1)
            Path("f").touch()
            self.phasectl("retry", *how)
            self.wait(child, grandchild)

    def test_retry_failed_leaves_a_job_whose_name_has_passed_on(self):
        old, new = (self.finish("--name", "n", "--", "false", status=1) for _ in range(2))
        self.assertIn("left 1", self.phasectl("retry", "--failed").stderr)
        self.wait(new, status=1)
        self.assertEqual([self.show(each)["attempt"] for each in (old, new)], [1, 2])


if __name__ == "__main__":
    unittest.main()
