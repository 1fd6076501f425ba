"""Slips on the command line are refused or named at once, and never run as something else."""

import os
import re
import shutil
from pathlib import Path

from harness import BUILD
from limits import LIMITS
from stored import StoredDaemonTest, StoredTest


def script(path, text="#!/bin/sh\ntouch ran\n", mode=0o755):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(text.encode())
    Path(path).chmod(mode)


class StrayValues(StoredDaemonTest):
    def setUp(self):
        super().setUp()
        for path in "s/a.sh", "s/b.sh", "t/one", "t/two", "a.sh", "b.sh":
            script(path)

    def test_a_further_value_is_never_the_command(self):
        for line, option, stray in [
            ("run --watch s/*.sh -- echo lint", "--watch", "s/b.sh"),
            ("run --watch s/*.sh --now -- echo lint", "--watch", "s/b.sh"),
            ("run --now --watch=s/a.sh s/b.sh -- echo lint", "--watch", "s/b.sh"),
            ("run --watch s/*.sh -c 'echo lint'", "--watch", "s/b.sh"),
            ("run -c 'echo lint' --watch s/*.sh", "--watch", "s/b.sh"),
            ("run --watch s/*.sh echo lint", "--watch", "s/b.sh"),
            ("run --watch t/* echo lint", "--watch", "t/two"),
            ("run --watch ./*.sh echo lint", "--watch", "./b.sh"),
            ("add --watch . --ignore build test -- make", "--ignore", "test"),
            ("add --after build true -- make", "--after", "true"),
            ("add --after-any 1 2 -- make", "--after-any", "2"),
            ("add --each s/*.sh -- echo", "--each", "s/b.sh"),
            ("add --output t/* -- echo", "--output", "t/two"),
            ("add --name s/* -- echo", "--name", "s/b.sh"),
            ("add --at tomorrow 9am -- true", "--at", "9am"),
            ("add --pid 1 2 -- true", "--pid", "2"),
            ("work q -j 2 4 -- true", "--jobs", "4"),
        ]:
            with self.subTest(line):
                said = self.run_program("sh", "-c", f"phasectl {line}", status=125).stderr
                self.assertIn(f'{option} takes one value, but "{stray}" follows', said)
        self.assertEqual(self.records(), {})
        self.assertFalse(Path("ran").exists())

    def test_a_command_keeps_its_own_separator(self):
        for options in [], ["--queue", "s"], ["--output", "log"], ["--watch", "s", "--"], \
                ["--watch", "s", "--with-vcs"]:
            for argv in ["ls", "-l", "--", "a.sh"], ["./a.sh", "--", "x"]:
                with self.subTest(options=options, argv=argv):
                    self.assertEqual(self.show(self.add(*options, *argv))["argv"], argv)

    def test_a_command_needs_no_separator(self):
        os.mkdir("true")
        for path, program in ("s", "true"), ("s", "./a.sh"), ("s/a.sh", "s/a.sh"):
            self.assertEqual(self.show(self.add("--watch", path, program))["argv"], [program])


class Lists(StoredDaemonTest):
    def test_a_trigger_does_not_start_a_whole_list_at_once(self):
        gate = self.gate()
        self.phasectl("queue", "default", "--limit", 2)
        self.add_each(range(4), "--in", "1ms", "-c", gate.script)
        gate.reached(2)
        self.assertEqual(self.states(), ["running", "running", "queued", "queued"])

    def test_a_line_that_linux_would_refuse_is_named(self):
        longest = "x" * (LIMITS["ARGUMENT"] - 1)
        self.assertIn("standard input, line 3: has 131072 bytes",
                      self.refused("add", "--each", "-", "true", input=f"a\n\n{longest}x\nb\n"))
        self.assertIn("standard input, input 2:",
                      self.refused("add", "--each", "-", "-0", "true", input=f"a\0{longest}x"))
        self.assertEqual(self.records(), {})
        self.wait(*self.add_each([longest], "true"))


class Plans(StoredTest):
    def test_what_only_other_dialects_of_json_allow_is_named(self):
        for plan, said in [('// plan\n{"jobs": []}', ":1:1: .*no comments"),
                           ('{"jobs": [\n# none\n]}', ":2:1: .*no comments"),
                           ('{"jobs": [],\r\n}', ":2:1: .*no comma"),
                           ('{"jobs": [{}, ]}', ":1:15: .*no comma")]:
            self.assertRegex(self.refused("submit", "-", input=plan), said)


class Programs(StoredDaemonTest):
    def warning(self, *arguments):
        result = self.phasectl("add", "--queue", "held", *arguments, input="a\n")
        self.assertTrue(result.stdout.strip().isdigit())
        return result.stderr

    def setUp(self):
        super().setUp()
        self.phasectl("queue", "held", "--pause")
        script("a.sh")

    def test_add_says_at_once_what_cannot_start(self):
        script("plain.sh", mode=0o644)
        script("dos.sh", "#!/bin/sh\r\ntrue\r\n")
        script("marked.sh", "\ufeff#!/bin/bash\n")
        script("odd.sh", "#! /no/such/shell -e\n")
        for program, said in [
            ("./bakup.sh", "cannot run ./bakup.sh: No such file"),
            ("bakup", 'no program "bakup" on PATH'),
            ("a.sh", "write ./a.sh"),
            ("./plain.sh", "not executable"),
            ("/tmp", "Is a directory"),
            ("./dos.sh", "ends with a CR"),
            ("./marked.sh", "byte-order mark"),
            ("./odd.sh", "/no/such/shell, the interpreter of ./odd.sh"),
            ("a.sh x >>log", "use -c"),
            ("./a.sh x >/dev/null", "use -c"),
            ("CC=gcc", "use -c"),
            ("cd", "use -c"),
        ]:
            with self.subTest(program):
                self.assertIn(said, self.warning("--", program))
        self.assertIn("./bakup.sh", self.warning("--cron", "@daily", "./bakup.sh"))
        self.assertIn("./bakup.sh", self.warning("--each", "-", "./bakup.sh"))

    def test_a_directory_of_the_output_that_cannot_be_made_is_named(self):
        self.assertIn("a.sh/", self.warning("--cron", "@daily", "--output", "a.sh/out", "true"))
        self.assertIn("a.sh/", self.warning("--each", "-", "--output", "a.sh/{}", "true"))
        for arguments in ["out"], ["./out"], ["logs/out"], ["{}/out", "--each", "-"]:
            self.assertNotIn("warning", self.warning("--output", *arguments, "true"))

    def test_missing_directories_of_the_output_are_made(self):
        os.mkdir("sub")
        self.phasectl("run", "--each", "-", "--chdir", "sub", "--output", "out/{1}/x.log", "echo",
                      input="a\nb\n", umask=0o027)
        self.assertEqual([Path(f"sub/out/{name}/x.log").read_text() for name in "ab"],
                         ["a\n", "b\n"])
        self.assertEqual(Path("sub/out").stat().st_mode & 0o777, 0o750)

    def test_the_syntax_of_gnu_parallel_is_named(self):
        self.assertIn("--each", self.phasectl("run", "echo", "{1}", ":::", "a", "b").stderr)
        self.assertIn("--each", self.warning("echo", "::::", "list"))
        self.assertIn("PHASE_SLOT", self.warning("--each", "-", "echo", "--gpu={%}"))
        self.assertIn("PHASE_SLOT", self.warning("--each", "-", "-c", "echo {%}"))
        for arguments in ["nice", "parallel", "echo", ":::", "a"], ["echo", "{%}", "a:::b"]:
            self.assertEqual(self.warning(*arguments), "")

    def test_a_new_queue_that_resembles_another_is_named_once(self):
        self.phasectl("queue", "gpu", "--limit", 2)
        for name, command in ("gpus", ["add"]), ("GPU", ["run"]), ("gup", ["run", "--each", "-"]):
            with self.subTest(name):
                arguments = *command, "--queue", name, "true"
                self.assertIn(f'new queue "{name}"; if you meant "gpu"',
                              self.phasectl(*arguments, input="a\n").stderr)
                self.assertEqual(self.phasectl(*arguments, input="a\n").stderr, "")
        self.assertEqual(self.phasectl("add", "--queue", "mail", "true").stderr, "")

    def test_a_watched_path_that_is_missing_is_named(self):
        said = self.warning("--watch", "scr", "--watch", "a.sh", "--", "true")
        self.assertEqual(re.findall(r"(\S+) does not exist", said), ["scr"])
        client = self.spawn(BUILD / "phasectl", "run", "--watch", "scr", "true")
        self.assertIn("scr does not exist", client.stderr.readline())

    def test_add_is_silent_about_what_can(self):
        script("my script", "no first line\r\n")
        for arguments in ["true"], ["./a.sh"], ["./my script"], ["-c", "a b >c"], \
                ["--each", "-", "./{}.sh"]:
            self.assertEqual(self.warning(*arguments), "")

    def test_run_suggests_a_shell(self):
        self.assertIn("use -c", self.phasectl("run", "echo a >log", status=127).stderr)

    def test_run_does_not_wait_in_silence_for_what_cannot_start(self):
        client = self.spawn(BUILD / "phasectl", "run", "--in", "1h", "./bakup.sh")
        self.assertIn("cannot run ./bakup.sh", client.stderr.readline())


class CrontabLine(StoredTest):
    def test_it_starts_the_daemon_from_crons_surroundings(self):
        folder = self.state.with_name("it's 100% \\\\ $HOME")
        folder.mkdir()
        for name in "phased", "phasectl":
            shutil.copy(BUILD / name, folder)
        self.state = folder / "state"
        self.socket = self.state / "socket"
        os.environ["PHASE_STATE_DIR"] = str(self.state)
        note = self.run_program(folder / "phasectl", "add", "--cron", "@daily", "true").stderr
        self.phasectl("shutdown")

        line = note.partition("@reboot ")[2]
        self.assertNotIn("%", line.replace("\\%", ""))
        self.assertNotIn("\\\\", line)
        self.run_program("/bin/sh", "-c", line.replace("\\%", "%"), cwd="/", env={"PATH": "/none"})
        self.assertEqual(Path(f"/proc/{self.connect(hello=False).hello().pid}/exe").readlink(),
                         folder / "phased")
