"""Processes that commands leave in the background, more than the keeper has descriptors for."""

import resource
import signal

from harness import send_signal, until
from stored import StoredTest

COUNT = 330


class Leftovers(StoredTest):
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
