"""A state folder under the released keeper, whose ledger does not name its own file."""

import os
import signal
import subprocess

from harness import processes, stop, until
from released import RELEASED, require_released
from stored import StoredTest


def setUpModule():
    require_released()


class ReleasedKeeper(StoredTest):
    def setUp(self):
        super().setUp()
        daemon = self.spawn(RELEASED / "phased", cwd="/")
        self.assertIn("ready", daemon.stderr.readline())
        self.running = self.gate()
        self.added = int(self.run_program(RELEASED / "phasectl", "add", "-c",
                                          self.running.script).stdout)
        self.running.reached()
        self.assertEqual(stop(daemon, signal.SIGTERM), 0)

    def finish_in_place(self):
        self.running.open()
        self.wait(self.added)
        self.assertEqual(self.running.reached(), [self.added])

    def test_no_command_runs_without_an_option_that_it_lacks(self):
        self.phasectl("queue", "default", "--limit", "2")
        self.assertEqual(self.output_of("--env", "A=1", "--chdir", "/", "-c", "echo $A $PWD"),
                         "1 /\n")
        for options in ["--merge"], ["--grace", "1m"], ["--stop-signal", "INT"]:
            added = self.finish(*options, "true", status=126)
            self.assertIn("keeper of version 0.1.0", self.show(added)["reason"])
        self.assertIn("0.1.0", self.refused("pause", self.added))
        self.finish_in_place()

    def test_a_copy_is_harmless(self):
        for option in "-a", "-r":
            copy = self.state.with_name(f"copy{option}")
            subprocess.run(["cp", option, self.state, copy], check=True)
            there = {"env": os.environ | {"PHASE_STATE_DIR": str(copy)}}
            daemon = self.start_daemon(**there)
            self.phasectl("wait", self.added, status=1, **there)
            self.assertEqual(stop(daemon, signal.SIGTERM), 0)
            until(lambda: not processes(
                lambda folder: bytes(copy) in (folder / "cmdline").read_bytes()))
        self.finish_in_place()

    def test_its_removed_socket_is_named_and_its_result_still_arrives(self):
        (self.state / "keeper").unlink()
        self.start_daemon()
        queued = self.add("--queue", "other", "--", "true")
        self.assertIn("keeper was removed", self.show(queued)["reason"])
        self.finish_in_place()
        self.wait(queued)
