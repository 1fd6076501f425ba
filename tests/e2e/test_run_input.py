"""What the command of `phasectl run` reads."""

import os
import pty
import socket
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

    def test_each_attempt_gets_all_of_it(self):
        Path("numbers").write_text(f"title\n{NUMBERS}")
        for first in "cat", "head -c 100000", "read _", "true":
            run = ("phasectl run --retry 2 --backoff 1ms -c "
                   f"'test $PHASE_ATTEMPT = 3 || {{ {first} >/dev/null; exit 1; }}; cat'")
            for line in f"seq 100000 | {run}", f"{{ read _; {run}; }} <numbers":
                with self.subTest(line):
                    self.assertTrue(self.shell(line) == NUMBERS)

    def test_each_attempt_gets_all_that_comes_from_a_socket(self):
        ours, theirs = map(self.enterContext, socket.socketpair())
        ours.sendall(b"word\n")
        ours.shutdown(socket.SHUT_WR)
        result = self.phasectl("run", "--retry", 1, "--backoff", "1ms", "-c", "cat; false",
                               stdin=theirs, status=1)
        self.assertEqual(result.stdout, "word\nword\n")

    def test_input_that_cannot_be_kept_does_not_pass_for_complete(self):
        result = self.phasectl("run", "--retry", 1, "-c", "cat >/dev/null && echo complete",
                               input=NUMBERS, env=os.environ | {"TMPDIR": "/none"}, status=1)
        self.assertIn("cannot keep standard input", result.stderr)
        self.assertEqual(result.stdout, "")

    def test_a_closed_input_is_an_empty_one(self):
        self.assertEqual(self.shell("phasectl run wc -c <&-"), "0\n")

    def test_a_terminal_is_passed_on_only_if_asked(self):
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, terminal)
        self.phasectl("run", "test", "-t", "0", stdin=terminal, status=1)
        self.phasectl("run", "--stdin", "test", "-t", "0", stdin=terminal)
