"""What phasectl shows on a terminal, and what it keeps from one."""

import errno
import json
import os
import pty
import re
import subprocess
import termios
import unicodedata
from pathlib import Path

from harness import BUILD, job
from stored import StoredDaemonTest

COLOUR = re.compile(r"\x1b\[0;\d+m")
ERASED = "\r\x1b[K"
HOSTILE = "a\x1b]0;title\x07\n\r\x9b\u202eb"


def width(line):
    return sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in line)


class Terminal:
    """A phasectl whose standard output and error are a terminal."""

    def __init__(self, test, *arguments, columns=80, **variables):
        self.master, slave = pty.openpty()
        test.addCleanup(os.close, self.master)
        termios.tcsetwinsize(slave, (24, columns))
        self.shown = b""
        self.process = test.spawn(BUILD / "phasectl", *map(str, arguments), stdout=slave,
                                  stderr=slave,
                                  env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables)
        os.close(slave)

    def read(self):
        try:
            more = os.read(self.master, 65536)
        except OSError as error:
            assert error.errno == errno.EIO
            return False
        self.shown += more
        return True

    def expect(self, pattern):
        while not re.search(pattern.encode(), self.shown):
            assert self.read(), f"no {pattern} in {self.shown}"

    def finish(self, status=0):
        while self.read():
            pass
        assert self.process.wait() == status, self.shown
        return self.shown.decode().replace("\r\n", "\n")


class TerminalTest(StoredDaemonTest):
    def screen(self, *arguments, status=0, **options):
        return COLOUR.sub("", Terminal(self, *arguments, **options).finish(status))

    def test_list_fits_any_width_and_a_pipe_gets_it_whole(self):
        self.phasectl("queue", "q" * 50, "--pause")
        self.add("--queue", "q" * 50, "--name", "名" * 40, "echo", "語" * 200)
        self.finish("-c", "exit 3", status=3)
        for columns in (1, 7, 20, 41, 80, 133):
            with self.subTest(columns=columns):
                lines = self.screen("list", columns=columns).splitlines()
                self.assertEqual(len(lines), 3)
                self.assertIn(max(map(width, lines)), (columns - 1, columns))
        piped = self.phasectl("list").stdout
        for whole in ("q" * 50, "名" * 40, f"echo '{'語' * 200}'", "failed 3"):
            self.assertIn(whole, piped)

    def test_a_long_command_does_not_hide_why_a_job_waits(self):
        self.phasectl("queue", "default", "--pause")
        first = self.add("echo", "x" * 200)
        self.add("--after", first, "true")
        self.finish("--queue", "q", "true")
        lines = self.screen("list").splitlines()
        self.assertRegex(lines[1], r"^1 +queued .* echo x+…  # the queue is paused$")
        self.assertRegex(lines[2], r"^2 +waiting .* true  # after job 1$")
        self.assertRegex(lines[3], r"^3 +ok +q +[\d.]+[mu]?s +\S.* +true$")

    def test_colour_follows_the_terminal(self):
        self.finish("true")
        self.assertIn("\x1b[0;32mok", Terminal(self, "list").finish())
        self.assertNotIn("\x1b", Terminal(self, "list", NO_COLOR="1").finish())
        self.assertNotIn("\x1b", Terminal(self, "list", TERM="dumb").finish())
        self.assertNotIn("\x1b", self.phasectl("list").stdout)

    def test_control_characters_never_arrive_raw(self):
        added = self.finish("--name", HOSTILE, "--queue", HOSTILE, HOSTILE, status=127)
        for status, *arguments in [(0, "list"), (0, "list", "--json"), (0, "show", added),
                                   (0, "queue"), (127, "wait", added),
                                   (1, "wait", "--queue", HOSTILE), (127, "run", HOSTILE),
                                   (125, "log", HOSTILE + "?")]:
            with self.subTest(arguments=arguments):
                shown = self.screen(*arguments, status=status, columns=400, TERM="dumb")
                self.assertRegex(shown, r"a\\(x1b|u001b)\]0;title")
                self.assertNotRegex(shown, "[\x1b\x07\r\x9b\u202e]")

    def test_a_shell_reads_a_listed_command_back(self):
        words = [b"a b", b"", b"it's", b"$x\\n", b"\xffa'\\", HOSTILE.encode(), b"*"]
        added = self.finish("printf", "%s\\0", *words)
        command = re.search(r"^argv +(.*)$", self.screen("show", added), re.M)[1]
        self.assertIn(command, self.phasectl("list").stdout)
        output = subprocess.check_output(["bash", "-c", command], env={"LC_ALL": "C.UTF-8"})
        self.assertEqual(output.split(b"\0")[:-1], words)

    def check_progress(self, target):
        gate = self.gate()
        added = self.add_each([0, 0, 5], "--queue", "q", "-c", f"{gate.script}; exit $1")
        terminal = Terminal(self, "wait", *target(added))
        terminal.expect("0/3 ended")
        gate.open()
        terminal.expect(r"█.*░.* 1/3 ended, about \S.* left")
        gate.open(2)
        return terminal.finish(1)

    def test_wait_on_jobs_draws_progress(self):
        shown = self.check_progress(lambda added: added)
        self.assertTrue(shown.endswith(f"{ERASED}phasectl: job 3 failed with exit code 5\n"), shown)

    def test_wait_on_a_queue_draws_progress(self):
        shown = self.check_progress(lambda _: ["--queue", "q"])
        self.assertIn(f'{ERASED}phasectl: 1 job of the queue "q" did not end ok', shown)

    def test_wait_draws_nothing_for_a_pipe_or_a_dumb_terminal(self):
        self.phasectl("queue", "default", "--pause")
        wait = ["wait", "--timeout", "500ms", self.add("true")]
        self.assertEqual(self.phasectl(*wait, status=124).stderr, "phasectl: timed out\n")
        self.assertEqual(self.screen(*wait, status=124, TERM="dumb"), "phasectl: timed out\n")

    def test_a_followed_log_shows_a_part_of_a_line_and_marks_attempts(self):
        gate = self.gate()
        self.phasectl("queue", "default", "--pause")
        added = self.add("--retry", 1, "--backoff", 0, "-c",
                         f"printf try$PHASE_ATTEMPT; {gate.script}; echo ' no' >&2; false")
        terminal = Terminal(self, "log", "-f", added)
        self.phasectl("queue", "default", "--resume")
        for attempt in (1, 2):
            terminal.expect(f"try{attempt}")
            gate.open()
        self.assertEqual(terminal.finish(), "try1 no\nphasectl: attempt 2\ntry2 no\n")

    def test_run_gives_the_command_the_terminal(self):
        self.assertEqual(self.screen("run", "-c", "test -t 1 -a -t 2 -a ! -t 0 && echo yes"),
                         "yes\n")

    def test_a_long_path_takes_the_width_that_there_is(self):
        name = "n" * 90
        Path("plan").write_text(json.dumps({"jobs": [
            job("w", "watch", path=name, count=1), job("x", "write", path=name, data="")]}))
        self.assertIn(f'path="{name}"', self.screen("submit", "plan", columns=200))
        self.assertRegex(self.screen("submit", "plan", columns=120), 'path="n{32,40}…"')
        self.assertIn(f'path="{name}"', self.phasectl("submit", "plan").stdout)
