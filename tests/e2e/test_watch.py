"""Watches: one event for each save, whatever becomes of the path."""

import base64
import json
import os
import random
import shutil
import signal
import threading
import time
from pathlib import Path

from harness import DaemonTest, ScratchTest, job, outline, pb, stop, until

QUEUE_SIZE = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())


def kernel_watches(daemon):
    """Leaves out the instance with which the daemon guards its own files."""
    own = f" ino:{os.stat(os.environ['PHASE_STATE_DIR']).st_ino:x} "
    count = 0
    for descriptor in Path(f"/proc/{daemon.pid}/fdinfo").iterdir():
        try:
            details = descriptor.read_text()
            if own not in details:
                count += details.count("inotify wd:")
        except FileNotFoundError:
            pass  # closed since the listing
    return count


def make_tree(root, width):
    leaves = [f"{root}/{outer}/{inner}" for outer in range(width) for inner in range(width)]
    for leaf in leaves:
        os.makedirs(leaf)
    return leaves


class Watching(ScratchTest):
    def watch(self, path, **fields):
        self.fence = self.work.with_name("fence")
        self.fence.touch()
        self.plan = self.start_plan(job("watch", "watch", path=path, **fields),
                                    job("fence", "watch", path=str(self.fence)))

    def sh(self, script):
        self.run_program("sh", "-ec", script)

    def event(self):
        return json.loads(self.plan.stdout.readline())

    def change(self):
        event = self.event()
        self.assertEqual((event["status"], event["phase"]), ("ok", "poll"), event)
        what = "missed" if event.get("missed_changes") else event["change"]
        return f"{what} {event['path']}"

    def until_fence(self):
        """A removal is held for a moment, so this one comes after all that is on its way."""
        self.fence.unlink()
        changes = list(iter(self.change, f"removed {self.fence}"))
        self.fence.touch()
        return changes + list(iter(self.change, f"created {self.fence}"))

    def expect(self, script, *changes):
        self.sh(script)
        self.assertCountEqual([self.change() for _ in changes] + self.until_fence(), changes)

    def expect_late(self, script, *changes):
        """The daemon sees nothing of the script until it is over."""
        self.daemon.send_signal(signal.SIGSTOP)
        os.waitpid(self.daemon.pid, os.WUNTRACED)
        self.expect(f"{script}; kill -CONT {self.daemon.pid}", *changes)


class FileTest(Watching, DaemonTest):
    def test_each_way_to_save_is_one_event(self):
        self.watch("f")
        self.expect("echo x >f", "created f")
        for script in ["echo x >f", "echo x >>f", "touch f", "chmod 600 f", "sed -i s/x/y/ f",
                       "echo x >t; cp -p t f", "echo x >t; mv t f", ": >f"]:
            self.expect(script, "modified f")
        self.expect_late("mv f f~; echo x >f; rm f~", "modified f")
        self.expect_late("rm f; echo x >f", "modified f")
        self.expect("rm f", "removed f")

    def test_three_rename_saves_are_three_events(self):
        self.sh("touch f")
        self.watch("f")
        for expect in self.expect, self.expect_late:
            expect("for i in 1 2 3; do echo x >t; mv t f; done", *["modified f"] * 3)

    def test_the_data_is_there_when_it_fires(self):
        self.plan = self.start_plan(job("w", "watch", path="f", then=[job("r", "read", path="f")]))
        for text in map(str, range(50)):
            Path("f").write_text(text)
            self.assertEqual([self.event()["name"], self.event()["data"]], ["w", text])

    def test_reads_opens_and_neighbours_never_fire(self):
        self.sh("echo x >f")
        self.watch("f")
        self.expect("cat f; : >>f; : <>f; echo x >ff; mkdir d; rm ff")

    def test_a_log_that_stays_open_fires(self):
        with open("log", "ab", buffering=0) as log:
            self.watch("log")
            for _ in range(2):
                log.write(b"line\n")
                self.assertEqual(self.change(), "modified log")
        self.assertEqual(self.until_fence(), [])

    def test_a_path_that_comes_and_goes(self):
        self.watch("a/b/c/f")
        self.expect("mkdir a; touch a/b; rm a/b")
        for removal in ["rm -r a", "mv a/b old", "mv a older", "rm a/b/c/f"]:
            self.expect_late("mkdir -p a/b/c; echo x >a/b/c/f", "created a/b/c/f")
            self.expect("echo y >a/b/c/f", "modified a/b/c/f")
            self.expect(removal, "removed a/b/c/f")
        self.expect("echo x >old/c/f; echo x >older/b/c/f")

    def test_a_directory_that_is_made_again_at_once(self):
        self.sh("mkdir d; touch d/f")
        self.watch("d/f")
        self.expect_late("rm -r d; mkdir d; echo x >d/f", "modified d/f")
        self.expect("echo y >d/f", "modified d/f")

    def test_symlinks_on_the_way(self):
        self.sh('mkdir v1 v2; touch v1/f v2/f; ln -s "$PWD/v1" current; ln -s current/f link')
        self.watch("link")
        self.expect("echo x >v1/t; mv v1/t v1/f", "modified link")
        self.expect("ln -s v1/../v2 next; mv -T next current", "modified link")
        self.expect("echo x >v1/f")
        self.expect("echo x >v2/f", "modified link")
        self.expect("rm current", "removed link")

    def test_count_timeout_and_refusals(self):
        self.plan = self.start_plan(job("w", "watch", path="f", count=2))
        self.sh("for i in 1 2 3; do echo x >t; mv t f; done")
        self.assertEqual([json.loads(line)["last"] for line in self.plan.stdout], [False, True])

        os.symlink("loop", "loop")
        events = self.submit(job("a", "watch", path="loop"),
                             job("b", "watch", path="f", timeout="1ms"), status=1)
        self.assertCountEqual(outline(events).split(), ["a:ELOOP@pending", "b:timeout@close"])
        for fields, cause in [({}, "path is missing"), ({"path": "f", "count": 0}, "at least 1")]:
            plan = json.dumps({"jobs": [job("w", "watch", **fields)]})
            self.assertIn(cause, self.phasectl("submit", "-", input=plan, status=125).stderr)


class DirectoryTest(Watching, DaemonTest):
    def test_entries_but_nothing_below_them(self):
        self.sh("mkdir -p d/sub")
        self.watch("d")
        self.expect("echo x >d/f; echo x >d/sub/f; ln -s f d/l; mkfifo d/p",
                    "created d/f", "created d/l", "created d/p")
        self.expect("mv d/f d/g", "removed d/f", "created d/g")
        self.expect("mv d old", "removed d")
        self.expect_late("touch old/g; mkdir d; touch d/f", "created d", "created d/f")

    def test_a_write_job_is_one_event(self):
        self.sh("mkdir -p d/sub")
        self.watch("d", recursive=True)
        for path in "d/f", "d/sub/f":
            Path("plan").write_text(json.dumps({"jobs": [job("w", "write", path=path, data="x")]}))
            self.expect("phasectl submit plan", f"created {path}")

    def test_the_path_keeps_its_spelling(self):
        self.sh("mkdir -p d/sub")
        for index, path in enumerate(["d/", "./d//.", "d/sub/..", f"{self.work}/d"]):
            self.watch(path)
            self.expect(f"touch d/{index}", f"created {path.rstrip('/')}/{index}")
        Path(os.fsdecode(b"d/\xff\n")).touch()
        self.assertEqual(base64.b64decode(self.event()["path_base64"]),
                         bytes(self.work) + b"/d/\xff\n")

    def test_new_subdirectories(self):
        self.sh("mkdir -p d out/x; touch out/x/f")
        self.watch("d", recursive=True)
        self.expect_late("mkdir -p d/a/b; touch d/a/b/f",
                         "created d/a", "created d/a/b", "created d/a/b/f")
        self.expect("mv out d/in", "created d/in", "created d/in/x", "created d/in/x/f")
        self.expect("echo x >d/in/x/f", "modified d/in/x/f")

    def test_no_file_is_lost_in_a_race_with_the_walk(self):
        os.mkdir("d")
        self.watch("d", recursive=True)
        choose = random.Random(1).choices
        files = {"/".join(["d", *choose("abcd", k=5), f"f{index}"]) for index in range(300)}
        for file in sorted(files):
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).touch()
        while files:
            files.discard(self.event()["path"])

    def test_trees_that_move_keep_right_paths(self):
        self.sh("mkdir -p d/a/b d/z")
        self.watch("d", recursive=True)
        self.expect("mv d/a d/z/c", "removed d/a", "created d/z/c", "created d/z/c/b")
        self.expect("touch d/z/c/b/f", "created d/z/c/b/f")
        self.expect("mv d/z out; touch out/c/b/g", "removed d/z")

    def test_symlinks_in_a_tree_are_not_followed(self):
        self.sh("mkdir d out; ln -s ../out d/old; ln -s . d/self")
        self.watch("d", recursive=True)
        self.expect("ln -s ../out d/new", "created d/new")
        self.expect("touch out/f")

    def test_changes_during_a_long_walk_are_found(self):
        leaves = make_tree("d", 70)
        self.sh("touch d/untouched " + " ".join(f"{leaf}/old" for leaf in leaves[::50]))
        self.watch("d", recursive=True)
        expected = {f"{leaf}/{name}" for leaf in leaves[::100] for name in ("old", "new")}
        for path in expected:
            Path(path).write_text("x")
        seen = set()
        while not expected <= seen:
            seen.add(self.event()["path"])
        self.assertLessEqual(seen, expected | set(leaves[::100]))


class IgnoreTest(Watching, DaemonTest):
    def test_a_name_holds_at_any_depth(self):
        self.sh("mkdir -p d/build d/sub")
        self.watch("d", recursive=True, ignore=["build/", "*.o"])
        self.expect("touch d/build/a d/a.o d/sub/.b.o; mkdir -p d/sub/build/x; rm -r d/build")
        self.expect("touch d/builder; mv d/a.o d/a.c", "created d/builder", "created d/a.c")

    def test_a_path_holds_in_one_place(self):
        self.sh("mkdir -p d/sub")
        self.watch("d/", recursive=True, ignore=["./a", "/b", "sub/*.c", "d/e"])
        self.expect("touch d/a d/b d/sub/x.c d/e")
        self.expect("touch d/sub/a d/x.c", "created d/sub/a", "created d/x.c")

    def test_an_ignored_tree_takes_no_kernel_watches(self):
        make_tree("d/build", 10)
        self.watch("d", recursive=True, ignore=["build"])
        self.expect("touch d/a", "created d/a")
        self.assertLess(kernel_watches(self.daemon), 50)

    def test_bad_patterns_are_refused(self):
        self.submit(job("w", "watch", path=".", ignore=["x" * 1024] * 256, unref=True))
        for cause, patterns in (("empty", [""]), ("1 KiB", ["x" * 1025]), ("NUL", ["a\0"]),
                                ("256", ["x"] * 257), ("empty", ["!"])):
            plan = json.dumps({"jobs": [job("w", "watch", path=".", ignore=patterns)]})
            self.assertIn(cause, self.phasectl("submit", "-", input=plan, status=125).stderr)


class BurstTest(Watching, DaemonTest):
    def test_debounce_makes_one_firing_of_a_burst(self):
        os.mkdir("d")
        self.watch("d", debounce="300ms")
        self.expect_late("for i in 1 2 3 4 5; do echo x >d/$i; done", "created d/5")
        self.expect("rm d/1", "removed d/1")

    def test_debounce_is_not_starved(self):
        self.watch("f", debounce="100ms")
        fired = threading.Event()

        def save_until_fired():
            while not fired.wait(0.002):
                Path("f").write_text("x")
        writer = threading.Thread(target=save_until_fired)
        writer.start()
        self.addCleanup(writer.join)
        self.addCleanup(fired.set)
        self.assertEqual(self.event()["path"], "f")

    def test_overflow_is_reported_and_the_watch_goes_on(self):
        self.sh("mkdir -p d/gone")
        self.watch("d", recursive=True)
        self.daemon.send_signal(signal.SIGSTOP)
        for index in range(QUEUE_SIZE + 3616):
            os.mknod(f"d/{index}")
        self.sh("mkdir -p d/new/deep; mv d/gone out")
        self.daemon.send_signal(signal.SIGCONT)
        while self.change() != "missed d":
            pass
        self.sh("touch out/f d/new/deep/f")
        for change in iter(self.change, "created d/new/deep/f"):
            self.assertNotIn("gone", change)

    def test_a_client_that_falls_behind_is_told_once(self):
        os.mkdir("d")
        self.watch("d/fence")
        client = self.connect(answers=True)
        long_way = f"{self.work}/{'./' * 1900}d".encode()
        client.submit({"watch": {"path": long_way}}, {"immediate": {}})
        client.events_until("turn")
        for batch in range(12):
            for index in range(1000):
                os.symlink("x", f"d/{batch}-{index}")
            self.until_fence()

        events = []
        while not (events and events[-1].missed_changes):
            client.submit(answer=True)
            events += client.events_until("turn")
        self.assertLess(len(events), 12000)
        os.mkdir("d/later")
        client.submit(answer=True)
        self.assertEqual([(event.path, event.change) for event in client.events_until("turn")],
                         [(long_way + b"/later", pb.CHANGE_CREATED)])


class KernelWatchTest(Watching):
    def await_watches(self, count):
        while kernel_watches(self.daemon) != count:
            time.sleep(0.01)

    def start_limited(self, sysctl, value):
        script = f'echo {value} >/proc/sys/user/{sysctl} && exec "$0"'
        self.daemon = self.start_daemon("unshare", "--map-current-user", "--keep-caps",
                                        "sh", "-c", script)

    def test_they_are_shared_and_go_with_their_last_client(self):
        self.daemon = self.start_daemon()
        make_tree("d", 5)
        self.watch("d", recursive=True)
        first, on_the_way = self.plan, len(self.work.parts)
        self.await_watches(on_the_way + 31)
        self.watch("d", recursive=True)
        self.assertEqual(kernel_watches(self.daemon), on_the_way + 31)
        stop(first)
        self.expect("mv d/0 out", "removed d/0")
        self.await_watches(on_the_way + 25)
        stop(self.plan)
        self.await_watches(0)

    def test_the_end_of_a_large_watch_does_not_overflow_the_others(self):
        self.daemon = self.start_daemon()
        width = int(QUEUE_SIZE ** 0.5) + 2
        make_tree("d", width)
        self.watch("f")
        before = kernel_watches(self.daemon)
        large = self.start_plan(job("large", "watch", path="d", recursive=True))
        self.await_watches(before + 1 + width + width * width)
        stop(large)
        self.await_watches(before)
        self.expect("touch f", "created f")

    def test_a_large_tree_that_was_moved_away_is_silent_at_once(self):
        self.daemon = self.start_daemon()
        leaves = make_tree("d", 70)
        self.watch("d", recursive=True)
        until(lambda: kernel_watches(self.daemon) > len(leaves) + 70)
        self.daemon.send_signal(signal.SIGSTOP)
        os.rename("d", "away")
        for leaf in leaves[::50]:
            Path(leaf.replace("d", "away"), "file").touch()
        self.daemon.send_signal(signal.SIGCONT)
        self.expect("", "removed d")

    def test_running_out_of_watches_names_the_sysctl(self):
        self.start_limited("max_inotify_watches", 30)
        make_tree("d", 6)
        [event] = self.submit(job("w", "watch", path="d", recursive=True), status=1)
        self.assertEqual(event["error"]["code"], "ENOSPC")
        self.assertRegex(event["error"]["message"], "cannot watch d: .*fs.inotify.max_user_watches")
        self.await_watches(0)

        os.mkdir("small")
        self.watch("small", recursive=True)
        shutil.move("d", "small")
        while (event := self.event())["status"] == "ok":
            pass
        self.assertEqual((event["error"]["code"], event["last"]), ("ENOSPC", True))

    def test_running_out_of_instances_names_the_sysctl(self):
        self.start_limited("max_inotify_instances", 0)
        [event] = self.submit(job("w", "watch", path="f"), status=1)
        self.assertIn("fs.inotify.max_user_instances", event["error"]["message"])

    def test_unreadable_directories(self):
        self.daemon = self.start_daemon("unshare", "--map-current-user", "setpriv",
                                        "--bounding-set=-all", "--inh-caps=-all")
        self.sh("mkdir -p way/d/shut; touch way/d/shut/f; chmod 0 way/d/shut; chmod 100 way")
        [event] = self.submit(job("w", "watch", path="way/d/shut"), status=1)
        self.assertEqual(event["error"]["code"], "EACCES")
        self.watch("way/d", recursive=True)
        self.expect("chmod 700 way/d/shut", "modified way/d/shut", "created way/d/shut/f")
