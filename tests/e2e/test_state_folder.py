"""The state folder and its files are removed, moved, copied and restored under a daemon."""

import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from harness import BUILD, job, processes, send_signal, stop, until
from stored import StoredDaemonTest


def copy(source, target):
    subprocess.run(["cp", "-a", source, target], check=True)


def empty(folder):
    subprocess.run(["find", folder, "-mindepth", "1", "-delete"], check=True)


class StateTest(StoredDaemonTest):
    def setUp(self):
        super().setUp()
        self.store = self.state / "store.db"
        self.aside = self.state.with_name("aside")
        self.there = {"env": os.environ | {"PHASE_STATE_DIR": str(self.aside)}}

    def assert_makes_way(self, cause):
        self.assertEqual(self.daemon.wait(), 1)
        self.assertRegex(self.daemon.stderr.read(), f"stopping: .*{cause}")
        self.daemon = self.start_daemon()

    def stop_all(self):
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        until(lambda: not self.keepers())

    def start_gated(self, rest=""):
        gate = self.gate()
        added = self.add("-c", f"{gate.script}; {rest}")
        gate.reached()
        return gate, added


class Removed(StateTest):
    def test_the_daemon_makes_way_when_its_folder_goes(self):
        def replace():
            self.state.rename(self.state.with_name("replaced"))
            self.state.mkdir(0o700)

        for change in (lambda: shutil.rmtree(self.state), lambda: self.state.rename(self.aside),
                       lambda: empty(self.state), replace):
            self.add("--every", "1h", "--", "true")
            change()
            self.assert_makes_way("was removed")
            self.assertEqual(self.records(), {})

    def test_a_parent_or_a_link_on_the_way_counts(self):
        self.stop_all()
        Path("real").mkdir()
        Path("link").symlink_to("real")
        os.environ["PHASE_STATE_DIR"] = str(self.work / "link/state")
        self.daemon = self.start_daemon()
        Path("real").rename("moved")
        self.assertEqual(self.daemon.wait(), 1)
        Path("moved").rename("real")
        self.daemon = self.start_daemon()
        Path("link").unlink()
        self.assertEqual(self.daemon.wait(), 1)

    def test_a_connected_client_gets_the_cause_and_no_acknowledgement(self):
        self.add("--in", "1h", "--", "true")
        client = self.connect()
        shutil.rmtree(self.state)
        client.submit({"exec": {"argv": [b"touch", bytes(self.work / "ran")], "detach": True}})
        replies = list(iter(client.receive, None))
        self.assertEqual([reply.event.error.code for reply in replies if reply.HasField("event")
                          and reply.event.error.code != "ESTALE"], [])
        self.assertIn("was removed", replies[-1].fatal.message)
        self.assertEqual(self.daemon.wait(), 1)
        self.assertFalse(Path("ran").exists())

    def test_the_next_command_gets_a_new_daemon_at_once(self):
        self.add("--in", "1h", "--", "true")
        self.store.unlink()
        self.assertEqual(self.output_of("--", "echo", "new"), "new\n")
        self.assertEqual((self.daemon.wait(), self.states()), (1, ["ok"]))

    def test_a_late_daemon_and_keeper_leave_their_successors_files_alone(self):
        gate, old = self.start_gated("echo old; touch printed")
        [keeper] = self.keepers()
        first = self.daemon
        send_signal([first.pid, keeper], signal.SIGSTOP)
        shutil.rmtree(self.state)
        self.daemon = self.start_daemon()
        self.assertEqual(self.finish("--", "echo", "new"), old)
        gate.open()
        until(Path("printed").exists)
        send_signal([first.pid, keeper], signal.SIGCONT)
        self.assertEqual(first.wait(), 1)
        until(lambda: keeper not in self.keepers())
        self.assertEqual(self.connect().status().pid, self.daemon.pid)
        self.restart()
        self.assertEqual(self.log(old), "new\n")

    def test_a_keeper_writes_no_log_into_a_folder_that_was_emptied(self):
        gate, old = self.start_gated("echo old; touch printed")
        [keeper] = self.keepers()
        send_signal([keeper], signal.SIGSTOP)
        self.addCleanup(send_signal, [keeper], signal.SIGCONT)
        stop(self.daemon)
        empty(self.state)
        self.daemon = self.start_daemon()
        self.assertEqual(self.finish("--", "echo", "new"), old)
        gate.open()
        until(Path("printed").exists)
        send_signal([keeper], signal.SIGCONT)
        until(lambda: keeper not in self.keepers())
        self.assertEqual(self.log(old), "new\n")

    def test_without_its_write_ahead_log_no_job_is_lost(self):
        added = self.add("--in", "1h", "--", "true")
        (self.state / "store.db-wal").unlink()
        self.assert_makes_way("store.db-wal")
        self.assertEqual(self.states(added), ["waiting"])

    def test_the_sockets_are_made_again(self):
        self.stop_all()
        named = self.work / "named"
        self.daemon = self.start_daemon(env=os.environ | {"PHASE_SOCKET": str(named)})
        for self.socket in 2 * (named, self.socket):
            self.socket.unlink()
            until(self.socket.exists)
            self.assertEqual(self.connect().status().pid, self.daemon.pid)

    def test_the_keeper_makes_its_socket_again(self):
        gate, added = self.start_gated()
        (self.state / "keeper").unlink()
        self.restart()
        self.finish("--queue", "other", "--", "true")
        gate.open()
        self.wait(added)

    def test_a_keeper_that_cannot_be_reached_is_named(self):
        self.start_gated()
        send_signal(self.keepers(), signal.SIGSTOP)
        self.addCleanup(send_signal, self.keepers(), signal.SIGCONT)
        (self.state / "keeper").unlink()
        self.restart()
        added = self.add("--queue", "other", "--", "true")
        self.assertIn(f"{self.state}/keeper was removed", self.show(added)["reason"])

    def test_the_keeper_writes_its_ledger_again(self):
        gate, added = self.start_gated("exit 3")
        stop(self.daemon)
        (self.state / "ledger").unlink()
        gate.open()
        until(lambda: not self.keepers())
        self.daemon = self.start_daemon()
        self.wait(added, status=3)

    def test_an_old_ledger_copied_over_it_repeats_no_command(self):
        self.finish("--", "true")
        old = (self.state / "ledger").read_bytes()
        gate, added = self.start_gated()
        (self.state / "ledger").write_bytes(old)
        gate.open()
        self.wait(added, status=1)
        self.assertEqual((self.states(added), gate.reached()), (["interrupted"], [added]))

    def test_nor_does_one_that_the_keeper_meets_in_the_middle_of_the_copy(self):
        self.finish("--", "true")
        old = (self.state / "ledger").read_bytes()
        gate, added = self.start_gated()
        stop(self.daemon)
        with open(self.state / "ledger", "wb") as emptied:
            gate.open(2)
            until(lambda: not self.keepers())
            emptied.write(old)
        self.daemon = self.start_daemon()
        self.wait(added, status=1)
        self.assertEqual((self.states(added), gate.reached()), (["interrupted"], [added]))

    def test_touching_its_files_changes_nothing(self):
        self.add("--in", "1h", "--", "true")
        for path in self.store, self.state / "store.db-wal", self.state / "stray":
            path.touch()
        self.assertEqual(self.connect().status().pid, self.daemon.pid)


class Moved(StateTest):
    def move(self):
        self.state.rename(self.aside)
        os.environ["PHASE_STATE_DIR"] = str(self.aside)

    def test_at_rest(self):
        old = self.finish("--", "echo", "old")
        self.stop_all()
        self.move()
        self.daemon = self.start_daemon()
        self.assertEqual((self.log(old), self.output_of("--", "echo", "new")), ("old\n", "new\n"))

    def test_a_running_command_goes_along(self):
        gate, added = self.start_gated("echo done")
        self.move()
        self.assert_makes_way("was removed, moved")
        gate.open()
        self.wait(added)
        self.assertEqual(self.log(added), "done\n")
        self.assertFalse(self.state.exists())


class Copied(StateTest):
    def open_copy(self, added):
        copy(self.state, self.aside)
        daemon = self.start_daemon(**self.there)
        self.phasectl("wait", added, status=1, **self.there)
        self.assertIn("interrupted", self.phasectl("list", **self.there).stdout)
        self.assertEqual(stop(daemon, signal.SIGTERM), 0)
        until(lambda: not processes(
            lambda folder: bytes(self.aside) in (folder / "cmdline").read_bytes()))

    def test_a_copy_signals_nothing_and_repeats_nothing(self):
        gate, added = self.start_gated()
        self.open_copy(added)
        gate.open()
        self.wait(added)
        self.assertEqual(gate.reached(), [added])

    def test_a_copy_runs_no_stop_command(self):
        _, added = self.start_gated()
        argv = (b"/bin/touch", bytes(self.work / "stopped"))
        start = b"".join(b"\x1a" + bytes([len(word)]) + word for word in argv)  # a packed Start
        (self.state / "stoppers").mkdir()
        (self.state / f"stoppers/{added}.1").write_bytes(len(start).to_bytes(4, "little") + start)
        self.open_copy(added)
        self.assertFalse(Path("stopped").exists())
        send_signal(self.keepers(), signal.SIGKILL)
        self.wait(added, status=1)
        self.assertTrue(Path("stopped").exists())

    def test_a_ledger_without_identity_is_told_from_its_copy(self):
        gate, added = self.start_gated()
        self.finish("--queue", "other", "--", "sleep", "0.02")  # files are dated by a coarse clock
        stop(self.daemon)
        send_signal(self.keepers(), signal.SIGKILL)
        until(lambda: not self.keepers())
        with open(self.state / "ledger", "r+b") as ledger:
            ledger.seek(64)  # the first release left the header's rest at zero
            ledger.write(bytes(64))
        self.open_copy(added)
        self.assertTrue(self.commands())
        self.daemon = self.start_daemon()
        self.wait(added, status=1)
        self.assertEqual((self.commands(), gate.reached()), ([], [added]))


class Restored(StateTest):
    def back_up(self):
        self.stop_all()
        shutil.copy(self.store, "backup")
        self.daemon = self.start_daemon()

    def restore(self):
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        shutil.copy("backup", self.store)
        self.daemon = self.start_daemon()

    def test_a_new_job_gets_no_id_that_has_a_log_or_is_running(self):
        self.finish("--", "true")
        self.back_up()
        self.finish("--", "echo", "old")
        gate, running = self.start_gated("exit 3")
        self.restore()
        gate.open()
        added = self.finish("--", "true")
        self.assertEqual((added, self.log(added)), (running + 1, ""))

    def test_a_job_that_runs_again_shows_no_earlier_output(self):
        self.phasectl("queue", "default", "--pause")
        added = self.add("-c", "test -e ran || echo first; touch ran")
        self.back_up()
        self.phasectl("queue", "default", "--resume")
        self.wait(added)
        self.restore()
        self.phasectl("queue", "default", "--resume")
        self.wait(added)
        self.assertEqual(self.log(added), "")

    def test_an_attempt_that_the_store_does_not_know_gives_way_to_the_next(self):
        self.phasectl("queue", "default", "--pause")
        gate = self.gate()
        added = self.add("-c", f"test -e ran || {{ touch ran; {gate.script}; }}; echo again")
        self.back_up()
        self.phasectl("queue", "default", "--resume")
        gate.reached()
        self.restore()
        self.phasectl("queue", "default", "--resume")
        self.wait(added)
        self.assertEqual((self.log(added), self.show(added)["attempt"]), ("again\n", 2))
        until(lambda: not self.commands())

    def test_under_a_daemon_the_restored_store_stays_whole(self):
        kept = self.add("--in", "1h", "--", "true")
        for restore in shutil.copy, os.rename:
            self.back_up()
            self.add_each(range(3000), "--in", "1h", "--", "true")
            self.restart(signal.SIGTERM)
            self.add("--in", "1h", "--", "true")
            restore("backup", self.store)
            self.assert_makes_way("store.db was")
            self.assertEqual(list(self.records()), [kept])

    def test_a_missing_log_is_said_to_be(self):
        added = self.finish("--retry", 1, "--backoff", "1ms", "-c", "echo out; false", status=1)
        (self.state / f"logs/{added}/2.0").unlink()
        self.assertIn("part of the log", self.phasectl("log", added, status=1).stderr)
        shutil.rmtree(self.state / "logs")
        self.assertIn(f"the log of job {added} is missing",
                      self.phasectl("log", added, status=1).stderr)


class Locked(StateTest):
    def test_no_job_can_drop_the_lock(self):
        self.add("--in", "1h", "--", "true")
        self.submit(job("read", "read", path=str(self.store)))
        with closing(sqlite3.connect(self.store, timeout=0)) as other:
            with self.assertRaisesRegex(sqlite3.OperationalError, "locked"):
                other.execute("SELECT * FROM jobs")
        self.add("--in", "1h", "--", "true")
        self.restart()
        self.assertEqual(self.states(), ["waiting", "waiting"])

    def test_it_waits_for_another_program_and_then_names_the_cause(self):
        self.add("--in", "1h", "--", "true")
        self.stop_all()
        with closing(sqlite3.connect(self.store)) as other:
            other.execute("SELECT * FROM jobs").fetchall()
            self.assertIn("sqlite3, has the store", self.refused("list"))
            daemon = self.spawn(BUILD / "phased", cwd="/")
            until(lambda: daemon.pid in processes(lambda folder: any(
                fd.readlink() == self.store for fd in (folder / "fd").iterdir())))
        self.assertIn("ready", daemon.stderr.readline())
        self.assertEqual(self.states(), ["waiting"])
