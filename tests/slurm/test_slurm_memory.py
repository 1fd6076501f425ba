"""--memory is Slurm's to enforce."""

import test_slurm


class Memory(test_slurm.SlurmTest):
    def test_the_limit_overrides_the_queues_and_spares_srun(self):
        self.phasectl("queue", "q", "--slurm", "--mem=64M")
        added = self.finish("--queue", "q", "--memory", "1025K", "-c",
                            "sleep 0.3; printf %s $(squeue -h -j $SLURM_JOB_ID -o %m)")
        self.assertEqual(self.log(added), "2M")
        self.assertIsNone(self.show(added).get("peak_memory"))
