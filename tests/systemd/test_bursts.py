"""Many jobs that end at once must not make journald mute the user's units."""

import host
from harness import until
from limits import LIMITS


class Bursts(host.UserTest):
    def setUp(self):
        super().setUp()
        self.systemctl("start", self.socket_unit)
        self.pid = self.status()["pid"]

    def counts(self, result, total):
        """How many jobs each entry stands for, once that many are accounted for."""
        def look():
            counts = [int(entry.get("PHASE_COUNT", 1))
                      for entry in self.journal(f"_PID={self.pid}", f"PHASE_RESULT={result}")]
            return sum(counts) >= total and counts
        counts = until(look)
        self.assertEqual(sum(counts), total)
        return counts

    def test_a_large_cancel_is_one_entry_and_a_failure_after_it_has_its_own(self):
        self.phasectl("queue", "q", "--pause")
        self.add_each(range(50000), "--queue", "q", "true")
        self.phasectl("cancel", "--queue", "q")
        failed = self.finish("false", status=1)
        self.assertEqual(self.counts("cancelled", 50000), [50000])
        self.assertEqual(len(self.journal(f"_PID={self.pid}", f"PHASE_JOB={failed}")), 1)

    def test_so_are_many_skipped_jobs_and_a_stop_does_not_lose_it(self):
        gate = self.gate()
        first = self.add("-c", f"{gate.script}; false")
        self.add_each(range(50000), "--after", first, "true")
        gate.open()
        self.wait("--queue", "default", status=1)
        self.systemctl("stop", self.service)
        self.assertEqual((self.counts("skipped", 50000), self.counts("failed", 1)), ([50000], [1]))

    def test_a_small_cancel_names_each_job(self):
        ids = self.add_each(range(30), "--in", "1h", "true")
        self.phasectl("cancel", *ids)
        self.assertEqual(self.counts("cancelled", 30), [1] * 30)

    def test_a_crashing_service_is_summed_up_and_a_failure_keeps_its_entry(self):
        web = self.add("--restart", "always", "--backoff", "0s", "false")
        until(lambda: self.show(web)["attempt"] > LIMITS["JOURNAL_ENTRIES"] + 2)
        failed = self.finish("false", status=1)
        self.phasectl("cancel", web)
        self.wait(web, status=1)
        mine = f"_PID={self.pid}"
        summary = until(lambda: [entry for entry in self.journal(mine, "PHASE_RESULT=failed")
                                 if "PHASE_COUNT" in entry])
        self.assertIn("attempts of services", summary[0]["MESSAGE"])
        self.assertEqual(len(self.journal(mine, f"PHASE_JOB={failed}")), 1)
        self.assertEqual(len(self.journal(mine, f"PHASE_JOB={web}", "PHASE_ATTEMPT=1")), 1)

    def test_the_failures_in_a_sweep_keep_their_entries(self):
        total = 3 * LIMITS["JOURNAL_ENTRIES"]
        self.add_each(range(total), "-c", '[ $(($1 % 100)) != 99 ]')
        self.wait("--queue", "default", status=1)
        self.assertEqual(self.counts("failed", total // 100), [1] * (total // 100))
        self.counts("ok", total - total // 100)
