"""Batches in the foreground, and what `run` shows of a schedule on a terminal."""

import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, until
from stored import StoredDaemonTest
from test_terminal import Terminal

CLEAR = "\033[H\033[2J\033[3J"


def listed(name, inputs):
    Path(name).write_text("".join(f"{each}\n" for each in inputs))
    return name


class BatchTest(StoredDaemonTest):
    def run_each(self, inputs, *arguments, **options):
        return self.phasectl("run", "--each", listed("list", inputs), *arguments, **options)

    def start(self, inputs, *arguments):
        return self.spawn(BUILD / "phasectl", "run", "--each", listed("list", inputs), *arguments)

    def test_outputs_come_whole_and_on_their_own_streams(self):
        script = 'for i in $(seq 300); do echo "$1"; done; echo "e$1" >&2'
        result = self.run_each(range(20), "-j", 8, "-c", script)
        printed = result.stdout.split()
        self.assertEqual(printed, [each for each in printed[::300] for _ in range(300)])
        self.assertCountEqual(printed[::300], map(str, range(20)))
        self.assertEqual(result.stderr.split(), [f"e{each}" for each in printed[::300]])

    def test_without_keep_order_the_first_to_end_comes_first(self):
        gate = self.gate()
        run = self.start("ab", "-j2", "-c", f'[ $1 = b ] || {{ {gate.script}; }}; echo $1')
        self.assertEqual(run.stdout.readline(), "b\n")
        gate.open()
        self.assertEqual(run.communicate(), ("a\n", ""))
        self.assertEqual(run.returncode, 0)

    def test_keep_order_holds_later_output_back(self):
        gate = self.gate()
        run = self.start("abc", "-k", "-j3", "-c", f'[ $1 != a ] || {{ {gate.script}; }}; echo $1')
        until(lambda: self.states() == ["running", "ok", "ok"])
        gate.open()
        self.assertEqual(run.communicate(), ("a\nb\nc\n", ""))

    def test_j_is_how_many_run_at_once(self):
        gate = self.gate()
        run = self.start(range(9), "-j", "7", "-c", gate.script)
        gate.reached(7)
        self.assertEqual(self.states(), ["running"] * 7 + ["queued"] * 2)
        gate.open(9)
        self.assertEqual(run.wait(), 0)

    def test_output_is_not_capped_or_changed(self):
        data = os.urandom(1 << 20)
        Path("data").write_bytes(data)
        with open("out", "wb") as out:
            subprocess.run([BUILD / "phasectl", "run", "--each", listed("list", ["data"]),
                            "cat", *["{}"] * 80], stdout=out, check=True)
        self.assertTrue(Path("out").read_bytes() == data * 80)

    def test_failures_are_named_and_counted(self):
        result = self.run_each([0, 3, 0], "-c", 'exit $1', status=1)
        self.assertEqual(result.stderr, "phasectl: job 2 failed with exit code 3: -c 'exit $1' 3\n"
                                        "phasectl: 2 ok, 1 failed\n")
        many = self.run_each(range(25), "false", status=1).stderr.splitlines()
        self.assertEqual(many[10:], ["phasectl: and 15 more; see 'phasectl list --failed'",
                                     "phasectl: 0 ok, 25 failed"])

    def test_only_the_last_attempt_is_printed(self):
        result = self.run_each("a", "--retry", 1, "--backoff", "1ms", "-c",
                               'echo $PHASE_ATTEMPT; [ $PHASE_ATTEMPT = 2 ]')
        self.assertEqual(result.stdout, "2\n")

    def test_halt_starts_no_more(self):
        result = self.run_each([0, 1, 0, 0], "-j1", "--halt", "-c", "echo $1; exit $1", status=1)
        self.assertEqual(result.stdout, "0\n1\n")
        self.assertIn("1 ok, 1 failed, 2 skipped", result.stderr)

    def test_an_interrupt_cancels_all_and_shows_last_words(self):
        gate = self.gate()
        run = self.start("abcd", "-j2", "-k", "-c",
                         f'trap "echo bye $1; exit 1" TERM; {gate.script}')
        gate.reached(2)
        run.send_signal(signal.SIGINT)
        output, errors = run.communicate()
        self.assertEqual((run.returncode, output), (1, "bye a\nbye b\n"))
        self.assertIn("0 ok, 4 cancelled", errors)
        self.assertEqual(self.states(), ["cancelled"] * 4)

    def test_a_reader_that_leaves_or_stalls_does_not_keep_the_batch(self):
        gate = self.gate()
        script = f'[ $1 = a ] || {{ {gate.script}; }}; seq 100000'
        for end in (lambda run: run.stdout.close(), lambda run: run.terminate()):
            run = self.start("ab", "-j2", "-c", script)
            self.assertEqual(run.stdout.readline(), "1\n")
            end(run)
            self.assertNotEqual(run.wait(), 0)
            until(lambda: self.states()[-1] == "cancelled")

    def test_a_lost_daemon_is_trouble_and_held_output_still_comes(self):
        gate = self.gate()
        run = self.start("ab", "-k", "-j2", "-c", f'[ $1 = b ] || {{ {gate.script}; }}; echo $1')
        until(lambda: self.states() == ["running", "ok"])
        self.restart()
        self.assertEqual(run.communicate()[0], "b\n")
        self.assertEqual(run.returncode, 125)

    def test_a_trigger_does_not_lift_the_limit(self):
        self.run_each("a", "--in", "1ms", "true")
        self.assertEqual(self.show(1)["queue"], "default")

    def test_an_empty_list_succeeds(self):
        self.assertEqual(self.run_each([], "false").stderr, "")

    def test_a_dry_run_prints_what_a_shell_would_run_alike(self):
        inputs = ["a b.txt", "it's", "$(touch x)", "tab\there"]
        command = ["printf", "[%s]", "{}", "{.}-{#}"]
        for verb in ("add", "run"):
            script = self.phasectl(verb, "--dry-run", "--each", listed("list", inputs), *command)
            self.assertEqual(self.records(), {})
        self.assertEqual(self.run_program("bash", "-c", script.stdout).stdout,
                         self.run_each(inputs, "-k", *command).stdout)

    def test_options_that_do_not_fit_are_refused(self):
        each = ["--each", listed("list", "a")]
        for arguments, cause in [(["-j2"], "--jobs needs --each"),
                                 (["--halt"], "--halt needs --each"),
                                 (["-k"], "--keep-order needs --each"),
                                 (["--clear"], "--clear needs --every"),
                                 ([*each, "-j0"], "--jobs"),
                                 ([*each, "-j2", "--queue", "q"], "not both"),
                                 ([*each, "--after", "nothing"], "nothing")]:
            with self.subTest(arguments):
                self.assertIn(cause, self.refused("run", *arguments, "--", "true"))
        self.assertEqual(self.records(), {})

    @unittest.skipUnless(shutil.which("parallel"), "needs GNU parallel")
    def test_ordered_output_is_that_of_gnu_parallel(self):
        first = listed("first", ["a.txt", "d/e f.tar.gz", "/x/y", "it's $HOME", "d.d/é"])
        second = listed("second", ["1.5", "b/c.h"])
        for lists, words in [([first], ["{}", "{.}", "{/}", "{//}", "{/.}", "x{#}"]),
                             ([first], []),
                             ([first, second], ["{2}", "{1/.}-{2.}", "{1//}", "{#}"]),
                             ([first, second], [])]:
            with self.subTest(lists=lists, words=words):
                command = ["printf", "<%s>\\n", *words]
                theirs = self.run_program("parallel", "--will-cite", "-k", "-q", *command,
                                          "::::", *lists, env=os.environ | {"PARALLEL_HOME": "."})
                ours = self.phasectl("run", "-k", *(f"--each={name}" for name in lists), *command)
                self.assertEqual(ours.stdout, theirs.stdout)

    def test_a_terminal_gets_a_bar_that_makes_way_for_output(self):
        gate = self.gate()
        terminal = Terminal(self, "run", "--each", listed("list", "ab"), "-j1", "-c",
                            f"{gate.script}; echo out $1")
        terminal.expect("0/2 ended")
        gate.open()
        terminal.expect("1/2 ended")
        gate.open()
        shown = terminal.finish()
        self.assertIn("\r\033[Kout a\n", shown)
        self.assertTrue(shown.endswith("\r\033[Kout b\n"), shown)


class ScheduleTest(StoredDaemonTest):
    def test_a_terminal_is_cleared_before_each_run(self):
        terminal = Terminal(self, "run", "--every", "20ms", "--clear", "echo", "a  b")
        terminal.expect("(?s)a  b.*a  b")
        self.assertTrue(terminal.shown.startswith(f"{CLEAR}a  b".encode()), terminal.shown)
        self.assertGreaterEqual(terminal.shown.count(f"{CLEAR}a  b".encode()), 2)

    def test_a_terminal_is_told_how_each_run_ended(self):
        terminal = Terminal(self, "run", "--every", "20ms", "-c",
                            "[ -e ran ] && exit 3; touch ran")
        terminal.expect(r"(?s)ended ok after \d.*failed with exit code 3 after \d")

    def test_a_pipe_gets_only_the_output(self):
        run = self.spawn(BUILD / "phasectl", "run", "--every", "20ms", "--clear", "echo", "ran")
        self.assertEqual([run.stdout.readline() for _ in range(3)], ["ran\n"] * 3)
        run.terminate()
        self.assertEqual(run.communicate()[1], "phasectl: cancelled\n")
