"""One command: what it is given, what is kept of it, and how it ends."""

import os
import signal
import subprocess
import time
from pathlib import Path

from harness import BUILD, job, names, outline, stop, until
from stored import StoredDaemonTest, StoredTest, lines


class Surroundings(StoredTest):
    def test_arguments_are_exact(self):
        self.assertEqual(self.output_of("--", "printf", "[%s]", "a b", "", "it's"), "[a b][][it's]")

    def test_bytes_that_are_not_utf8(self):
        added = self.finish("--", "sh", "-c", 'printf "%s %s" "$0" "$V"', b"\xff\xfe",
                            env=os.environb | {b"V": b"\xc3("})
        self.assertEqual(subprocess.check_output([BUILD / "phasectl", "log", str(added)]),
                         b"\xff\xfe \xc3(")

    def test_environment_is_the_callers_alone(self):
        self.start_daemon(env=os.environ | {"A": "1"})
        mine = {key: os.environ[key] for key in ("PATH", "PHASE_STATE_DIR")} | {"B": "x\ny"}
        added = self.finish("--", "env", "-0", env=mine)
        found = dict(pair.split("=", 1) for pair in self.log(added).split("\0")[:-1])
        del found["PHASE_RUN"]
        self.assertEqual(found,
                         mine | {"PHASE_JOB": str(added), "PHASE_ATTEMPT": "1", "PHASE_SLOT": "1"})

    def test_directory_and_umask(self):
        os.mkdir("sub")
        self.finish("--", "mkdir", "d", umask=0o027, cwd="sub")
        self.assertEqual(os.stat("sub/d").st_mode & 0o777, 0o750)

    def test_no_signal_is_blocked_or_ignored(self):
        self.start_daemon("nohup")
        self.assertEqual(self.output_of("--", "grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"),
                         f"SigBlk:\t{0:016}\nSigIgn:\t{0:016}\n")

    def test_no_descriptor_is_inherited(self):
        self.assertEqual(self.output_of("-c", "ls /proc/$$/fd; true").split(), ["0", "1", "2"])

    def test_input_is_empty_unless_asked_for(self):
        self.assertEqual(self.output_of("--", "cat", input="hi\n"), "")
        text = "line\n" * 100_000
        self.assertEqual(self.output_of("--stdin", "--", "cat", input=text), text)

    def test_environment_is_never_shown(self):
        daemon = self.start_daemon()
        secret = os.environ | {"TOKEN": "hunter2"}
        added = self.finish("--", "false", status=1, env=secret)
        shown = [str(self.submit(job("e", "exec", argv=["true"]), env=secret))]
        for words in (["list"], ["show", added], ["status"], ["queue"]):
            shown += [self.phasectl(*words).stdout, self.phasectl(*words, "--json").stdout]
        daemon.terminate()
        self.assertNotIn("hunter2", "".join(shown) + daemon.stderr.read())

    def test_control_characters_are_not_shown_raw(self):
        added = self.finish("--name", "a\x1b[2J", "--queue", "q\x07", "--", "true", "\x1b]0;x\nb")
        for words in (["list"], ["show", added], ["queue"]):
            self.assertNotRegex(self.phasectl(*words).stdout, "[\x07\x1b]")


class Endings(StoredDaemonTest):
    def test_exit_status(self):
        for script, status in (("exit 0", 0), ("exit 3", 3), ("kill -USR1 $$", 138)):
            record = self.show(self.finish("-c", script, status=status))
            self.assertEqual((record["state"], record["exit_code"]),
                             ("failed" if status else "ok", status))
        self.wait(1, 2, status=1)
        self.assertIn("99", self.refused("wait", 99))

    def test_what_cannot_start_is_named(self):
        Path("plain").touch()
        for program, status in (("no-such-program", 127), ("./plain", 126)):
            self.assertIn(program, self.show(self.finish("--", program, status=status))["reason"])

    def test_a_missing_directory_is_named(self):
        os.mkdir("gone")
        self.phasectl("queue", "default", "--pause")
        added = self.add("--", "true", cwd="gone")
        os.rmdir("gone")
        self.phasectl("queue", "default", "--resume")
        until(lambda: self.states(added) == ["failed"])
        self.assertIn(str(self.work / "gone"), self.show(added)["reason"])

    def test_cancel_ends_the_whole_tree(self):
        gate = self.gate()
        added = self.add("-c", f"setsid sh -c '{gate.script}' & wait")
        gate.reached()
        self.phasectl("cancel", added)
        self.wait(added, status=1)
        self.assertEqual((self.states(added), self.commands()), (["cancelled"], []))

    def test_kill_follows_term_after_a_grace_period(self):
        gate = self.gate()
        added = self.add("-c", f"trap 'echo TERM' TERM; while :; do {gate.script}; done")
        gate.reached()
        start = time.monotonic()
        self.phasectl("cancel", added)
        self.wait(added, status=1)
        self.assertGreaterEqual(time.monotonic() - start, 5)
        self.assertEqual((self.log(added), self.commands()), ("TERM\n", []))

    def test_timeout(self):
        added = self.finish("--timeout", "50ms", "-c", f"{self.gate().script} & wait", status=124)
        self.assertEqual((self.states(added), self.commands()), (["timeout"], []))

    def test_a_wait_that_times_out_cancels_nothing(self):
        gate = self.gate()
        added = self.add("-c", gate.script)
        self.wait("--timeout", "10ms", added, status=124)
        gate.open()
        self.wait(added)

    def test_retries_back_off_for_longer_each_time(self):
        added = self.finish("--retry", 3, "--backoff", "40ms", "-c",
                            "echo $PHASE_ATTEMPT $(date +%s.%N) >>runs; exit 7", status=7)
        attempts, times = zip(*(map(float, line.split()) for line in lines("runs")))
        self.assertEqual((attempts, self.show(added)["attempt"]), ((1, 2, 3, 4), 4))
        for before, after, least in zip(times, times[1:], (0.04, 0.08, 0.16)):
            self.assertGreaterEqual(after - before, least)

    def test_retries_stop_at_success(self):
        added = self.finish("--retry", 9, "--backoff", 0, "-c", "test $PHASE_ATTEMPT = 2")
        self.assertEqual(self.show(added)["attempt"], 2)

    def test_back_off_outlives_a_restart(self):
        added = self.add("--retry", 1, "--backoff", "1h", "--", "false")
        until(lambda: "back-off" in self.show(added).get("reason", ""))
        self.restart(signal.SIGTERM)
        self.assertIn("back-off", self.show(added)["reason"])
        self.phasectl("cancel", added)
        self.assertEqual(self.states(added), ["cancelled"])

    def test_retry_and_remove_wait_for_a_job_that_is_being_cancelled(self):
        gate = self.gate()
        added = self.add("--grace", "300ms", "-c", f"trap '' TERM; {gate.script}")
        for count, action in enumerate(("retry", "remove"), 1):
            gate.reached(count)
            self.phasectl("cancel", added)
            self.phasectl(action, added)
        self.assertEqual(self.records(), {})

    def test_retry_and_remove_take_all_or_none(self):
        gate = self.gate()
        failed = self.finish("--", "test", "-e", "flag", status=1)
        live = self.add("-c", gate.script)
        for action in ("retry", "remove"):
            self.assertIn("has not ended", self.refused(action, failed, live))
        self.assertEqual(self.states(failed), ["failed"])
        Path("flag").touch()
        self.phasectl("retry", failed)
        self.wait(failed)
        self.phasectl("remove", failed)
        self.assertEqual(list(self.records()), [live])
        self.assertIn("removed", self.refused("show", failed))


class Logs(StoredDaemonTest):
    def test_streams_are_kept_apart(self):
        result = self.phasectl("log", self.finish("-c", "echo a; echo b >&2; printf c"))
        self.assertEqual((result.stdout, result.stderr), ("a\nc", "b\n"))

    def test_follow(self):
        gate = self.gate()
        added = self.add("-c", f"echo first; {gate.script}; echo second")
        follower = self.spawn(BUILD / "phasectl", "log", "-f", str(added))
        self.assertEqual(follower.stdout.readline(), "first\n")
        gate.open()
        self.assertEqual((follower.stdout.read(), follower.wait()), ("second\n", 0))

    def test_a_long_log_keeps_its_start_and_its_end(self):
        added = self.finish("-c", "echo start; head -c 80M /dev/zero; echo end")
        result = self.phasectl("log", added, status=1)
        self.assertEqual((result.stdout[:6], result.stdout[-4:]), ("start\n", "end\n"))
        self.assertLessEqual(len(result.stdout), 64 << 20)
        self.assertIn("cut", result.stderr)

    def test_output_file(self):
        self.finish("--output", "out", "-c", "echo a; echo b >&2")
        self.assertEqual(lines("out"), ["a", "b"])
        self.assertIn("option `output`", self.refused("add", "--output", "/dev/stdout", "true"))


class Each(StoredDaemonTest):
    def arguments(self, data, *command):
        Path("inputs").write_bytes(data)
        ids = self.phasectl("add", "--each", "inputs", *command).stdout.split()
        self.wait(*ids)
        return [subprocess.check_output([BUILD / "phasectl", "log", each]) for each in ids]

    def test_a_file_as_windows_saves_it(self):
        self.assertEqual(self.arguments(b"\xef\xbb\xbfa\r\n\r\n\nb c\r\nd", "--", "printf", "[%s]"),
                         [b"[a]", b"[b c]", b"[d]"])

    def test_nul_separated_inputs_are_exact(self):
        self.assertEqual(self.arguments(b"a\r\n\0\0\xff\0", "-0", "--", "printf", "[%s]"),
                         [b"[a\r\n]", b"[]", b"[\xff]"])

    def test_placeholders(self):
        self.assertEqual(self.arguments(b"x{}\n", "--", "echo", "{}.in", "{}{}"),
                         [b"x{}.in x{}x{}\n"])

    def test_a_line_is_never_shell_code(self):
        line = b"$(touch run); `touch run` * '\" >run"
        self.assertEqual(self.arguments(line, "--", "printf", "%s"), [line])
        self.assertEqual(self.arguments(line, "-c", 'printf %s "$1"'), [line])
        self.assertIn("{}", self.refused("add", "--each", "inputs", "-c", "echo {}"))
        self.assertFalse(Path("run").exists())

    def test_one_bad_line_adds_nothing(self):
        self.assertIn("NUL", self.refused("add", "--each", "-", "--", "true", input="a\nb\0c\n"))
        self.assertEqual(self.records(), {})


class Attached(StoredDaemonTest):
    def start_run(self):
        gate = self.gate()
        client = self.spawn(BUILD / "phasectl", "run", "-c", gate.script)
        return client, gate.reached()[0]

    def assert_is_cancelled(self, which):
        self.wait(which, status=1)
        self.assertEqual((self.states(which), self.commands()), (["cancelled"], []))

    def test_output_and_status(self):
        result = self.phasectl("run", "-c", "echo a; echo b >&2; exit 3", status=3)
        self.assertEqual((result.stdout, result.stderr), ("a\n", "b\n"))
        self.assertIn("nowhere", self.phasectl("run", "--", "nowhere", status=127).stderr)
        self.phasectl("run", "--timeout", "10ms", "-c", self.gate().script, status=124)

    def test_output_has_no_cap(self):
        result = self.run_program("sh", "-c", "phasectl run -- head -c 70M /dev/zero | wc -c")
        self.assertEqual(int(result.stdout), 70 << 20)

    def test_ctrl_c(self):
        client, running = self.start_run()
        self.assertNotEqual(stop(client, signal.SIGINT), 0)
        self.assert_is_cancelled(running)

    def test_killed_client(self):
        client, running = self.start_run()
        stop(client)
        self.assert_is_cancelled(running)

    def test_killed_daemon(self):
        client, running = self.start_run()
        stop(self.daemon)
        self.assertEqual(client.wait(), 125)
        until(lambda: not self.commands())
        self.assert_is_cancelled(running)

    def test_in_a_plan(self):
        events = self.submit(job("make", "exec", argv=["touch", "made"], then=[
            job("see", "stat", path="made", then=[
                job("fail", "exec", argv=["sh", "-c", "exit 3"], catch=[job("caught", "tick")])])]))
        self.assertEqual(names(events), ["make", "see", "caught"])
        self.assertEqual([each["exit_code"] for each in events if each["kind"] == "exec"], [0, 3])

    def test_a_plans_timeout_ends_its_command(self):
        step = job("slow", "exec", argv=["sh", "-c", self.gate().script], timeout="50ms")
        self.assertEqual(outline(self.submit(step, status=1)), "slow:timeout@close")
        self.assertEqual(self.commands(), [])
