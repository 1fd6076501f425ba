"""A mount that hangs under a watch or a Unix socket holds up nothing else."""

import json
import signal
import subprocess
from pathlib import Path

from hanging_mount import HangingMount
from harness import cancel, job, names, outline, stop, until
from stored import StoredDaemonTest, StoredTest, lines

MORE_THAN_THE_THREADS = 40


class Hanging(StoredTest):
    def setUp(self):
        super().setUp()
        self.mount = HangingMount(self)
        (self.mount.files / "d").mkdir()
        self.hung = str(self.mount.path / "d")
        self.daemon = self.start_daemon()
        self.addCleanup(self.mount.switch.unlink, missing_ok=True)

    def assert_all_else_works(self):
        self.assert_serves()
        self.finish("true")
        events = self.submit(job("watch", "watch", path="f", count=1),
                             job("write", "write", path="f", data="x"))
        self.assertCountEqual(names(events), ["watch", "write"])

    def test_a_stored_watch_can_be_cancelled(self):
        self.mount.hang()
        added = self.add("--watch", self.hung, "true")
        self.mount.await_hung()
        self.assert_all_else_works()
        self.phasectl("cancel", added)
        self.assertEqual(self.show(added)["state"], "cancelled")

    def test_each_new_daemon_serves_and_stops(self):
        added = self.add("--watch", self.hung, "-c", "echo $PHASE_PATH >>ran")
        self.phasectl("shutdown")
        self.daemon.wait()
        self.mount.hang()
        self.daemon = self.start_daemon()
        self.mount.await_hung()

        # The old process may linger, for a thread that the kernel does not let go.
        self.phasectl("shutdown")
        stopped, self.daemon = self.daemon, self.start_daemon()
        self.assert_all_else_works()
        self.assertEqual(self.show(added)["state"], "waiting")
        self.mount.resume()
        self.assertEqual(stopped.wait(), 0)
        until(lambda: Path(self.hung, "f").write_text("") or lines("ran"))

    def test_a_daemon_that_is_killed_leaves_its_folder_to_the_next(self):
        self.mount.hang()
        self.add("--watch", self.hung, "true")
        self.mount.await_hung()
        killed = self.daemon
        client = self.connect()
        killed.kill()
        self.assertIsNone(client.receive())
        until(lambda: not subprocess.call(["flock", "--nonblock", self.state, "true"]))
        self.daemon = self.start_daemon()
        self.assert_all_else_works()
        self.mount.resume()
        self.assertEqual(stop(killed), -signal.SIGKILL)

    def test_many_use_up_no_threads(self):
        self.mount.hang()
        self.start_plan(*(job("hung", "watch", path=f"{self.hung}{i}")
                          for i in range(MORE_THAN_THE_THREADS)))
        for _ in range(MORE_THAN_THE_THREADS):
            self.start_plan(job("hung", "stat", path=self.hung))
        self.assert_all_else_works()

    def test_the_other_jobs_of_its_plan_go_on(self):
        self.mount.hang()
        for kind, fields in [("watch", {"path": self.hung}), ("listen", {"address": self.hung}),
                             ("connect", {"address": self.hung})]:
            events = self.submit(job("hung", kind, **fields),
                                 job("timer", "timer", after="1ms", then=[cancel("hung")]))
            self.assertEqual(outline(events), "timer@timers hung:cancelled@close")
        self.assert_all_else_works()

    def test_a_watch_that_does_not_enter_it(self):
        self.mount.hang()
        for options in ["--no-recursive"], ["--ignore", "mount", "--ignore", "hang"]:
            added = self.add("--watch", self.mount.path.parent, *options, "touch", "ran")
            until(lambda: self.mount.files.touch() or Path("ran").exists())
            self.phasectl("cancel", added)
            until(lambda: self.show(added)["state"] == "cancelled")
            Path("ran").unlink()

    def test_nor_does_it_hang_when_it_compares_times_after_a_restart(self):
        self.add("--watch", self.mount.path.parent, "--no-recursive",
                 "-c", 'echo "$PHASE_PATH" >>ran')
        self.phasectl("shutdown")
        self.daemon.wait()
        self.mount.hang()
        self.daemon = self.start_daemon()
        until(lambda: self.mount.files.touch() or str(self.mount.files) in lines("ran")
              or self.mount.switch.stat().st_size > 0)
        hung_calls = self.mount.switch.stat().st_size
        self.mount.resume()
        self.assertEqual(hung_calls, 0)

    def test_a_stored_connect(self):
        self.mount.hang()
        added = self.add("--port", f"{self.hung}/socket", "true")
        self.mount.await_hung()
        self.assert_all_else_works()
        self.phasectl("cancel", added)
        self.phasectl("shutdown")
        stopped, self.daemon = self.daemon, self.start_daemon()
        self.assert_serves()
        self.mount.resume()
        self.assertEqual(stopped.wait(), 0)

    def test_what_changed_while_it_hung_is_reported(self):
        (self.mount.files / "d/old").touch()
        self.mount.hang()
        plan = self.start_plan(job("w", "watch", path=self.hung, recursive=True))
        (self.mount.files / "d/old").write_text("x")
        self.mount.resume()
        event = json.loads(plan.stdout.readline())
        self.assertEqual((event["change"], event["path"]), ("modified", f"{self.hung}/old"))


class HearsFromItsStart(StoredDaemonTest):
    def test_a_later_job_of_the_same_callback(self):
        for i in range(30):
            Path(f"d/{i}/deep").mkdir(parents=True)
            events = self.submit(job("watch", "watch", path="d", recursive=True, count=1),
                                 job("write", "write", path=f"d/{i}/deep/f", data="x"))
            self.assertIn(f"d/{i}/deep/f", [event.get("path") for event in events])

    def test_a_later_job_of_a_stored_plan(self):
        Path("d").mkdir()
        self.wait(self.detach(job("first", "write", path="before", data="x"),
                              job("watch", "watch", path="d", count=1),
                              job("write", "write", path="d/f", data="x")))

    def test_a_change_right_after_an_add(self):
        for i in range(3000):
            Path(f"d/{i}").mkdir(parents=True)
        for i in range(0, 3000, 300):
            added = self.add("--watch", "d", "touch", f"ran{i}")
            Path(f"d/{i}/f").touch()
            until(Path(f"ran{i}").exists)
            self.phasectl("cancel", added)
