"""A watch with several paths, with `only`, and with patterns that have ** or !."""

import json
from pathlib import Path

from harness import DaemonTest, job, until
from stored import StoredDaemonTest
from test_downtime import DowntimeTest
from test_watch import Watching


class SeveralPaths(Watching, DaemonTest):
    def test_each_is_reported_as_it_was_spelled(self):
        self.sh("mkdir a b other; touch f")
        self.watch("a", paths=["./b/", "f", "later"], recursive=True)
        self.expect("touch a/x b/y other/z", "created a/x", "created ./b/y")
        self.expect("echo x >t; mv t f", "modified f")
        self.expect("echo x >t; mv t later", "created later")
        self.expect("rm -r b", "removed ./b/y", "removed ./b/")
        self.expect("touch a/x", "modified a/x")

    def test_paths_that_overlap_report_a_change_once(self):
        self.sh("mkdir -p a/b a/build; touch a/f")
        self.watch("a/b", paths=["a", "./a/", "a/f", "a/build"], recursive=True, ignore=["build"])
        self.expect("touch a/x a/b/y a/f a/build/z",
                    "created a/x", "created a/b/y", "modified a/f", "created a/build/z")

    def test_they_share_one_debounce(self):
        self.sh("mkdir a b")
        self.watch("a", paths=["b"], debounce="1s")
        self.expect_late("touch a/x b/y", "created b/y")

    def test_the_one_that_fails_is_named(self):
        self.sh("mkdir a; ln -s loop loop")
        result = self.phasectl("wait", "--watch", "a", "--watch", "loop", status=1)
        self.assertIn("cannot watch loop", result.stderr)

    def test_refusals(self):
        for cause, fields in (("256 paths", {"paths": ["x"] * 256}), ("empty", {"paths": [""]}),
                              ("256 patterns", {"only": ["x"] * 257}),
                              ('watch only "~/x"', {"only": ["~/x"]})):
            plan = json.dumps({"jobs": [job("w", "watch", path=".", **fields)]})
            self.assertIn(cause, self.phasectl("submit", "-", input=plan, status=125).stderr)


class Patterns(Watching, DaemonTest):
    def setUp(self):
        super().setUp()
        self.sh("mkdir -p d/src/gen/deep d/doc")

    def test_only_looks_into_directories_without_reporting_them(self):
        self.watch("d", recursive=True, only=["*.{c,h}"])
        self.expect("touch d/a.c d/a.o d/src/gen/b.h; mkdir d/new; chmod 700 d/src",
                    "created d/a.c", "created d/src/gen/b.h")
        self.expect("mkdir -p t/u; touch t/u/c.c t/u/c.o; mv t d/t", "created d/t/u/c.c")
        self.expect("mv d/doc d/new .")
        self.expect("mv d/t .", "removed d/t")

    def test_only_a_directory_is_all_below_it(self):
        self.watch("d", recursive=True, only=["src", "!gen", "keep.c"])
        self.expect("cd d; touch a src/a src/gen/a src/gen/deep/a src/gen/keep.c",
                    "created d/src/a", "created d/src/gen/keep.c")

    def test_only_all_but(self):
        self.watch("d", recursive=True, only=["!*.md"])
        self.expect("touch d/doc/a.md d/doc/a.c", "created d/doc/a.c")

    def test_two_stars(self):
        self.watch("d", recursive=True, only=["src/**/*.c", "doc/**"], ignore=["**/deep/x*"])
        self.expect("cd d; touch a.c src/a.c src/a.h src/gen/deep/b.c src/gen/deep/x.c doc/e",
                    "created d/src/a.c", "created d/src/gen/deep/b.c", "created d/doc/e")

    def test_two_stars_do_not_match_the_way_to_the_watched_path(self):
        self.watch("d/src/gen", recursive=True, ignore=["**/src/**"])
        self.expect("touch d/src/gen/a", "created d/src/gen/a")

    def test_the_last_pattern_to_match_decides(self):
        self.watch("d", recursive=True, ignore=["*.log", "!keep*", "keep2.log", "gen", r"\!x"])
        self.expect("cd d; touch a.log keep.log keep2.log src/gen/keep '!x'", "created d/keep.log")


class Restart(DowntimeTest):
    def fires(self, script, **fields):
        plan = self.detach(job("w", "watch", path="a", paths=["b"], recursive=True, **fields),
                           job("beat", "timer", every="20ms"))
        self.while_down(script)
        beats = len(self.events(plan, "beat"))
        until(lambda: len(self.events(plan, "beat")) > beats)
        Path("b/probe.c").touch()
        until(lambda: any(each["path"] == "b/probe.c" for each in self.events(plan, "w")))
        missed = sum(each.get("missed_changes", False) for each in self.events(plan, "w"))
        self.phasectl("cancel", plan)
        return missed

    def test_it_fires_once_for_all_its_paths_and_only_for_what_counts(self):
        self.run_program("sh", "-ec", "mkdir a b; touch a/f b/f b/g.c; echo '*.o' >b/.gitignore")
        self.assertEqual(self.fires("touch elsewhere"), 0)
        self.assertEqual(self.fires("touch a/f b/f"), 1)
        self.assertEqual(self.fires("rm b/f"), 1)
        self.assertEqual(self.fires("touch a/f b/new; mkdir b/sub", only=["*.c"]), 0)
        self.assertEqual(self.fires("rm b/g.c", only=["*.c"]), 1)
        self.assertEqual(self.fires("touch b/f.o", gitignore=True), 0)


class Options(StoredDaemonTest):
    def test_edit_show_and_the_jobs_file(self):
        self.run_program("mkdir", "a", "b", "c")
        self.add("--name", "w", "--watch", "a", "--watch", "b", "--only", "*.c", "--gitignore",
                 "-c", 'echo "$PHASE_PATH" >>ran')
        self.phasectl("edit", "w", "--only", "*.h")
        record = self.show("w")
        self.assertEqual((record["trigger"], record["only"], record["gitignore"]),
                         ("watch a, b", ["*.c", "*.h"], True))

        exported = self.phasectl("export").stdout
        Path("jobs.yaml").write_text(exported)
        self.phasectl("cancel", "w")
        self.phasectl("apply", "jobs.yaml")
        self.assertEqual(self.phasectl("export").stdout, exported)
        self.run_program("touch", "b/x.o", "b/x.h")
        until(lambda: Path("ran").exists() and Path("ran").read_text())
        self.assertEqual(Path("ran").read_text(), f"{self.work}/b/x.h\n")

        self.phasectl("edit", "w", "--watch", "c", "--unset", "only", "--unset", "gitignore")
        self.assertEqual(self.show("w")["trigger"], f"watch {self.work}/c")
        self.assertNotRegex(self.phasectl("export").stdout, "only:|gitignore:")
