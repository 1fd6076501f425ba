"""Commands that are added from inside a Slurm job, and stops that are many or go wrong."""

import os
import shutil
from pathlib import Path

import test_slurm
from harness import BUILD, until
from stored import lines

PRINT = "env | grep -E '^(SLURM|SRUN)' | sort"
OF_EACH_JOB = ("_ID=", "ID=", "_NAME=", "PORT=")


class Allocation(test_slurm.SlurmTest):
    def setUp(self):
        super().setUp()
        self.phasectl("queue", "q", "--slurm", "--nodelist=n1", "--pause")

    def assert_as_from_outside(self, *wrapper):
        """The wrapper's job has ended before the two commands start."""
        add = ("add", "--queue", "q", "--name", "inside", "-c", PRINT)
        Path("add.sh").write_text(f'#!/bin/sh\n[ "${{SLURM_PROCID:-0}}" = 0 ] || exit 0\n'
                                  f'exec {BUILD}/phasectl "$@"\n')
        Path("add.sh").chmod(0o755)
        own = os.environ | {"SLURM_TIME_FORMAT": "relative", "SLURM_TIMELIMIT": "7"}
        self.run_program(*wrapper, "./add.sh", *add, env=own)
        self.phasectl("queue", "q", "--resume")
        self.wait("inside")
        inside, outside = ([line for line in log.splitlines()
                            if not any(part in line for part in OF_EACH_JOB)]
                           for log in (self.log("inside"),
                                       self.output_of("--queue", "q", "-c", PRINT, env=own)))
        self.assertEqual(inside, outside)
        self.assertLessEqual({"SLURM_NTASKS=1", "SLURM_TIMELIMIT=7"}, set(inside))

    def test_salloc(self):
        self.assert_as_from_outside("salloc", "-v", "-n2", "-N2", "--overcommit", "--no-kill",
                                    "--distribution=cyclic", "--mem=1", "--threads-per-core=1")

    def test_sbatch(self):
        self.assert_as_from_outside("sbatch", "--wait", "--array=3", "-N2", "--ntasks-per-node=1",
                                    "--cpus-per-task=1", "--mem-per-cpu=1", "--open-mode=append",
                                    "--mem-bind=none", "--acctg-freq=task=9", "--export=ALL")

    def test_srun(self):
        self.assert_as_from_outside("srun", "-v", "-n2", "--label", "--cpu-bind=none",
                                    "--distribution=plane=1", "--mpi=pmi2")

    def test_settings_hold_outside_an_allocation(self):
        self.phasectl("queue", "q", "--slurm", "", "--resume")
        own = os.environ | {"SLURM_NTASKS": "2", "SLURM_DEBUG": "2"}
        self.assertEqual(self.output_of("--queue", "q", "echo", "x", env=own), "x\nx\n")


class ManyAtOnce(test_slurm.SlurmTest):
    def count_squeue(self):
        """Gives an environment whose squeue notes each call, and fails while `down` exists."""
        Path("bin").mkdir()
        Path("bin/squeue").write_text(
            f'#!/bin/sh\necho "$*" >>{self.work}/calls\n[ -e {self.work}/down ] && exit 1\n'
            f'exec {shutil.which("squeue")} "$@"\n')
        Path("bin/squeue").chmod(0o755)
        return os.environ | {"PATH": f"{self.work}/bin:{os.environ['PATH']}"}

    def test_they_share_each_squeue(self):
        ids = self.phasectl("add", "--queue", "q", "--each", "-", "--", *test_slurm.REMOTE,
                            test_slurm.STUBBORN, input="x\n" * 100,
                            env=self.count_squeue()).stdout.split()
        until(lambda: len(self.squeue()) == 100 and lines("trace"))
        self.phasectl("cancel", *ids)
        self.wait("--queue", "q", status=1)
        self.assertEqual((self.squeue(), set(self.states())), ([], {"cancelled"}))
        calls = lines("calls")
        self.assertLess(len(calls), len(ids))
        self.assertEqual([call for call in calls if "--me" not in call.split()], [])

    def test_a_job_is_not_taken_for_gone_while_squeue_fails(self):
        added = self.add("--queue", "q", "--", *test_slurm.REMOTE, test_slurm.TIDY,
                         env=self.count_squeue())
        until(lambda: lines("trace"))
        Path("down").touch()
        self.phasectl("cancel", added)
        until(lambda: len(lines("calls")) > 3 and "tidied" in lines("trace"))
        self.assertEqual(self.states(added), ["running"])
        Path("down").unlink()
        self.assert_ended(added, "cancelled", "began", "tidied")


class Unconfirmed(test_slurm.SlurmTest):
    def test_a_job_that_may_still_run_is_not_retried(self):
        Path("bin").mkdir()
        Path("bin/srun").symlink_to(shutil.which("srun"))  # and no squeue to ask
        added = self.finish("--queue", "q", "--timeout", "1s", "--retry", "3", "--backoff", "0",
                            "--", shutil.which("sleep"), "999", status=124,
                            env=os.environ | {"PATH": f"{self.work}/bin"})
        self.assertEqual(self.show(added)["attempt"], 1)
        self.assertIn("did not confirm", self.show(added)["reason"])
        until(lambda: not self.squeue())
