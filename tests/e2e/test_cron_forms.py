"""Cron's L, 5L, 5#2, ~ and @reboot."""

import signal
import subprocess
import uuid
from pathlib import Path

from harness import stop, until
from stored import StoredDaemonTest, StoredTest, lines


class Days(StoredTest):
    def days(self, expression):
        output = self.phasectl("add", "--cron", expression, "--tz", "UTC", "--dry-run",
                               "--from", "2028-01-01").stdout
        return " ".join(line[2:10] for line in output.splitlines()[:3])

    def test_days_are_counted_within_the_month(self):
        for expression, days in {
                "0 9 L * *": "28-01-31 28-02-29 28-03-31",
                "0 9 15,l 2 *": "28-02-15 28-02-29 29-02-15",
                "0 9 * * 5L": "28-01-28 28-02-25 28-03-31",
                "0 9 * * friL": "28-01-28 28-02-25 28-03-31",
                "0 9 * * 5#2": "28-01-14 28-02-11 28-03-10",
                "0 9 * * 7#1,mon#3": "28-01-02 28-01-17 28-02-06",
                "0 9 * 2 2#5": "28-02-29 56-02-29 84-02-29"}.items():
            self.assertEqual(self.days(expression), days, expression)


class Random(StoredDaemonTest):
    def test_each_job_picks_once_within_the_range(self):
        jobs = [self.add("--cron", "10~40 ~ 20~31 2 *", "--tz", "UTC", "true") for _ in range(12)]

        def times():
            return [until(lambda: self.show(job).get("next_at")) for job in jobs]
        picked = times()
        self.assertGreater(len(set(picked)), 6)
        for time in picked:
            self.assertRegex(time, r"-02-2\dT\d\d:([123]\d|40):00")
        self.restart()
        self.assertEqual(times(), picked)


class Reboot(StoredDaemonTest):
    def start_in_boot(self, boot):
        stop(self.daemon, signal.SIGTERM)
        until(lambda: not self.keepers())
        Path("boot").write_text(f"{boot}\n")
        self.daemon = self.start_daemon(
            "unshare", "-Urm", "sh", "-ec",
            'mount --bind "$0" /proc/sys/kernel/random/boot_id; exec "$1"', self.work / "boot")

    def runs(self, schedule):
        """After a timer that was added later has fired."""
        self.finish("--in", "20ms", "true")
        return self.show(schedule).get("runs", 0)

    def test_it_fires_once_in_each_later_boot(self):
        if subprocess.run(["unshare", "-Urm", "true"], check=False).returncode:
            self.skipTest("needs user namespaces")
        schedule = self.add("--cron", "@reboot", "--missed", "skip", "-c", "echo >>ran")
        self.restart()
        self.assertEqual(self.runs(schedule), 0)
        for count in (1, 2):
            boot = uuid.uuid4()
            self.start_in_boot(boot)
            until(lambda: len(lines("ran")) == count)
            self.start_in_boot(boot)
            self.assertEqual(self.runs(schedule), count)

    def test_a_wait_for_it_is_refused(self):
        waiter = self.spawn(self.daemon.args[0].with_name("phasectl"), "wait", "--cron", "@reboot")
        self.assertIn("needs a stored job", waiter.stderr.read())
        self.assertNotEqual(waiter.wait(), 0)
