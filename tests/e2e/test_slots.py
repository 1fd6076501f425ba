"""Commands that take several slots, values that a queue assigns, and batches that halt."""

import random
import signal
from pathlib import Path

from harness import until
from stored import StoredDaemonTest, lines


class Slots(StoredDaemonTest):
    def test_a_large_job_waits_for_room_and_is_not_passed(self):
        gate = self.gate()
        self.phasectl("queue", "q", "--limit", 3)
        small = self.add("--queue", "q", "-c", gate.script)
        large = self.add("--queue", "q", "--slots", 3, "-c", gate.script)
        later = self.add("--queue", "q", "-c", gate.script)
        gate.reached()
        self.assertEqual(self.states(small, large, later), ["running", "queued", "queued"])
        gate.open()
        gate.reached(2)
        self.restart()
        self.assertEqual(self.states(small, large, later), ["ok", "running", "queued"])
        gate.open(2)
        self.wait("--queue", "q")
        self.assertEqual(gate.reached(3), [small, large, later])

    def test_more_than_the_limit_is_refused(self):
        self.phasectl("queue", "q", "--limit", 2, "--pause")
        self.assertIn("limit of 2", self.refused("add", "--queue", "q", "--slots", 3, "true"))
        self.assertIn("--queue", self.refused("add", "--in", "1h", "--slots", 2, "true"))
        job = self.add("--queue", "q", "--slots", 2, "true")
        self.assertIn(f"job {job}", self.refused("queue", "q", "--limit", 1))
        self.assertIn("limit of 2", self.refused("edit", job, "--slots", 3))
        self.phasectl("cancel", job)
        self.phasectl("queue", "q", "--limit", 1)
        self.phasectl("retry", job)
        self.assertIn("limit of 1", self.wait(job, status=1).stderr)


class Assigning(StoredDaemonTest):
    def add_holder(self, name, *arguments):
        gate = self.gate(name)
        job = self.add("--queue", "gpu", *arguments, "-c", f"echo $GPU >{name}.got; {gate.script}")
        return job, gate

    def test_values_are_kept_across_a_restart_and_a_new_list(self):
        self.phasectl("queue", "gpu", "--assign", "GPU=a, b,c")
        first, first_gate = self.add_holder("first")
        first_gate.reached()
        second, second_gate = self.add_holder("second", "--slots", 2)
        second_gate.reached()
        self.restart()
        self.phasectl("queue", "gpu", "--assign", "GPU=c,b,a,d,e")
        self.add_holder("third", "--slots", 2)[1].reached()
        fourth, fourth_gate = self.add_holder("fourth")
        self.assertIn("GPU", self.refused("start", fourth))
        first_gate.open()
        fourth_gate.reached()
        self.assertEqual([lines(f"{name}.got") for name in ("first", "second", "third", "fourth")],
                         [["a"], ["b,c"], ["d,e"], ["a"]])
        self.assertEqual(self.show(second)["assigned"], "GPU=b,c")

    def test_no_value_is_shared_through_crashes(self):
        seeded = random.Random(15)
        script = ('IFS=,; for g in $GPU; do mkdir held.$g || exit; done; echo $GPU >>done; '
                  'for g in $GPU; do rmdir held.$g; done')
        self.phasectl("queue", "gpu", "--assign", "GPU=0,1,2", "--pause")
        for slots in (1, 2, 1, 3, 1):
            self.add_each(range(20), "--queue", "gpu", "--slots", slots, "-c", script)
        self.phasectl("queue", "gpu", "--resume")
        for count in sorted(seeded.sample(range(1, 95), 6)):
            until(lambda: len(lines("done")) >= count)
            self.restart(signal.SIGKILL)
        self.wait("--queue", "gpu")
        self.assertEqual(len(lines("done")), 100)

    def test_a_jobs_file_sets_and_removes_the_list(self):
        job = "jobs: {both: {queue: gpu, slots: %d, run: echo $GPU}}\n"
        Path("jobs.yaml").write_text('queues: {gpu: {assign: "GPU=0,1"}}\n' + job % 3)
        self.assertIn("limit of 2", self.refused("apply", "jobs.yaml"))
        Path("jobs.yaml").write_text('queues: {gpu: {assign: "GPU=0,1"}}\n' + job % 2)
        self.phasectl("apply", "jobs.yaml")
        self.wait("both")
        self.assertEqual(self.log("both"), "0,1\n")
        self.assertIn("GPU=0,1", self.phasectl("export").stdout)
        Path("jobs.yaml").write_text("queues: {gpu: {limit: 2}}\n" + job % 2)
        self.phasectl("apply", "jobs.yaml")
        self.assertNotIn("GPU", self.phasectl("queue", "gpu").stdout)

    def test_a_bad_list_is_refused_with_its_cause(self):
        causes = {"0,1": "name", "G=0,,1": "empty", "G=0,0": "twice", "G=": "empty"}
        for text, cause in causes.items():
            self.assertIn(cause, self.refused("queue", "gpu", "--assign", text))
        self.assertIn("values", self.refused("queue", "gpu", "--assign", "G=0", "--limit", 2))


class Halting(StoredDaemonTest):
    def test_the_rest_are_skipped_after_a_failure(self):
        self.phasectl("queue", "q", "--pause")
        jobs = self.add_each("0100", "--queue", "q", "--halt", "-c", 'exit "$1"')
        other = self.add("--queue", "q", "true")
        self.phasectl("queue", "q", "--resume")
        self.wait("--queue", "q", status=1)
        self.assertEqual(self.states(*jobs, other), ["ok", "failed", "skipped", "skipped", "ok"])
        self.assertIn(f"job {jobs[1]} failed", self.show(jobs[2])["reason"])
