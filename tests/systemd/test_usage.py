"""CPU time and the memory limit, where a command has a cgroup."""

from pathlib import Path

import host
from harness import until
from stored import lines


class InCgroup(host.TemplateTest):
    def setUp(self):
        super().setUp()
        self.systemctl("start", self.socket_unit)

    def test_a_process_that_has_daemonized_counts_towards_cpu_time(self):
        gate = self.gate()
        added = self.add("-c", "(env -i setsid sh -c 'echo $$ >pid; ulimit -t 1; "
                         f"while :; do :; done' &); {gate.script}")
        escaped = Path("/proc", until(lambda: lines("pid"))[0])
        until(lambda: not escaped.exists())
        gate.open()
        self.wait(added)
        self.assertGreater(self.show(added)["cpu_time"], 0.5)

    def test_and_towards_the_limit(self):
        added = self.add("--memory", "30M", "-c", "(env -i setsid sh -c "
                         "'(head -c 50M /dev/zero; sleep 999) | tail' &); sleep 999")
        until(lambda: self.states(added) == ["failed"])
        self.assertIn("memory limit", self.show(added)["reason"])
