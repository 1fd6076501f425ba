"""When a command starts: queues, dependencies and names."""

import signal
import time
from pathlib import Path

from harness import until
from stored import StoredDaemonTest, lines

NOTE = "echo $PHASE_JOB >>order"


def order():
    return [int(line) for line in lines("order")]


class Queues(StoredDaemonTest):
    def test_limit_and_slots(self):
        gate = self.gate()
        self.phasectl("queue", "q", "--limit", 3)
        ids = self.add_each(range(5), "--queue", "q", "-c", f"echo $PHASE_SLOT; {gate.script}")
        self.assertCountEqual(gate.reached(3), ids[:3])
        for _ in range(2):
            self.assertEqual(self.states(), ["running"] * 3 + ["queued"] * 2)
            self.assertIn("limit of 3", self.show(ids[3])["reason"])
            self.restart()

        gate.open()
        gate.reached(4)
        freed = ids[self.states().index("ok")]
        self.phasectl("queue", "q", "--limit", 4)
        gate.reached(5)
        gate.open(4)
        self.wait("--queue", "q")
        self.assertEqual([int(self.log(each)) for each in ids], [1, 2, 3, int(self.log(freed)), 4])

    def test_no_slot_is_ever_shared(self):
        self.phasectl("queue", "q", "--limit", 4)
        self.add_each(range(100), "--queue", "q", "-c",
                      "test $PHASE_SLOT -le 4 && mkdir $PHASE_SLOT && rmdir $PHASE_SLOT")
        self.wait("--queue", "q")

    def test_rate(self):
        self.phasectl("queue", "q", "--limit", 9, "--rate", "20/1s")
        start = time.monotonic()
        self.add_each(range(6), "--queue", "q", "--", "true")
        self.wait("--queue", "q")
        self.assertGreaterEqual(time.monotonic() - start, 0.25)

    def test_rate_outlives_a_restart(self):
        self.phasectl("queue", "q", "--rate", "1/1h")
        first, second = self.add_each("ab", "--queue", "q", "--", "true")
        self.wait(first)
        self.restart()
        self.finish("--", "true")
        self.assertIn("rate", self.show(second)["reason"])

    def test_pause_lets_what_runs_finish(self):
        gate = self.gate()
        first, second = self.add_each("ab", "--queue", "q", "-c", gate.script)
        gate.reached()
        self.phasectl("queue", "q", "--pause")
        gate.open(2)
        self.wait(first)
        self.assertIn("paused", self.phasectl("list").stdout)
        self.assertEqual(self.states(second), ["queued"])
        self.phasectl("queue", "q", "--resume")
        self.wait(second)

    def test_priority_then_age_across_a_restart(self):
        self.phasectl("queue", "q", "--pause")
        priorities = {self.add("--queue", "q", f"--priority={priority}", "-c", NOTE): priority
                      for priority in (0, -1, 5, 0, 5, -1, 0, 9)}
        self.restart()
        self.assertEqual(set(self.states()), {"queued"})
        self.phasectl("queue", "q", "--resume")
        self.wait("--queue", "q")
        self.assertEqual(order(), sorted(priorities, key=lambda each: -priorities[each]))

    def test_priority_overtakes_jobs_that_were_about_to_start(self):
        gate = self.gate()
        ids = self.add_each(range(20), "--queue", "q", "-c",
                            f"{NOTE}; if [ $1 = 9 ]; then {gate.script}; fi")
        gate.reached()
        urgent = self.add("--queue", "q", "--priority", 1, "-c", NOTE)
        self.phasectl("cancel", ids.pop(10))
        gate.open()
        self.wait("--queue", "q", status=1)
        self.assertEqual(order(), [*ids[:10], urgent, *ids[10:]])

    def test_order_holds_through_crashes(self):
        ids = self.add_each(range(150), "--queue", "q", "-c", NOTE)
        for count in (20, 60, 100):
            until(lambda count=count: len(order()) >= count)
            self.restart()
        self.wait("--queue", "q")
        self.assertEqual(order(), ids)

    def test_removing_a_failure_dismisses_it_unless_somebody_is_waiting(self):
        gate = self.gate()
        dismissed = self.finish("--queue", "q", "false", status=1)
        self.phasectl("remove", dismissed)
        self.wait("--queue", "q")

        failed = self.finish("--queue", "q", "false", status=1)
        self.add("--queue", "q", "-c", gate.script)
        client = self.connect()
        client.submit({"await": {"queue": "q"}}, {"manage": {"jobs": [str(failed)]}})
        client.expect("event")
        self.phasectl("remove", failed)
        gate.open()
        self.assertEqual(client.expect("event").unsuccessful, 1)

    def test_a_wait_covers_the_jobs_since_the_last_one(self):
        self.finish("--queue", "q", "--", "false", status=1)
        self.finish("--queue", "q", "--", "true")
        for _ in range(2):
            self.wait("--queue", "q", status=1)
        self.add("--queue", "q", "--", "true")
        self.wait("--queue", "q")
        self.assertIn("typo", self.refused("wait", "--queue", "typo"))

    def test_remove(self):
        self.phasectl("queue", "spare", "--pause")
        added = self.add("--queue", "spare", "--", "true")
        self.assertIn("not ended", self.refused("queue", "spare", "--remove"))
        self.phasectl("cancel", added)
        self.phasectl("queue", "spare", "--remove")
        self.restart()
        self.assertNotIn("spare", self.phasectl("queue").stdout)


class Dependencies(StoredDaemonTest):
    def test_all_parents_come_first_across_a_restart(self):
        gate = self.gate()
        done = self.finish("-c", NOTE)
        slow = self.add("--name", "slow", "-c", f"{gate.script}; {NOTE}")
        child = self.add("--after", done, "--after", "slow", "-c", NOTE)
        grandchild = self.add("--after", child, "-c", NOTE)
        self.restart()
        self.assertEqual(self.show(child)["reason"], f"after job {slow}")
        self.assertIn("depends", self.refused("remove", done))
        gate.open()
        self.wait(grandchild)
        self.assertEqual(order(), [done, slow, child, grandchild])

    def test_a_failure_skips_the_chain_and_a_retry_revives_it(self):
        gate = self.gate()
        parent = self.add("-c", f"{gate.script}; test -e flag")
        child = self.add("--after", parent, "-c", NOTE)
        grandchild = self.add("--after", child, "-c", NOTE)
        anyway = self.add("--after-any", grandchild, "-c", NOTE)
        gate.open(2)
        self.wait(anyway)
        self.finish("--after", parent, "--", "true", status=1)
        self.assertEqual(self.states(), ["failed", "skipped", "skipped", "ok", "skipped"])

        Path("flag").touch()
        self.phasectl("retry", grandchild, child, parent)
        self.wait(grandchild)
        self.assertEqual(order(), [anyway, child, grandchild])

    def test_a_child_waits_out_its_parents_retries(self):
        parent = self.add("--retry", 2, "--backoff", "20ms", "-c", "test $PHASE_ATTEMPT = 3")
        self.finish("--after", parent, "--", "true")

    def test_an_unknown_parent_adds_nothing(self):
        self.assertIn("typo", self.refused("add", "--after", "typo", "--", "true"))
        self.assertEqual(self.records(), {})


class Names(StoredDaemonTest):
    def add_slow_to_stop(self):
        """A job named `n` that, once cancelled, goes on until the gate opens."""
        gate = self.gate()
        added = self.add("--name", "n", "-c",
                         f"trap '{gate.script}; {NOTE}; exit' TERM; ({gate.script}) & wait")
        gate.reached()
        return added, gate

    def test_the_same_job_is_added_once(self):
        gate = self.gate()
        first = self.add("--name", "n", "-c", gate.script)
        self.restart()
        self.assertEqual(self.add("--name", "n", "-c", gate.script), first)
        self.assertIn("--replace", self.refused("add", "--name", "n", "--", "true"))
        gate.open()
        self.wait("n")
        second = self.finish("--name", "n", "--", "echo", "second")
        self.assertEqual((list(self.records()), self.log("n")), ([first, second], "second\n"))

    def test_a_number_is_no_name(self):
        self.assertIn("number", self.refused("add", "--name", 7, "--", "true"))

    def test_replacements_never_run_beside_the_first(self):
        first, gate = self.add_slow_to_stop()
        self.add("--name", "n", "--replace", "-c", f"{NOTE} # second")
        gate.reached(2)
        third = self.add("--name", "n", "--replace", "-c", f"{NOTE} # third")
        self.restart(signal.SIGTERM)
        gate.open()
        self.wait("n")
        self.assertEqual(self.states(), ["cancelled", "cancelled", "ok"])
        self.assertIn(order(), ([first, third], [third]))  # the grace period may have run out

    def test_a_replacement_that_is_skipped_still_replaces(self):
        failed = self.finish("--", "false", status=1)
        _, gate = self.add_slow_to_stop()
        self.add("--name", "n", "--replace", "--after", failed, "--", "true")
        gate.reached(2)
        gate.open()
        self.wait("n", status=1)
        self.assertEqual(self.states(), ["failed", "cancelled", "skipped"])

    def test_a_retry_cannot_give_one_name_to_two_jobs(self):
        ids = [self.finish("--name", "n", "--", "false", status=1) for _ in range(2)]
        self.assertIn("name", self.refused("retry", *ids))
        self.phasectl("retry", ids[0], ids[0])
