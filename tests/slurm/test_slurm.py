"""Queues that run their commands on a real Slurm: `make deps test-slurm`."""

import os
import signal
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, processes, send_signal, stop, until
from stored import StoredDaemonTest, lines

# The nodes are on this machine, where the keeper would find a task by that variable.
REMOTE = ("env", "-u", "PHASE_RUN", "sh", "-c")
TIDY = ("trap 'sleep 1; echo tidied | tee -a trace; exit 3' TERM; echo began >>trace; "
        "while :; do sleep 1 & wait; done")  # its sleep may get the TERM before it does
STUBBORN = "trap '' TERM; echo began >>trace; sleep 999"
ONE_COPY = ("exec 9>lock; flock -n 9 || echo beside >>trace; [ $PHASE_ATTEMPT = 2 ] && exit; "
            + STUBBORN)


@unittest.skipUnless(os.environ.get("SLURM_CONF") == "/run/cluster/slurm.conf",
                     "needs root, for the cluster of tests/hosts/with-slurm.sh")
class SlurmTest(StoredDaemonTest):
    def setUp(self):
        super().setUp()
        self.phasectl("queue", "q", "--slurm", "")

    def squeue(self):
        return self.run_program("squeue", "--noheader", "--format=%T").stdout.split()

    def begin(self, script, *options):
        added = self.add("--queue", "q", *options, "--", *REMOTE, script)
        until(lambda: lines("trace"))
        return added

    def sruns(self):
        return processes(lambda folder: (folder / "comm").read_text() == "srun\n")

    def assert_ended(self, added, state, *trace):
        until(lambda: self.states(added)[0] not in ("queued", "running"))
        self.assertEqual(self.squeue(), [])
        self.assertEqual((self.show(added)["state"], lines("trace")), (state, list(trace)))
        self.assertEqual(list(self.state.glob("stoppers/*")), [])


class Running(SlurmTest):
    def test_it_has_the_environment_directory_and_input_of_its_caller(self):
        result = self.phasectl("run", "--stdin", "--queue", "q", "-c",
                               'echo "$SLURMD_NODENAME $MINE $PWD $(cat)"; echo e >&2; exit 7',
                               env=os.environ | {"MINE": "a  b"}, input="in", status=7)
        self.assertRegex(result.stdout, f"^n[12] a  b {self.work} in\n$")
        self.assertIn("e", result.stderr.split("\n"))

    def test_the_log_is_byte_for_byte(self):
        data = bytes(range(256)) * 1000 + b"\r\nno newline"
        Path("data").write_bytes(data)
        added = self.finish("--queue", "q", "cat", "data")
        self.assertEqual(subprocess.check_output([BUILD / "phasectl", "log", str(added)]), data)

    def test_a_command_is_never_taken_for_options(self):
        for words in (["--help", "-N", "9", "", "--", "a b"], [":", "-N9", "", "x", ":", "$HOME"]):
            self.assertEqual(self.output_of("--queue", "q", "--", "printf", "[%s]", *words),
                             "".join(f"[{word}]" for word in words))
        added = self.add("--queue", "q", "--", "--version")
        until(lambda: self.states(added) == ["failed"])
        self.assertIn("--version: No such file",
                      self.phasectl("log", added).stderr + self.log(added))

    def test_arguments_are_quoted_as_in_a_shell_and_outlast_a_restart(self):
        typed = """-w n2\t--export=ALL,A='$HOME `id` *'\\ "x\\y" \r\n"""
        self.phasectl("queue", "q", "--slurm", typed)
        self.restart()
        self.assertEqual(self.output_of("--queue", "q", "-c", 'printf %s "$SLURMD_NODENAME $A"'),
                         "n2 $HOME `id` * x\\y")

    def test_commands_spread_over_the_nodes(self):
        gate = self.gate()
        ids = self.add_each(range(4), "--queue", "q", "--", "sh", "-c",
                            f"echo $SLURMD_NODENAME; {gate.script}")
        gate.reached(4)
        gate.open(4)
        self.wait(*ids)
        self.assertEqual({self.log(each) for each in ids}, {"n1\n", "n2\n"})

    def test_its_own_variables_and_directory(self):
        os.mkdir("sub")
        added = self.finish("--queue", "q", "--clean-env", "--env", "PATH=/nowhere", "--env", "A=1",
                            "--chdir", "sub", "-c", 'echo "$PATH $A ${MINE-none} $(pwd)"',
                            env=os.environ | {"MINE": "1"})
        self.assertEqual(self.log(added), f"/nowhere 1 none {self.work}/sub\n")

    def test_merged_streams_keep_their_order(self):
        script = "for i in $(seq 200); do echo o$i; echo e$i >&2; done"
        self.assertEqual(self.output_of("--queue", "q", "--merge", "-c", script),
                         "".join(f"o{i}\ne{i}\n" for i in range(1, 201)))

    def test_a_retry(self):
        added = self.finish("--queue", "q", "--retry", "1", "-c", "[ $PHASE_ATTEMPT = 2 ]")
        self.assertEqual(self.show(added)["attempt"], 2)

    def test_local_turns_it_off(self):
        self.phasectl("queue", "q", "--local")
        self.assertEqual(self.output_of("--queue", "q", "-c", "echo $SLURM_JOB_ID"), "\n")


class Stopping(SlurmTest):
    def test_a_cancel_lets_the_task_clean_up(self):
        added = self.begin(TIDY)
        self.phasectl("cancel", added)
        self.assert_ended(added, "cancelled", "began", "tidied")
        self.assertIn("tidied", self.log(added))

    def test_its_own_stop_signal_and_grace(self):
        slow = TIDY.replace("TERM", "USR1").replace("sleep 1; echo", "sleep 7; echo")
        added = self.begin(slow, "--stop-signal", "USR1", "--grace", "1h", "--clean-env")
        self.phasectl("cancel", added)
        self.assert_ended(added, "cancelled", "began", "tidied")

    def test_kill_follows(self):
        added = self.begin(STUBBORN)
        self.phasectl("cancel", added)
        self.assert_ended(added, "cancelled", "began")

    def test_the_variables_of_the_caller_do_not_hide_the_job(self):
        hiding = {"SQUEUE_PARTITION": "none", "SCANCEL_PARTITION": "none", "SLURM_JOB_ID": "9999"}
        added = self.add("--queue", "q", "--", *REMOTE, TIDY, env=os.environ | hiding)
        until(lambda: lines("trace"))
        self.phasectl("cancel", added)
        self.assert_ended(added, "cancelled", "began", "tidied")

    def test_a_pending_job_is_withdrawn(self):
        self.phasectl("queue", "q", "--slurm", "--begin=now+1hour")
        added = self.add("--queue", "q", "touch", "trace")
        until(lambda: self.squeue() == ["PENDING"])
        self.phasectl("cancel", added)
        self.assert_ended(added, "cancelled")

    def test_a_timeout_at_any_moment_of_the_start_leaves_nothing(self):
        for milliseconds in (1, 5, 10, 20, 40, 80):
            added = self.add("--queue", "q", "--timeout", f"{milliseconds}ms", "--",
                             *REMOTE, "sleep 999")
            self.assert_ended(added, "timeout")

    def test_a_timeout_needs_no_daemon(self):
        added = self.begin(TIDY, "--timeout", "5s")
        stop(self.daemon)
        until(lambda: not self.keepers())
        self.assertEqual(self.squeue(), [])
        self.daemon = self.start_daemon()
        self.assert_ended(added, "timeout", "began", "tidied")


class Losses(SlurmTest):
    """The retry must not run beside the first attempt."""

    def setUp(self):
        super().setUp()
        self.added = self.begin(ONE_COPY, "--retry", "1", "--backoff", "0")

    def assert_retried_alone(self):
        self.wait(self.added)
        self.assertEqual((lines("trace"), self.show(self.added)["attempt"]), (["began"], 2))
        until(lambda: not self.squeue())

    def test_of_the_keeper(self):
        send_signal(self.keepers(), signal.SIGKILL)
        self.assert_retried_alone()

    def test_of_srun(self):
        send_signal(self.sruns(), signal.SIGSTOP)
        send_signal(self.sruns(), signal.SIGKILL)
        self.assert_retried_alone()

    def test_of_everything_and_the_ledger(self):
        stop(self.daemon)
        send_signal(self.sruns(), signal.SIGSTOP)
        send_signal(self.keepers() + self.sruns(), signal.SIGKILL)
        until(lambda: not self.keepers())
        (self.state / "ledger").unlink()
        self.daemon = self.start_daemon()
        self.assert_retried_alone()
