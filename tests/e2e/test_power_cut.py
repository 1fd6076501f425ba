"""Which jobs a power cut leaves in doubt. Here a cut kills all, and takes the ledger with it."""

import signal
from collections import Counter

from harness import send_signal, stop, until
from stored import StoredDaemonTest

LIMIT = 16


class PowerCut(StoredDaemonTest):
    def assert_only_those_that_began_are_interrupted(self, is_long):
        gate = self.gate()
        self.phasectl("queue", "q", "--limit", LIMIT)
        self.add_each(("long" if is_long(index) else "short" for index in range(1000)),
                      "--queue", "q", "-c", f"[ $1 = short ] || {{ {gate.script}; }}")
        begun = gate.reached(LIMIT)
        self.finish("--in", "300ms", "--", "true")  # twice an intent's longest life, then a sync

        stop(self.daemon)
        until(lambda: send_signal(self.keepers() + self.commands(), signal.SIGKILL)
              or not self.keepers() + self.commands())
        (self.state / "ledger").unlink()
        self.daemon = self.start_daemon()
        self.wait(*begun, status=1)
        self.assertEqual(Counter(self.states())["interrupted"], LIMIT)

    def test_a_short_command_among_long_ones(self):
        self.assert_only_those_that_began_are_interrupted(lambda index: index % 5 != 0)

    def test_long_commands_after_many_short_ones(self):
        self.assert_only_those_that_began_are_interrupted(lambda index: index >= 300)
