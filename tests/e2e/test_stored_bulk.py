"""Requests for more jobs than one turn of the loop takes."""

from collections import Counter

from stored import StoredDaemonTest

MANY = 5000


class Bulk(StoredDaemonTest):
    def tally(self):
        return Counter(self.states())

    def test_ids_stay_together_while_a_schedule_adds_runs(self):
        self.phasectl("queue", "default", "--pause")
        self.add("--every", "1ms", "--overlap", "queue", "true")
        ids = self.add_each(range(MANY), "echo")
        self.restart()
        records = self.records()
        self.assertEqual([records[each]["argv"][-1] for each in ids], list(map(str, range(MANY))))

    def test_the_ids_of_messages_stay_together_too(self):
        self.phasectl("queue", "default", "--pause")
        self.add("--every", "1ms", "--overlap", "queue", "true")
        lines = "".join(f"{i}\n" for i in range(20 * MANY))
        ids = self.phasectl("put", "mail", "--each", "-", input=lines).stdout.split()
        self.restart()
        self.assertEqual([self.show(each)["data"] for each in ids[::MANY - 1]],
                         lines.split()[::MANY - 1])

    def test_half_a_cancel_starts_and_skips_nothing(self):
        gate = self.gate()
        first = self.add("-c", gate.script)
        gate.reached()
        self.phasectl("queue", "held", "--pause")
        parent = self.add("--queue", "held", "true")
        self.add_each(range(MANY), "--after", parent, "true")
        last = self.add("--after-any", parent, "true")
        self.phasectl("cancel", "--all")
        self.wait(first, last, status=1)
        self.restart()
        self.assertEqual(self.tally(), {"cancelled": MANY + 3})

    def test_the_last_job_can_refuse_the_whole_request(self):
        self.phasectl("queue", "default", "--pause")
        ids = self.add_each(range(MANY), "true")
        self.phasectl("cancel", *ids[:-1])
        for verb in ("remove", "retry"):
            self.assertIn(f"job {ids[-1]} has not ended", self.refused(verb, *ids))
        self.assertEqual(self.tally(), {"cancelled": MANY - 1, "queued": 1})

    def test_a_parent_is_retried_before_its_children(self):
        self.phasectl("queue", "default", "--pause")
        parent = self.add("true")
        children = self.add_each(range(MANY), "--after", parent, "true")
        self.phasectl("cancel", parent)
        self.assertEqual(self.wait(*children, status=1).stderr.count("skipped"), MANY)
        self.restart()
        self.phasectl("retry", *children, parent)
        self.restart()
        self.assertEqual(self.tally(), {"queued": 1, "waiting": MANY})
        self.phasectl("cancel", "--all")
        self.phasectl("remove", "--ended")
        self.restart()
        self.assertEqual(self.tally(), {})
