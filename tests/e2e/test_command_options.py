"""A command's own variables, directory, streams and way of being stopped, and a service's logs."""

import os
import signal
from pathlib import Path

from harness import send_signal, until
from stored import StoredDaemonTest, lines

CLEAN_PATH = "/usr/local/bin:/usr/bin:/bin"
ALTERNATE = "for i in $(seq 500); do echo out$i; echo err$i >&2; done"
ALTERNATED = "".join(f"out{i}\nerr{i}\n" for i in range(1, 501))


def write_program(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\necho {text}\n")
    Path(path).chmod(0o755)


class Variables(StoredDaemonTest):
    def variables(self, *options, **more):
        output = self.output_of(*options, "/usr/bin/env", "-0", env=os.environ | more)
        return output.split("\0")[:-1]

    def test_the_last_one_wins_and_is_there_once(self):
        seen = self.variables("--env", "A=1", "--env", "AB=", "--env", "A=2=\n3", A="0", ABC="x")
        self.assertCountEqual([each for each in seen if each.split("=")[0] in ("A", "AB", "ABC")],
                              ["A=2=\n3", "AB=", "ABC=x"])

    def test_a_clean_environment(self):
        seen = self.variables("--clean-env", "--env", "MINE=1", "--env", "USER=other",
                              HOME="/h", USER="u", LOGNAME="l", HOMELY="no")
        own = ("PHASE_JOB=", "PHASE_ATTEMPT=", "PHASE_SLOT=", "PHASE_RUN=")
        self.assertCountEqual([each for each in seen if not each.startswith(own)],
                              ["HOME=/h", "USER=other", "LOGNAME=l",
                               f"PATH={CLEAN_PATH}", "MINE=1"])

    def test_its_own_path_finds_the_program(self):
        write_program("bin/mine", "found")
        self.assertEqual(self.output_of("--env", f"PATH={self.work}/bin", "mine"), "found\n")
        self.finish("--clean-env", "mine", status=127,
                    env=os.environ | {"PATH": f"{self.work}/bin:{os.environ['PATH']}"})

    def test_the_runs_of_a_schedule_have_them_after_a_restart(self):
        os.mkdir("sub")
        self.add("--on", "go", "--env", "A=1", "--chdir", "sub", "-c", "echo $A >seen")
        self.restart()
        self.phasectl("emit", "go")
        self.assertEqual(until(lambda: lines("sub/seen")), ["1"])


class Directory(StoredDaemonTest):
    def test_each_spelling(self):
        os.makedirs("home/a b")
        os.mkdir("~x")
        home = f"{self.work}/home"
        for typed, meant in {"home": home, "./home//a b/../": home, home: home, "~": home,
                             "~//a b": f"{home}/a b", "~x": f"{self.work}/~x", "/..": "/"}.items():
            for command in ["pwd"], ["printenv", "PWD"]:
                with self.subTest(typed):
                    variables = os.environ | {"HOME": home, "PWD": str(self.work)}
                    self.assertEqual(self.output_of("--chdir", typed, *command, env=variables),
                                     f"{meant}\n")

    def test_the_home_is_the_commands(self):
        self.assertEqual(self.output_of("--chdir", "~", "--env", "HOME=/usr", "pwd"), "/usr\n")
        homeless = {name: value for name, value in os.environ.items() if name != "HOME"}
        self.assertIn("no HOME", self.refused("add", "--chdir", "~", "pwd", env=homeless))

    def test_the_program_and_the_output_are_relative_to_it(self):
        write_program("sub/mine", "here")
        self.finish("--chdir", "sub", "--output", "out", "./mine")
        self.assertEqual(lines("sub/out"), ["here"])

    def test_one_that_is_missing_is_named(self):
        added = self.finish("--chdir", "gone", "true", status=126)
        self.assertIn(f"cannot enter the directory {self.work}/gone:", self.show(added)["reason"])


class Warnings(StoredDaemonTest):
    def warning(self, *arguments):
        variables = os.environ | {"HOME": str(self.work)}
        return self.phasectl("add", *arguments, env=variables).stderr

    def test_none_for_what_the_command_will_find(self):
        write_program("sub/bin/mine", "")
        self.assertEqual(self.warning("--chdir", "~/sub", "--output", "bin/out", "bin/mine"), "")
        self.assertEqual(self.warning("--env", f"PATH={self.work}/sub/bin", "--env", "A=", "mine"),
                         "")

    def test_one_for_what_only_its_caller_would(self):
        write_program("mine", "")
        self.assertIn("cannot run ./mine", self.warning("--chdir", "/", "./mine"))
        self.assertIn('no program "true" on PATH', self.warning("--env", "PATH=/nowhere", "true"))
        self.assertIn("cannot enter gone", self.warning("--chdir", "gone", "true"))


class Merge(StoredDaemonTest):
    def test_the_log_has_the_exact_order(self):
        result = self.phasectl("log", self.finish("--merge", "-c", ALTERNATE))
        self.assertEqual((result.stdout, result.stderr), (ALTERNATED, ""))

    def test_in_the_foreground(self):
        result = self.phasectl("run", "--merge", "-c", ALTERNATE)
        self.assertEqual((result.stdout, result.stderr), (ALTERNATED, ""))


class Stopping(StoredDaemonTest):
    def begin(self, *options):
        """It notes each signal, and outlives them."""
        added = self.add(*options, "-c", "trap 'echo term >>trace' TERM; trap 'echo usr1 >>trace' "
                         "USR1; echo began >>trace; while :; do sleep 999 & wait; done")
        until(lambda: lines("trace"))
        return added

    def test_a_cancel_sends_its_signal_and_a_kill_cuts_the_grace_short(self):
        added = self.begin("--stop-signal", "usr1", "--grace", "1h")
        self.phasectl("cancel", added)
        until(lambda: lines("trace") == ["began", "usr1"])
        self.wait("--timeout", "6s", added, status=124)  # beyond the default grace
        self.assertEqual(self.states(added), ["running"])
        self.phasectl("kill", "-s", "KILL", added)
        self.wait(added, status=1)
        self.assertEqual((self.states(added), self.commands()), (["cancelled"], []))

    def test_a_timeout_sends_it(self):
        added = self.finish("--stop-signal", "SIGHUP", "--timeout", "200ms", "sleep", "999",
                            status=124)
        self.assertEqual(self.show(added)["exit_code"], 128 + signal.SIGHUP)

    def test_no_grace(self):
        added = self.begin("--grace", "0")
        self.phasectl("cancel", added)
        self.wait(added, status=1)
        self.assertEqual((self.show(added)["exit_code"], self.commands()),
                         (128 + signal.SIGKILL, []))

    def test_the_next_keeper_sends_it(self):
        added = self.begin("--stop-signal", "USR1", "--grace", "1h")
        send_signal(self.keepers(), signal.SIGKILL)
        until(lambda: lines("trace") == ["began", "usr1"])
        self.phasectl("kill", "-s", "KILL", added)
        self.wait(added, status=1)
        self.assertEqual(self.states(added), ["interrupted"])


class ServiceLogs(StoredDaemonTest):
    def attempts_with_logs(self, policy):
        gate = self.gate()
        added = self.add(*policy, "--backoff", "0", "-c",
                         f"echo $PHASE_ATTEMPT; [ $PHASE_ATTEMPT = 25 ] || exit; {gate.script}")
        gate.reached()
        gate.open()
        self.wait(added)
        return sorted(int(path.stem) for path in (self.state / "logs" / str(added)).iterdir())

    def test_a_service_keeps_the_last_ten(self):
        self.assertEqual(self.attempts_with_logs(["--restart", "on-failure"]), list(range(16, 26)))

    def test_retries_keep_all(self):
        self.assertEqual(self.attempts_with_logs(["--retry", "30"]), list(range(1, 26)))


class Refusals(StoredDaemonTest):
    def test_each_names_its_cause_and_adds_nothing(self):
        for options, cause in (
                (["--env", "A"], "NAME=VALUE"),
                (["--env", "=1"], "NAME=VALUE"),
                (["--env", "A=1"] * 1001, "more than 1000"),
                (["--chdir", "x" * 4096], "longer than 4095"),
                (["--stop-signal", "NOPE"], "a name or a number"),
                (["--stop-signal", "STOP"], "cannot be STOP"),
                (["--grace", "61m"], "longer than an hour"),
                (["--mail", "a@localhost\nBcc: b@localhost"], "line break"),
                (["--mail=-oQ/tmp"], "cannot begin with"),
                (["--restart", "always", "--every", "1h"], "a schedule cannot"),
                (["--restart", "always", "--retry", "1"], "takes no `retry`"),
                (["--jitter", "1s"], "needs a trigger")):
            with self.subTest(options[:4]):
                self.assertIn(cause, self.refused("add", *options, "true"))
        self.assertEqual(self.records(), {})
