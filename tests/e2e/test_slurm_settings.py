"""A queue's settings for Slurm. What needs a cluster is in tests/slurm."""

import json
import os

from stored import StoredDaemonTest


class Settings(StoredDaemonTest):
    def queue(self, *arguments):
        status = json.loads(self.phasectl("queue", "--json", *arguments).stdout)
        return status.get("slurm", False), status.get("srun_arguments", ""), status["limit"]

    def test_they_are_shown_kept_and_turned_off(self):
        self.assertEqual(self.queue("q", "--slurm", "-p 'a b'"), (True, "-p 'a b'", 100))
        self.restart()
        self.assertIn("srun -p 'a b'", self.phasectl("queue").stdout)
        self.assertEqual(self.queue("q", "--limit", "3"), (True, "-p 'a b'", 3))
        self.assertEqual(self.queue("q", "--slurm", ""), (True, "", 3))
        self.assertEqual(self.queue("q", "--local"), (False, "", 3))
        self.assertEqual(self.queue("other", "--slurm", "", "--limit", "2"), (True, "", 2))

    def test_bad_arguments_make_no_queue(self):
        for cause, typed in (("quote", "-p 'a"), ("backslash", "-p a\\"), ("4 KiB", "-v " * 2000),
                             ("options only", "srun -p a"), ("options only", "-n1 : -n2"),
                             ("by name", "-J mine"), ("by name", "-lJmine"), ("--quiet", "-n1 -vv"),
                             ("your own", "--uid=nobody"),
                             ("--quiet", "--verbose"), ("SLURM_CLUSTERS", "--clusters=far")):
            self.assertIn(cause, self.refused("queue", "bad", "--slurm", typed))
        self.assertIn("contradict", self.refused("queue", "bad", "--slurm", "", "--local"))
        self.assertNotIn("bad", self.phasectl("queue").stdout)

    def test_a_missing_srun_is_named(self):
        self.queue("q", "--slurm", "")
        added = self.finish("--queue", "q", "/bin/true", status=127,
                            env=os.environ | {"PATH": str(self.work)})
        self.assertIn("cannot run srun", self.show(added)["reason"])
