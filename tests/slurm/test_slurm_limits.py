"""srun has the caller's limits, and passes them on as it would from the caller's shell."""

import test_slurm
from harness import BUILD


class Limits(test_slurm.SlurmTest):
    def test_a_task_has_the_callers_soft_limits(self):
        result = self.run_program("prlimit", "--nofile=300:", "--cpu=500:", BUILD / "phasectl",
                                  "run", "--queue", "q", "-c", "ulimit -Sn; ulimit -St")
        self.assertEqual(result.stdout, "300\n500\n")
