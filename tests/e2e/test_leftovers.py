"""Processes that commands leave in the background."""

import os
import resource
import signal

from harness import send_signal, stop, until
from stored import StoredTest

COUNT = 330


class MoreThanTheKeeperHasDescriptorsFor(StoredTest):
    def setUp(self):
        super().setUp()
        self.daemon = self.start_daemon(
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
        self.held = self.gate()
        self.ids = self.add_each(range(COUNT), "-c",
                                 f"echo early; ({self.held.script}; echo late $1) &")
        self.wait(*self.ids)
        self.held.reached(COUNT)

    def test_they_stop_no_new_command_and_are_still_logged(self):
        self.assertEqual(self.output_of("--", "echo", "new"), "new\n")
        self.held.open(COUNT)
        until(lambda: not self.commands())
        for index in range(0, COUNT, 7):
            until(lambda: self.log(self.ids[index]) == f"early\nlate {index}\n")

    def test_their_loggers_are_not_in_the_way_of_the_next_keeper(self):
        keeper = self.output_of("-c", "echo $PPID")
        send_signal([int(keeper)], signal.SIGKILL)
        self.assertNotEqual(self.output_of("-c", "echo $PPID"), keeper)


class LateOutput(StoredTest):
    def setUp(self):
        super().setUp()
        self.small = os.environ | {"PHASE_KEEP_MIB": "1"}
        self.daemon = self.start_daemon(env=self.small)
        self.held = self.gate()

    def leave(self, script):
        return self.finish("-c", f"echo early; ({self.held.script}; {script}) &")

    def assert_log_expires(self, added):
        until(lambda: self.show(added)["log_expired"])
        until(lambda: not (self.state / f"logs/{added}").exists())

    def test_it_counts_while_its_process_lives(self):
        added = self.leave("head -c 2M /dev/zero; sleep 1000")
        self.held.open()
        self.assert_log_expires(added)

    def test_its_last_bytes_count(self):
        added = self.leave("echo late")
        before = self.show(added)["log_size"]
        self.held.open()
        until(lambda: self.show(added)["log_size"] > before)

    def test_what_came_while_no_daemon_ran_counts(self):
        added = self.leave("head -c 2M /dev/zero")
        stop(self.daemon)
        self.held.open()
        until(lambda: not self.keepers())
        self.daemon = self.start_daemon(env=self.small)
        self.assert_log_expires(added)

    def test_that_of_a_lost_attempt_counts(self):
        added = self.add("-c", f"head -c 2M /dev/zero; {self.held.script}")
        self.held.reached()
        stop(self.daemon)
        until(lambda: send_signal(self.keepers() + self.commands(), signal.SIGKILL)
              or not self.keepers())
        (self.state / "ledger").unlink()
        self.daemon = self.start_daemon(env=self.small)
        self.assert_log_expires(added)
