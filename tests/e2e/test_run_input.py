"""What the command of `phasectl run` reads."""

import os
import pty
from pathlib import Path

from harness import BUILD
from stored import StoredDaemonTest

NUMBERS = "".join(f"{number}\n" for number in range(1, 100001))


class RunInput(StoredDaemonTest):
    def shell(self, line):
        return self.run_program("sh", "-c", line).stdout

    def test_a_pipe_is_passed_on(self):
        self.shell("seq 100000 | phasectl run --queue lock -- gzip >x.gz")
        self.assertEqual(self.shell("gzip -dc x.gz"), NUMBERS)

    def test_a_file_is_passed_on_from_where_it_stands(self):
        Path("list").write_text("a\nb\nc\n")
        self.assertEqual(self.shell("{ read _; phasectl run cat; } <list"), "b\nc\n")

    def test_it_is_passed_on_beside_a_trigger_and_an_output_file(self):
        self.phasectl("run", "--in", "1ms", "--output", "out", "cat", input=NUMBERS)
        self.assertEqual(Path("out").read_text(), NUMBERS)

    def test_what_the_command_does_not_read_is_left(self):
        for options in "", "--retry 1":
            loop = f"seq 3 | while read n; do phasectl run {options} echo $n; done"
            self.assertEqual(self.shell(loop), "1\n2\n3\n")

    def test_an_idle_pipe_holds_nothing_up(self):
        for options in [], ["--retry", "1"]:
            self.assertEqual(self.spawn(BUILD / "phasectl", "run", *options, "true").wait(), 0)

    def test_a_closed_input_is_an_empty_one(self):
        self.assertEqual(self.shell("phasectl run wc -c <&-"), "0\n")

    def test_a_terminal_is_passed_on_only_if_asked(self):
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, terminal)
        self.phasectl("run", "test", "-t", "0", stdin=terminal, status=1)
        self.phasectl("run", "--stdin", "test", "-t", "0", stdin=terminal)
