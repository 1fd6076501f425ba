"""What a watch leaves out: phased's own files, editors' scratch files, and what patterns name."""

import json
import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

from harness import BUILD, DaemonTest, job, until
from stored import StoredDaemonTest, StoredTest, lines
from test_calendar import ShiftedClockTest
from test_watch import Watching, kernel_watches

SCRATCH = ["f~", ".f.swp", ".f.swx", ".f.swo", ".swp", ".#f", "#f#", "f___jb_tmp___",
           "f___jb_old___", ".f.kate-swp", ".goutputstream-A1B2C3", ".~lock.f#"]


class Schedules(StoredTest):
    def schedule(self, path, *options):
        """Each run notes its path outside all that is watched, and prints."""
        self.seen = Path(self.enterContext(tempfile.TemporaryDirectory()), "seen")
        return self.add("--watch", path, "--overlap", "queue", *options,
                        "-c", f'echo "$PHASE_PATH" >>{self.seen}; echo ran')

    def assert_runs(self, folder, *expected):
        """A removal is held for a moment, so the fence's comes after all that is on its way."""
        fence = f"{folder}/fence"
        Path(fence).touch()
        until(lambda: fence in lines(self.seen))
        Path(fence).unlink()
        until(lambda: lines(self.seen).count(fence) >= 2)
        self.assertCountEqual([path for path in lines(self.seen) if path != fence], expected)
        self.seen.unlink()


class OwnFiles(Schedules):
    def test_the_state_folder(self):
        self.daemon = self.start_daemon()
        os.symlink("..", "up")
        for path, *options in (["."], [".."], ["up"], [str(self.work.parent)],
                               ["..", "--no-recursive"]):
            added = self.schedule(path, *options)
            self.finish("echo", "a log and a commit")
            self.assert_runs(path)
            self.phasectl("cancel", added)

    def test_a_state_folder_that_is_named_through_a_symlink(self):
        os.mkdir("real")
        os.symlink("real", "link")
        self.state = self.work / "link/state"
        self.socket = self.state / "socket"
        os.environ["PHASE_STATE_DIR"] = str(self.state)
        self.daemon = self.start_daemon()
        self.schedule(".")
        self.finish("echo", "a log and a commit")
        self.assert_runs(".")

    def test_a_restart_with_its_socket_in_the_watch(self):
        options = {"env": os.environ | {"PHASE_SOCKET": str(self.work / "socket")}}
        self.daemon = self.start_daemon(**options)
        added = self.schedule("..")
        self.restart(signal.SIGTERM, **options)
        self.show(added)
        self.assert_runs("..")

    def test_its_own_output(self):
        self.daemon = self.start_daemon()
        os.makedirs("d/logs")
        os.symlink("d", "link")
        os.symlink("d/target", "dangling")
        for output in "d/log", "link/logs/../logs/log", "dangling":
            added = self.schedule("d", "--output", output)
            self.assert_runs("d")
            until(lambda: lines(output))
            self.assert_runs("d")
            self.phasectl("cancel", added)

    def test_an_output_that_is_changed_in_place(self):
        self.daemon = self.start_daemon()
        os.mkdir("d")
        Path("d/second").touch()
        for output in "d/first", "d/second":
            self.schedule("d", "--name", "build", "--replace", "--output", output)
            self.assert_runs("d")
            until(lambda: lines(output))
            self.assert_runs("d")

    def test_a_namesake_of_its_output_counts(self):
        self.daemon = self.start_daemon()
        os.makedirs("d/sub")
        self.schedule("d", "--output", "d/log")
        Path("d/sub/log").touch()
        self.assert_runs("d", "d/sub/log")

    def test_a_watch_on_nothing_else_fails_with_the_cause(self):
        self.daemon = self.start_daemon()
        for path, *options in [self.state], [self.state / "store.db"], ["log", "--output", "log"]:
            added = self.add("--watch", path, *options, "true")
            until(lambda: self.show(added)["state"] == "failed")
            self.assertIn("phased itself writes there", self.show(added)["reason"])


class Editors(Schedules, StoredDaemonTest):
    def setUp(self):
        super().setUp()
        os.mkdir("d")
        Path("d/f").write_text("x\n")

    def test_one_save_in_vim_is_one_run(self):
        if not shutil.which("vim"):
            self.skipTest("needs vim")
        for path in "d", ".":
            added = self.schedule(path)
            for setting in "backupcopy=auto", "backupcopy=yes", "backupcopy=no", "undofile":
                self.run_program("vim", "-Nu", "NONE", "-i", "NONE", "--not-a-term",
                                 "--cmd", f"set backupskip= {setting}", "-c", "normal ox",
                                 "-c", "w", "-c", "q", "d/f", input="")
                self.assert_runs(path, "d/f" if path == "d" else "./d/f")
            self.phasectl("cancel", added)

    def test_scratch_files_start_no_run(self):
        self.schedule("d")
        for name in SCRATCH:
            Path("d", name).touch()
        self.assert_runs("d")

    def test_what_only_looks_like_one_does(self):
        self.schedule("d")
        os.mkdir("d/old~")
        for name in "4913", "movie.swf":
            Path("d", name).touch()
        self.assert_runs("d", "d/old~", "d/4913", "d/movie.swf")

    def test_they_count_on_request(self):
        self.schedule("d", "--with-editor-files")
        Path("d/f~").touch()
        self.assert_runs("d", "d/f~")

    def test_a_watch_that_names_one(self):
        self.schedule("d/f~")
        Path("d/f~").touch()
        self.assertEqual(until(lambda: lines(self.seen)), ["d/f~"])

    def test_wait_leaves_them_out(self):
        waiting = self.spawn(BUILD / "phasectl", "wait", "--watch", "d")
        until(lambda: kernel_watches(self.daemon) > len(self.work.parts))
        for name in *SCRATCH, "last":
            Path("d", name).touch()
        self.assertEqual(waiting.stdout.read(), "d/last\n")

    def test_what_is_left_out_starts_no_run_after_a_restart(self):
        added = self.schedule("d", "--ignore", "*.o")
        self.assert_runs("d")
        Path("d/.f.swp").touch()
        self.phasectl("shutdown")
        self.daemon.wait()
        Path("d/a.o").touch()
        self.daemon = self.start_daemon()
        self.show(added)
        self.assert_runs("d")


class Clock(ShiftedClockTest):
    def test_a_restart_under_a_clock_that_was_set_back_fires(self):
        os.mkdir("d")
        Path("d/f").touch()
        self.boot(time.time() + 3600)
        self.add("--watch", "d", "touch", "ran")
        self.phasectl("shutdown")
        self.daemon.wait()
        Path("d/f").write_text("x")
        self.daemon = self.start_daemon()
        until(Path("ran").exists)


class Plans(Watching, DaemonTest):
    def refusal(self, **fields):
        plan = json.dumps({"jobs": [job("w", "watch", **fields)]})
        return self.phasectl("submit", "-", input=plan, status=125).stderr

    def test_editor_files_count_unless_a_plan_says_otherwise(self):
        self.sh("mkdir d e")
        self.watch("d")
        self.expect("touch d/f~", "created d/f~")
        self.watch("e", editor_files=False)
        self.expect("touch e/f~ e/f", "created e/f")

    def test_each_spelling_of_a_path(self):
        self.sh("mkdir -p 'd[1]/sub'; ln -s 'd[1]' link")
        for index, prefix in enumerate(
                [f"{self.work}/d[1]/", f"{self.work}/link/", f"{self.work}/*/", "./", "/", ".//./",
                 "sub/../", "link/", "./link/", "d[1]/", "../work/link/", "../d[1]/"]):
            with self.subTest(prefix=prefix):
                name = f"build{index}"
                self.watch("link", recursive=True, ignore=[f"{prefix}{name}/"])
                self.expect(f"mkdir link/{name} link/sub/{name}; touch link/{name}/f",
                            f"created link/sub/{name}")

    def test_a_path_in_a_tree_that_does_not_exist_yet(self):
        self.watch("a/b", recursive=True, ignore=[f"{self.work}/a/b/c/build"])
        self.expect_late("mkdir -p a/b/c/build", "created a/b", "created a/b/c")

    def test_braces(self):
        self.sh("mkdir -p d/x d/y")
        self.watch("d", recursive=True,
                   ignore=["*.{o,a,s{o,}}", "{x/a,b}", "{{name}}", r"\{p,q}", "{open,"])
        self.expect("cd d; touch f.o f.a f.so f.s x/a y/b '{{name}}' '{p,q}' '{open,'")
        self.expect("touch d/f.c d/y/a d/p", "created d/f.c", "created d/y/a", "created d/p")

    def test_a_pattern_that_cannot_work_is_refused(self):
        for pattern, cause in [("~/build", "only a shell expands ~"), ("./", "names no entry"),
                               ("..", "names no entry"), ("*/../a", "after a wildcard"),
                               ("f{1..3}", "no range"), ("{a,b}" * 7, "more than 64"),
                               ("{a,!b}", "comes first")]:
            message = self.refusal(path=".", ignore=["fine", pattern])
            self.assertIn(cause, message)
            self.assertIn(pattern, message)

    def test_a_pattern_in_place_of_the_path_is_refused(self):
        self.sh("mkdir src; touch src/a.js")
        for path in "src/*.js", "s?c", "*/a.js", "src/[ab].js", "src/a.{js,ts}", "~/src", "~":
            cause = "only a shell" if "~" in path else "not a pattern"
            for command in ["add", "true"], ["run", "true"], ["wait"]:
                result = self.phasectl(command[0], "--watch", path, *command[1:], status=125)
                self.assertIn(cause, result.stderr)
            [event] = self.submit(job("w", "watch", path=path), status=1)
            self.assertIn(cause, event["error"]["message"])

    def test_a_name_that_only_looks_like_a_pattern(self):
        self.sh("mkdir '[id]'")
        self.watch("[id]/page")
        self.expect("touch '[id]/page'", "created [id]/page")
