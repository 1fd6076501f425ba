"""--per-file: one run for each complete file, and none lost or repeated."""

import json
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

from harness import job, stop, until
from stored import StoredDaemonTest, lines

NOTE = ("-c", 'echo "$1" >>ran')


class HotFolder(StoredDaemonTest):
    def setUp(self):
        super().setUp()
        os.mkdir("in")
        self.fences = 0

    def watch(self, *arguments):
        return self.add("--watch", "in", "--per-file", *arguments)

    def write(self, *names):
        for name in names:
            Path("in", name).write_text(name)

    def assert_ran(self, *names):
        """Once these have run, a later file shows that no other is on its way."""
        until(lambda: len(lines("ran")) >= len(names) + self.fences)
        self.fences += 1
        fence = f"fence{self.fences}.txt"
        self.write(fence)
        until(lambda: f"in/{fence}" in lines("ran"))
        self.phasectl("wait", "--queue", "default")
        self.assertCountEqual([each for each in lines("ran") if "fence" not in each],
                              [f"in/{name}" for name in names])

    def runs(self):
        output = self.phasectl("list", "--runs", "--json").stdout
        return [each for each in map(json.loads, output.splitlines()) if each.get("schedule")]

    def stored_files(self):
        self.phasectl("shutdown")
        self.daemon.wait()
        with closing(sqlite3.connect(Path(self.state, "store.db"))) as store:
            paths = [path for path, in store.execute("SELECT path FROM files")]
        self.daemon = self.start_daemon()
        return [path for path in paths if "fence" not in path]

    def test_each_way_of_arriving(self):
        self.write("old")
        self.watch(*NOTE)
        self.write("written", "$(touch x); 'a b'")
        os.makedirs("tree/deep")
        for name in "moved", "linked", "tree/deep/file":
            Path(name).write_text("")
        os.rename("moved", "in/moved")
        os.link("linked", "in/linked")
        os.rename("tree", "in/tree")
        os.mkfifo("in/fifo")
        self.assert_ran("written", "$(touch x); 'a b'", "moved", "linked", "tree/deep/file")

    def test_now_takes_the_files_that_are_there_once(self):
        self.write("a", "b")
        self.watch("--now", *NOTE)
        self.assert_ran("a", "b")
        self.restart()
        self.assert_ran("a", "b")

    def test_placeholders_and_the_variable(self):
        self.watch("--output", "{/.}.log", "--", "printf", "%s\n", "{}", "{/.}")
        self.watch("--chdir", "/", "-c", f'echo "$1 $PHASE_PATH" >{os.getcwd()}/ran')
        self.write("a.txt")
        until(lambda: lines("a.log") == ["in/a.txt", "a"])
        until(lambda: lines("ran") == [" ".join([os.path.abspath("in/a.txt")] * 2)])

    def test_only_a_new_version_runs_again(self):
        self.watch(*NOTE)
        self.write("same", "again", "back")
        self.assert_ran("same", "again", "back")
        os.chmod("in/same", 0o600)
        open("in/same", "a").close()
        self.write("again")
        os.rename("in/back", "back")
        os.rename("back", "in/back")
        self.assert_ran("same", "again", "again", "back", "back")

    def test_a_command_that_rewrites_its_file_stops_when_nothing_changes(self):
        self.watch("--ignore", "sed*", "-c", 'sed -i s/a/b/ "$1"; echo "$1" >>ran')
        self.write("a")
        self.assert_ran("a", "a")
        self.assertEqual(self.phasectl("list", "--failed", "--json").stdout, "")
        self.write("a")
        until(lambda: Path("in/a").read_text() == "b")

    def test_one_that_changes_it_each_time_is_stopped_and_told(self):
        self.watch("--on-failure", "cat >report", "-c", 'printf + >>"$1"')
        self.write("a")
        until(lambda: "write to another folder" in "".join(lines("report")))
        self.assertEqual([run["state"] for run in self.runs()], ["ok"] * 4 + ["failed"])
        self.assertEqual(Path("in/a").read_text(), "a++++")

    def test_what_another_writes_during_a_run_has_a_run_after_that(self):
        gate = self.gate()
        self.phasectl("queue", "default", "--limit", 4)
        self.watch("-c", f'cat "$1" >>ran; {gate.script}')
        Path("in/a").write_text("0\n")
        for number in range(1, 5):
            running = gate.reached(number)[-1]
            Path("in/a").write_text(f"{number}\n")
            until(lambda: len(self.runs()) > number)
            if number < 4:
                self.assertEqual(self.runs()[-1]["reason"], f"after run {running}")
            gate.open()
        last = self.runs()[-1]
        self.assertEqual(last["state"], "failed")
        self.phasectl("retry", last["id"])
        gate.open()
        self.wait(last["id"])
        self.assertEqual(lines("ran"), list("01234"))

    def test_a_name_that_is_used_again_while_its_run_lasts(self):
        gate = self.gate()
        self.watch("-c", f'rm "$1"; {gate.script}')
        self.write("a")
        for number in range(1, 8):
            gate.reached(number)
            self.write("a")
            until(lambda: len(self.runs()) > number)
            gate.open()
        gate.open()
        self.wait("--queue", "default")

    def test_a_half_written_file_waits_also_through_a_restart(self):
        with open("in/early", "w") as early:
            self.watch(*NOTE)
            with open("in/slow", "w") as slow:
                print("half", file=slow, flush=True)
                print("half", file=early, flush=True)
                open("in/slow", "a").close()
                self.assert_ran()
                self.restart()
                self.assert_ran()
        self.assert_ran("early", "slow")

    def test_downtime(self):
        self.write("old")
        self.watch(*NOTE)
        self.write("before", "changed", "gone")
        self.assert_ran("before", "changed", "gone")
        stop(self.daemon)
        self.write("during", "changed")
        os.remove("in/gone")
        self.daemon = self.start_daemon()
        self.assert_ran("before", "changed", "changed", "gone", "during")
        self.assertCountEqual(self.stored_files(),
                              ["in/.", "in/old", "in/before", "in/changed", "in/during"])

    def test_files_are_forgotten_with_their_folder_and_their_schedule(self):
        os.mkdir("in/d")
        added = self.watch("--only", "{a,b,*.txt}", *NOTE)
        self.write("d/a", "b")
        self.assert_ran("d/a", "b")
        os.rename("in/d", "d")
        self.assert_ran("d/a", "b")
        self.assertCountEqual(self.stored_files(), ["in/.", "in/b"])
        self.phasectl("cancel", added)
        self.phasectl("remove", added)
        self.assertEqual(self.stored_files(), [])

    def test_a_folder_that_is_not_mounted_keeps_its_files_and_goes_on_when_it_is(self):
        if self.spawn("unshare", "-rm", "true").wait() != 0:
            self.skipTest("needs a mount namespace")
        os.mkdir("disk")
        os.mkdir("mnt")
        holder = self.spawn("unshare", "-rm", "sh", "-c",
                            "mount -t tmpfs disk disk && mkdir disk/in && echo && read _")
        holder.stdout.readline()
        enter = ("nsenter", "--preserve-credentials", "-U", "-m", "-t", str(holder.pid))

        def inside(script):
            self.run_program(*enter, "sh", "-ec", f"cd {self.work}; {script}")

        def restart():
            stop(self.daemon, signal.SIGTERM)
            self.daemon = self.start_daemon(*enter)

        restart()
        inside("mount --bind disk mnt; mkdir local")
        self.add("--watch", "mnt/in", "--watch", "local", "--per-file", "--now", *NOTE)
        expected = []

        def assert_runs(script, name):
            inside(script)
            expected.append(name)
            until(lambda: name in lines("ran"))
            self.wait("--queue", "default")
            self.assertEqual(lines("ran"), expected)

        assert_runs("touch mnt/in/a", "mnt/in/a")
        assert_runs("umount mnt; touch local/b", "local/b")
        restart()
        assert_runs("touch disk/in/d local/c", "local/c")
        assert_runs("mount --bind disk mnt", "mnt/in/d")
        assert_runs("touch mnt/in/e", "mnt/in/e")

    def test_a_paused_one_catches_up(self):
        added = self.watch(*NOTE)
        self.add("--watch", "in", "--per-file", "-c", "touch witness")
        self.phasectl("pause", added)
        self.write("a")
        until(Path("witness").exists)
        self.assertEqual(self.show(added)["runs"], 0)
        self.phasectl("resume", added)
        self.assert_ran("a")

    def test_an_edit_repeats_nothing(self):
        added = self.watch("--ignore", "*.part", *NOTE)
        self.write("a", "b.part")
        self.assert_ran("a")
        self.phasectl("edit", added, "--debounce", "60ms")
        os.rename("in/b.part", "in/b")
        self.assert_ran("a", "b")

    def test_several_paths(self):
        os.mkdir("other")
        Path("other/old.txt").touch()
        self.watch("--watch", "other", "--only", "*.txt", *NOTE)
        Path("other/new.bin").touch()
        Path("other/new.txt").touch()
        until(lambda: lines("ran"))
        self.assertEqual(lines("ran"), ["other/new.txt"])

    def test_a_burst_with_an_overflow_and_crashes(self):
        self.phasectl("queue", "default", "--pause")
        added = self.watch("true")
        queued = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
        names = [str(number) for number in range(10_500)]
        self.daemon.send_signal(signal.SIGSTOP)
        self.write(*names[:3000])
        for number in range(queued):
            os.utime(f"in/{number % 2}")
        self.write(*names[3000:6000])
        self.daemon.send_signal(signal.SIGCONT)
        until(lambda: self.show(added)["runs"] >= 6000)
        for start in range(6000, len(names), 1500):
            self.write(*names[start:start + 1500])
            self.restart()
        self.write("last")
        until(lambda: self.show(added)["runs"] > len(names))
        self.assertEqual(sorted(run["argv"][1] for run in self.runs()),
                         sorted(f"in/{name}" for name in [*names, "last"]))

    def test_refusals(self):
        watch = ("add", "--watch", "in", "--per-file")
        self.assertIn('write "$1"', self.refused(*watch, "-c", "cat {}"))
        self.assertIn('write "$1"', self.refused(*watch, "--", "nice", "bash", "-ec", "cat {/}"))
        self.assertIn("queue or allow", self.refused(*watch, "--overlap", "skip", "true"))
        self.assertIn("once for each file", self.refused("start", self.watch("true")))
        plan = json.dumps({"jobs": [job("w", "watch", path="in", per_file=True)]})
        failed = self.phasectl("submit", "-", input=plan, status=1)
        self.assertIn("a command's trigger", failed.stdout)
