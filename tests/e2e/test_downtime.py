"""What a stored watch or pid makes of the time when no daemon ran."""

import os
import signal
from pathlib import Path

from harness import job, stop, until
from stored import StoredDaemonTest, lines

STOPS = (signal.SIGTERM, signal.SIGKILL)


class DowntimeTest(StoredDaemonTest):
    def detach(self, *jobs):
        """Returns once the jobs have started and that is on disk."""
        added = super().detach(*jobs, job("started", "immediate"))
        until(lambda: self.events(added, "started"))
        return added

    def events(self, plan, name):
        return [event for event in self.plan_events(plan) if event["name"] == name]

    def while_down(self, script, number=signal.SIGKILL, *wrapper):
        stop(self.daemon, number)
        self.run_program("sh", "-ec", script)
        self.daemon = self.start_daemon(*wrapper)


class Watch(DowntimeTest):
    def setUp(self):
        super().setUp()
        self.run_program("sh", "-ec", "mkdir -p d/sub/deep other; ln -s d link; "
                                      "touch d/f d/sub/deep/f other/f")

    def watch(self, path, **fields):
        return self.detach(job("w", "watch", path=path, **fields),
                           job("beat", "timer", every="20ms"))

    def await_resumed(self, plan):
        beats = len(self.events(plan, "beat"))
        until(lambda: len(self.events(plan, "beat")) > beats)

    def assert_missed(self, expected, plan, probe):
        """How often it has fired for downtime. The watch's report of `probe` ends the count."""
        def count(missed):
            return sum(event.get("missed_changes", False) == missed
                       for event in self.events(plan, "w"))
        self.await_resumed(plan)
        until(lambda: count(missed=True) >= expected)
        before = count(missed=False)
        Path(probe).touch()
        until(lambda: count(missed=False) > before)
        self.assertEqual(count(missed=True), expected)

    def check(self, expected, script, path="d", probe="d/probe", **fields):
        with self.subTest(script=script, path=path, **fields):
            plan = self.watch(path, **fields)
            self.while_down(script)
            self.assert_missed(expected, plan, probe)
            self.phasectl("cancel", plan)

    def test_any_change_to_a_tree_fires_once(self):
        for script in ("echo x >d/sub/deep/f", "chmod 600 d/sub/deep/f", "touch d/a d/sub/b d/f",
                       "touch -d 2001-01-01 d/sub/deep/f", "mv d/sub/b d/sub/c",
                       "rm d/sub/deep/f", "rm -r d/sub"):
            self.check(1, script, recursive=True)

    def test_what_it_does_not_cover_is_no_change(self):
        self.check(0, "cat d/f d/sub/deep/f; ls -R d; touch beside other/f", recursive=True)
        self.check(0, "touch d/sub/new d/sub/deep/f")
        self.check(0, "touch d/beside", path="d/f", probe="d/f")
        self.check(0, "touch d/beside", path="d/none", probe="d/none")

    def test_the_entries_of_a_directory(self):
        for script in ("echo x >d/f", "chmod 700 d/sub", "rm d/f"):
            self.check(1, script)

    def test_the_path_itself(self):
        for script in ("echo x >d/f", "rm d/f"):
            self.check(1, script, path="d/f", probe="d/f")
        self.check(1, "touch d/new", path="d/new", probe="d/new")
        self.check(1, "ln -sfn other link", path="link/f", probe="other/f")

    def test_a_change_deep_in_a_large_tree_fires_once(self):
        for i in range(2000):
            os.makedirs(f"d/{i}/below")
        plan = self.watch("d", recursive=True)
        self.while_down("touch d/0/below/f d/1999/below/f")
        self.assert_missed(1, plan, "d/1000/below/probe")

    def test_what_was_reported_is_not_reported_again(self):
        plan = self.watch("d")
        for count, number in enumerate(STOPS, 1):
            Path(f"d/{count}").touch()
            until(lambda: len(self.events(plan, "w")) == count)
            self.restart(number)
            self.await_resumed(plan)
        self.assert_missed(0, plan, "d/probe")

    def test_a_debounced_change_outlasts_restarts(self):
        plan = self.detach(job("w", "watch", path="d", debounce="2s", count=1))
        Path("d/f").write_text("x")
        for number in STOPS:
            self.restart(number)
        self.wait(plan)

    def test_a_write_to_a_file_that_is_still_open(self):
        plan = self.detach(job("w", "watch", path="d", count=1))
        with open("d/f", "wb", buffering=0) as file:
            file.write(b"x")
            self.restart(signal.SIGTERM)
            self.wait(plan)

    def test_a_schedule_runs_once_after_a_crash_that_follows_its_add(self):
        added = self.add("--watch", "d", "--overlap", "queue", "-c", "echo $PHASE_PATH >>ran")
        self.while_down("touch d/a d/sub/b")
        until(lambda: lines("ran"))
        self.restart(signal.SIGTERM)
        self.show(added)
        Path("d/last").touch()
        until(lambda: "d/last" in lines("ran"))
        self.assertEqual(lines("ran"), ["d", "d/last"])


class Pid(DowntimeTest):
    def test_it_waits_on_for_the_same_process_and_fires_for_one_that_has_gone(self):
        staying, going = self.spawn("cat"), self.spawn("cat")
        plan = self.detach(job("staying", "pid", pid=staying.pid),
                           job("going", "pid", pid=going.pid))
        stop(self.daemon)
        stop(going)
        self.daemon = self.start_daemon()
        until(lambda: self.events(plan, "going"))
        self.assertEqual(self.events(plan, "staying"), [])
        stop(staying)
        self.wait(plan)

    def check_stranger(self, path, text, pid):
        """The next daemon sees `text` in that file of /proc."""
        if self.spawn("unshare", "-rm", "true").wait() != 0:
            self.skipTest("needs a private mount namespace")
        added = self.add("--pid", pid, "true")
        Path("other").write_text(text)
        self.while_down("", signal.SIGKILL, "unshare", "-rm", "sh", "-c",
                        f'mount --bind {self.work}/other {path} && exec "$0"')
        self.wait(added)

    def test_the_same_number_in_another_boot_is_a_stranger(self):
        self.check_stranger("/proc/sys/kernel/random/boot_id", "0" * 36, os.getpid())

    def test_the_same_number_with_another_start_time_is_a_stranger(self):
        path = f"/proc/{self.spawn('cat').pid}/stat"
        fields = Path(path).read_text().split()
        fields[21] = str(int(fields[21]) + 1)
        self.check_stranger(path, " ".join(fields), fields[0])
