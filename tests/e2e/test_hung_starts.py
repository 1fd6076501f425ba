"""Commands that cannot get as far as their program: on a mount that hangs, or a stopped keeper."""

import os
import shutil
import signal
from pathlib import Path

from hanging_mount import HangingMount
from harness import BUILD, send_signal, stop, until
from stored import StoredDaemonTest, StoredTest, lines


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


class OnAMountThatHangs(StoredTest):
    def setUp(self):
        super().setUp()
        self.mount = HangingMount(self)
        self.daemon = self.start_daemon()
        self.phasectl("queue", "hung", "--limit", 1, "--pause")
        self.record_run = ["-c", f"echo $PHASE_ATTEMPT >>{self.work}/ran"]

    def hang(self, *arguments, **options):
        """Gives the job, and the pid of its process, which hangs."""
        added = self.add("--queue", "hung", *arguments, **options)
        self.mount.hang()
        self.phasectl("queue", "hung", "--resume")
        self.mount.await_hung()
        return added, until(lambda: self.show(added).get("pid"))

    def hang_in_output(self, *policies):
        return self.hang("--output", self.mount.path / "out", *policies, *self.record_run)

    def assert_never_runs(self, pid):
        self.mount.resume()
        until(lambda: not is_alive(pid))
        self.assertEqual(lines("ran"), [])

    def assert_can_be_cancelled(self, added, pid):
        self.assertEqual(self.output_of("--", "echo", "other"), "other\n")
        self.phasectl("cancel", added)
        self.wait(added, status=1)
        self.assertEqual(self.states(added), ["cancelled"])
        self.assert_never_runs(pid)

    def test_its_output(self):
        self.assert_can_be_cancelled(*self.hang_in_output())

    def test_its_directory(self):
        self.assert_can_be_cancelled(*self.hang(*self.record_run, cwd=self.mount.path))

    def test_its_program(self):
        shutil.copy("/bin/sh", self.mount.files)
        self.assert_can_be_cancelled(*self.hang("--", self.mount.path / "sh", *self.record_run))

    def test_a_folder_of_its_path(self):
        environment = os.environ | {"PATH": f"{self.mount.path}:{os.environ['PATH']}"}
        self.assert_can_be_cancelled(*self.hang("--", "sh", *self.record_run, env=environment))

    def test_it_runs_when_the_mount_is_back(self):
        added, _ = self.hang_in_output()
        self.restart()
        self.mount.resume()
        self.wait(added)
        self.assertEqual(lines("ran"), ["1"])

    def test_many_hang_at_once_and_each_runs_its_own_command(self):
        self.phasectl("queue", "hung", "--limit", 40)
        ids = self.add_each(range(40), "--queue", "hung", "--output", self.mount.path / "out",
                            "-c", f"echo $1 >>{self.work}/ran")
        self.mount.hang()
        self.phasectl("queue", "hung", "--resume")
        until(lambda: all(self.records()[each].get("pid") for each in ids))
        self.assertEqual(self.output_of("--", "echo", "other"), "other\n")
        self.mount.resume()
        self.wait(*ids)
        self.assertEqual(sorted(map(int, lines("ran"))), list(range(40)))

    def test_its_timeout_holds_and_so_do_those_of_others(self):
        added = self.add("--queue", "hung", "--timeout", "1s", "--output", self.mount.path / "out",
                         *self.record_run)
        self.mount.hang()
        self.phasectl("queue", "hung", "--resume")
        self.finish("--timeout", "100ms", "--", "sleep", "1000", status=124)
        self.wait(added, status=124)

    def test_a_pause_puts_it_back_in_its_queue(self):
        added, pid = self.hang_in_output()
        self.phasectl("queue", "hung", "--pause")
        until(lambda: self.states(added) == ["queued"])
        self.assert_never_runs(pid)
        self.phasectl("queue", "hung", "--resume")
        self.wait(added)
        self.assertEqual(lines("ran"), ["1"])

    def test_it_holds_nothing_of_the_keeper_or_of_other_commands(self):
        gate = self.gate()
        self.spawn(BUILD / "phasectl", "run", "-c", gate.script)
        gate.reached()
        _, pid = self.hang_in_output()
        self.assertEqual(sorted(os.listdir(f"/proc/{pid}/fd")), ["0", "1", "2", "3"])

    def test_the_next_keeper_takes_over_and_it_never_runs(self):
        added, pid = self.hang_in_output()
        send_signal(set(self.keepers()) - {pid}, signal.SIGKILL)
        self.wait(added, status=1)
        self.assertEqual(self.states(added), ["interrupted"])
        self.finish("--", "true")
        self.assert_never_runs(pid)

    def test_a_stop_command_holds_up_no_other(self):
        gate = self.gate()
        Path("srun").write_text(f"#!/bin/sh\n{gate.script}\n")
        Path("srun").chmod(0o700)
        for name in "squeue", "scancel":
            shutil.copy("/bin/true", self.mount.files / name)
        self.phasectl("queue", "cluster", "--slurm", "")
        path = f"{self.work}:{self.mount.path}:{os.environ['PATH']}"
        added = self.add("--queue", "cluster", "--", "true", env=os.environ | {"PATH": path})
        gate.reached()
        self.mount.hang()
        self.phasectl("cancel", added)
        self.mount.await_hung()
        self.assertEqual(self.output_of("--", "echo", "other"), "other\n")
        self.mount.resume()
        self.wait(added, status=1)


class WithAStoppedKeeper(StoredDaemonTest):
    def send_starts(self, count, script="echo $1 >>ran"):
        self.phasectl("queue", "q", "--limit", count)
        self.finish("--", "true")
        send_signal(self.keepers(), signal.SIGSTOP)
        self.addCleanup(send_signal, self.keepers(), signal.SIGCONT)
        ids = self.add_each(range(count), "--queue", "q", "-c", script)
        until(lambda: set(self.states(*ids)) == {"running"})
        return ids

    def assert_none_starts_after_a_cancel(self, count):
        ids = self.send_starts(count)
        self.phasectl("cancel", *ids)
        send_signal(self.keepers(), signal.SIGCONT)
        self.wait(*ids, status=1)
        self.assertEqual((set(self.states(*ids)), lines("ran")), ({"cancelled"}, []))
        self.assertEqual({self.records()[each].get("attempts", 0) for each in ids[:3]}, {0})

    def test_none_starts_after_its_cancel(self):
        self.assert_none_starts_after_a_cancel(1)

    def test_nor_if_the_cancel_had_no_room_in_the_socket(self):
        self.assert_none_starts_after_a_cancel(500)

    def test_nor_if_the_daemon_died_with_it(self):
        ids = self.send_starts(500)
        self.phasectl("cancel", *ids)
        stop(self.daemon)
        send_signal(self.keepers(), signal.SIGCONT)
        self.wait(*ids, status=1)
        self.assertEqual((set(self.states(*ids)), lines("ran")), ({"cancelled"}, []))

    def test_a_signal_reaches_one_that_has_only_just_been_made(self):
        ids = self.send_starts(20, "exec sleep 1000")
        self.phasectl("kill", "--signal", "KILL", *ids)
        send_signal(self.keepers(), signal.SIGCONT)
        until(lambda: set(self.states(*ids)) == {"failed"})

    def test_none_starts_after_a_pause(self):
        ids = self.send_starts(3)
        self.phasectl("queue", "q", "--pause")
        send_signal(self.keepers(), signal.SIGCONT)
        until(lambda: set(self.states(*ids)) == {"queued"})
        self.assertEqual(lines("ran"), [])
        self.phasectl("queue", "q", "--resume")
        self.wait(*ids)
        self.assertEqual(sorted(lines("ran")), ["0", "1", "2"])
