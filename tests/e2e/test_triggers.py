"""Commands with triggers: those that run once, and schedules with their runs."""

import json
import os
import signal
import subprocess
import socket
from pathlib import Path

from harness import BUILD, until
from stored import StoredDaemonTest, lines


class TriggerTest(StoredDaemonTest):
    def runs(self, schedule):
        output = self.phasectl("list", "--runs", "--json").stdout
        records = map(json.loads, output.split("\n")[:-1])
        return [record for record in records if record["schedule"] == schedule]

    def await_runs(self, schedule, *states):
        until(lambda: [run["state"] for run in self.runs(schedule)] == list(states))

    def pass_time(self, duration):
        """Without the test's daemon, which may be down."""
        elsewhere = os.environ | {"PHASE_STATE_DIR": f"{self.state}.clock"}
        self.phasectl("wait", "--in", duration, env=elsewhere)
        self.phasectl("shutdown", env=elsewhere)

    def downtime(self, duration):
        self.phasectl("shutdown")
        self.assertEqual(self.daemon.wait(), 0)
        self.pass_time(duration)
        self.daemon = self.start_daemon()


class Once(TriggerTest):
    def test_a_delay_is_shown_and_kept_across_a_crash(self):
        added = self.add("--in", "1h", "true")
        before = self.show(added)
        self.assertEqual((before["state"], before["reason"]), ("waiting", "in 1h"))
        self.assertRegex(self.phasectl("list").stdout, r"# in \w+\n")
        self.restart()
        self.assertEqual(self.show(added)["next_at"][:19], before["next_at"][:19])

    def test_it_needs_no_room_in_the_default_queue_unless_it_names_it(self):
        self.phasectl("queue", "default", "--pause")
        queued = self.add("--in", "1ms", "--queue", "default", "true")
        self.finish("--in", "1ms", "true")
        until(lambda: self.states(queued) == ["queued"])

    def test_after_downtime_it_runs_late_or_is_skipped(self):
        late = self.add("--in", "1s", "true")
        skipped = self.add("--in", "1s", "--missed", "skip", "true")
        self.downtime("1s")
        self.wait(late)
        self.assertIn("missed", self.wait(skipped, status=1).stderr)
        self.phasectl("retry", skipped)
        self.wait(skipped)

    def test_a_port_is_tried_only_after_the_jobs_before_it(self):
        gate = self.gate()
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.setblocking(False)
            parent = self.add("-c", gate.script)
            child = self.add("--after", parent, "--port", server.getsockname()[1], "true")
            gate.reached()
            self.assertRaises(BlockingIOError, server.accept)
            gate.open()
            self.wait(child)

    def test_a_pid(self):
        process = self.spawn("cat")
        added = self.add("--pid", process.pid, "true")
        self.restart()
        self.assertEqual(self.states(added), ["waiting"])
        process.stdin.close()
        self.wait(added)

    def test_bad_triggers_store_nothing(self):
        for cause, *arguments in (
            ("ambiguous", "--in", "1h30"), ("one trigger", "--in", "1", "--every", "1"),
            ("--overlap needs", "--in", "1", "--overlap", "skip"),
            ("one of", "--every", "1", "--overlap", "never"), ("at least", "--every", "0"),
            ("--missed needs", "--on", "e", "--missed", "skip"), ("port", "--port", "host:99999"),
            ("descriptors", "--watch", "/dev/stdin"),
            *((f"{option} is empty", option, "") for option in ("--watch", "--on", "--port")),
        ):
            self.assertIn(cause, self.refused("add", *arguments, "--", "true"))
        self.assertEqual(self.records(), {})


class Schedules(TriggerTest):
    def test_each_run_has_its_own_result_and_log(self):
        schedule = self.add("--name", "s", "--on", "e", "--overlap", "queue", "-c",
                            'echo "$PHASE_DATA $PHASE_SCHEDULE"; exit $PHASE_DATA')
        for code in (0, 3, 5):
            self.phasectl("emit", "e", code)
        self.await_runs(schedule, "ok", "failed", "failed")
        runs = self.runs(schedule)
        self.assertEqual([self.log(run["id"]) for run in runs], ["0 1\n", "3 1\n", "5 1\n"])
        self.assertEqual(self.log("s"), "5 1\n")
        self.assertEqual(list(self.records()), [schedule])
        record = self.show("s")
        self.assertEqual((record["state"], record["exit_code"], record["runs"]), ("waiting", 5, 3))
        self.assertEqual(self.phasectl("show", "s").stdout.count("(run of 1)"), 3)

    def test_data_with_a_nul_comes_in_base64(self):
        schedule = self.add("--on", "e", "-c", 'echo "${PHASE_DATA-unset} $PHASE_DATA_BASE64"')
        self.phasectl("emit", "e", "-", input="a\0b")
        self.await_runs(schedule, "ok")
        self.assertEqual(self.log(schedule), "unset YQBi\n")

    def test_beats_during_a_run_are_skipped_and_counted(self):
        gate = self.gate()
        schedule = self.add("--every", "5ms", "-c", gate.script)
        gate.reached()
        until(lambda: self.show(schedule)["skipped"] >= 5)
        self.assertEqual(self.states(schedule), ["running"])
        self.assertEqual(len(self.runs(schedule)), 1)
        gate.open()
        gate.reached(2)

    def test_events_during_a_run_bring_one_more_even_across_a_crash(self):
        gate = self.gate()
        schedule = self.add("--on", "e", "-c", f"echo $PHASE_DATA >>seen; {gate.script}")
        self.phasectl("emit", "e", "first")
        gate.reached()
        for data in ("second", "third", "last"):
            self.phasectl("emit", "e", data)
        self.finish("true")  # whose commit takes the schedule along
        self.restart()
        gate.open(2)
        self.await_runs(schedule, "ok", "ok")
        self.assertEqual(lines("seen"), ["first", "last"])

    def test_changes_during_a_run_bring_exactly_one_more(self):
        gate = self.gate()
        os.mkdir("src")
        schedule = self.add("--watch", "src", "-c", f"echo $PHASE_PATH >>seen; {gate.script}")
        Path("src/a").write_text("x")
        gate.reached()
        for name in "bcd":
            Path("src", name).write_text("x")
        until(lambda: self.show(schedule)["skipped"] == 2)
        gate.open(2)
        self.await_runs(schedule, "ok", "ok")
        self.assertEqual(lines("seen"), ["src/a", "src/d"])

    def test_a_watch_leaves_out_version_control_and_what_is_ignored(self):
        os.makedirs("p/.git")
        options = ["--watch", "p", "--overlap", "queue", "--ignore", "*.o"]
        self.add(*options, "-c", "echo $PHASE_PATH >>usual")
        self.add(*options, "--with-vcs", "-c", "echo $PHASE_PATH >>all")
        for name in "p/a.o", "p/.git/index", "p/a.c":
            Path(name).write_text("x")
        until(lambda: "p/a.c" in lines("usual") and "p/a.c" in lines("all"))
        self.assertEqual((lines("usual"), lines("all")), (["p/a.c"], ["p/.git/index", "p/a.c"]))
        self.assertIn("--ignore needs --watch", self.refused("add", "--ignore", "x", "true"))

    def test_restart_never_has_two_copies(self):
        gate = self.gate()
        schedule = self.add("--watch", "f", "--overlap", "restart", "--now", "-c",
                            f"mkdir lock || exit; trap 'rmdir lock; exit' TERM; {gate.script}")
        for count in (1, 2):
            gate.reached(count)
            Path("f").write_text("x")
        gate.reached(3)
        self.await_runs(schedule, "cancelled", "cancelled", "running")

    def test_allow_and_skip(self):
        gate = self.gate()
        allow = self.add("--on", "e", "--overlap", "allow", "-c", gate.script)
        skip = self.add("--on", "e", "--overlap", "SKIP", "-c", gate.script)
        for _ in range(3):
            self.phasectl("emit", "e")
        gate.reached(4)
        self.assertEqual([len(self.runs(allow)), len(self.runs(skip))], [3, 1])

    def test_after_downtime_there_is_one_late_run_or_none(self):
        once = self.add("--every", "2s", "true")
        skip = self.add("--every", "2s", "--missed", "skip", "true")
        self.downtime("4s")
        until(lambda: self.show(once)["missed"] and self.show(skip)["missed"])
        records = self.records()
        self.assertEqual(records[once]["missed"] + 1, records[skip]["missed"])
        self.assertEqual(records[once]["runs"], records[skip]["runs"] + 1)

    def test_wait_takes_the_next_run_and_cancel_ends_all(self):
        gate = self.gate()
        schedule = self.add("--every", "5ms", "-c", f"test -e fail && exit 7; {gate.script}")
        gate.reached()
        self.phasectl("cancel", schedule)
        until(lambda: self.states(schedule) == ["cancelled"])
        self.await_runs(schedule, "cancelled")
        Path("fail").touch()
        self.phasectl("retry", schedule)
        self.wait(schedule, status=7)

    def test_runs_go_through_their_queue_with_their_retries(self):
        self.phasectl("queue", "q", "--pause")
        schedule = self.add("--on", "e", "--queue", "q", "--retry", 1, "--backoff", 0, "-c",
                            "test $PHASE_ATTEMPT = 2")
        self.wait("--queue", "q")
        self.phasectl("emit", "e")
        self.await_runs(schedule, "queued")
        self.phasectl("queue", "q", "--resume")
        self.wait("--queue", "q")
        self.assertEqual([run["attempt"] for run in self.runs(schedule)], [2])

    def test_the_queue_of_its_runs_cannot_be_removed(self):
        schedule = self.add("--on", "e", "--queue", "q", "true")
        self.assertIn("not ended", self.refused("queue", "q", "--remove"))
        self.restart()
        self.assertIn("not ended", self.refused("queue", "q", "--remove"))
        self.phasectl("cancel", schedule)
        self.phasectl("queue", "q", "--remove")

    def test_remove_takes_the_runs_that_nothing_depends_on(self):
        for how in (["s"], ["--state", "cancelled"]):
            schedule = self.add("--name", "s", "--on", "e", "--overlap", "queue", "echo")
            for _ in range(3):
                self.phasectl("emit", "e")
            self.await_runs(schedule, "ok", "ok", "ok")
            needed = self.runs(schedule)[1]["id"]
            self.add("--after", needed, "--in", "1h", "true")
            self.phasectl("cancel", schedule)
            self.phasectl("remove", *how)
            self.assertEqual([run["id"] for run in self.runs(schedule)], [needed])

    def test_only_the_latest_runs_are_kept_and_those_in_use(self):
        other = self.finish("true")
        schedule = self.add("--every", "1ms", "--overlap", "allow", "true")
        first = until(lambda: self.runs(schedule))[0]["id"]
        self.add("--after", first, "--in", "1h", "true")
        before = until(lambda: self.runs(schedule)[1:])[0]["id"]
        until(lambda: self.runs(schedule)[1]["id"] > before)
        self.phasectl("cancel", schedule)
        kept = self.runs(schedule)
        self.assertEqual(kept[0]["id"], first)
        self.assertGreater(len(kept), 1000)
        self.assertEqual(self.states(other), ["ok"])

    def test_the_same_schedule_under_its_name_is_added_once(self):
        command = ("--name", "nightly", "--every", "1d", "true")
        self.assertEqual(self.add(*command), self.add(*command))
        self.assertIn("belongs to", self.refused("add", "--name", "nightly", "--every", "2d", "true"))
        self.assertRegex(self.phasectl("shutdown").stderr, r"1 .*still")

    def test_log_follows_run_after_run(self):
        schedule = self.add("--on", "e", "--overlap", "queue", "-c", "echo $PHASE_DATA")
        self.phasectl("emit", "e", "a")
        follower = self.spawn(BUILD / "phasectl", "log", "-f", str(schedule))
        self.assertEqual(follower.stdout.readline(), "a\n")
        for data in "bcd":
            self.phasectl("emit", "e", data)
        self.assertEqual([follower.stdout.readline() for _ in "bcd"], ["b\n", "c\n", "d\n"])
        self.phasectl("cancel", schedule)
        self.assertEqual(follower.wait(), 0)

    def test_run_ends_if_its_command_cannot_start(self):
        result = self.phasectl("run", "--on", "e", "--now", "missing", status=127)
        self.assertIn("cannot run missing", result.stderr)

    def test_run_says_why_a_later_run_cannot_start_and_goes_on(self):
        os.symlink("/bin/echo", "echo")
        client = self.spawn(BUILD / "phasectl", "run", "--on", "e", "--now", "./echo", "ran",
                            stderr=subprocess.PIPE)
        self.assertEqual(client.stdout.readline(), "ran\n")
        os.rename("echo", "away")
        self.phasectl("emit", "e")
        self.assertIn("cannot run ./echo", client.stderr.readline())
        os.rename("away", "echo")
        self.phasectl("emit", "e")
        self.assertEqual(client.stdout.readline(), "ran\n")

    def test_run_outlasts_failures_but_not_its_reader(self):
        client = self.spawn(BUILD / "phasectl", "run", "--every", "5ms", "-c", "echo beat; false")
        self.assertEqual([client.stdout.readline() for _ in range(3)], ["beat\n"] * 3)
        client.stdout.close()
        self.assertIn(client.wait(), (1, 128 + signal.SIGPIPE))
        self.assertEqual(self.states(), ["failed"])

    def test_run_repeats_in_the_foreground_until_interrupted(self):
        client = self.spawn(BUILD / "phasectl", "run", "--every", "5ms", "echo", "beat")
        self.assertEqual([client.stdout.readline() for _ in range(3)], ["beat\n"] * 3)
        client.send_signal(signal.SIGINT)
        self.assertEqual(client.wait(), 1)
        self.assertEqual(self.states(), ["cancelled"])
