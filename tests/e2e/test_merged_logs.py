"""phasectl log with several jobs, --queue and -n."""

import os
import subprocess
from pathlib import Path

from harness import BUILD, until
from stored import StoredDaemonTest


class MergedLogsTest(StoredDaemonTest):
    def printed(self, *arguments):
        return self.phasectl("log", *arguments).stdout

    def follow(self, *arguments):
        return self.spawn(BUILD / "phasectl", "log", "-f", *map(str, arguments),
                          stderr=subprocess.STDOUT)

    def expect(self, follower, *lines):
        self.assertEqual([follower.stdout.readline() for _ in lines],
                         [f"{line}\n" for line in lines])

    def test_each_line_follows_its_name(self):
        self.finish("--name", "database", "-c", "printf 'a\\n\\nb'; echo oh >&2")
        other = self.finish("--", "echo", "c")
        result = self.phasectl("log", other, "database", other)
        self.assertEqual(result.stdout,
                         f"{other:<8} | c\ndatabase | a\ndatabase | \ndatabase | b\n")
        self.assertEqual(result.stderr, "database | oh\n")

    def test_last_lines(self):
        self.finish("--name", "a", "-c", "seq 100000; printf end")
        self.finish("--name", "b", "--", "echo", "one")
        self.assertEqual(self.printed("-n", 2, "a"), "100000\nend")
        self.assertEqual(self.printed("-n", 0, "a"), "")
        self.assertEqual(self.printed("-n", 200000, "a"), self.log("a"))
        for follow in [], ["-f"]:
            self.assertEqual(self.printed(*follow, "-n2", "a", "b"),
                             "a | 100000\na | end\nb | one\n")

    def test_a_very_long_line_is_split(self):
        for name, size in ("a", 2**20), ("b", 2**20 + 1):
            self.finish("--name", name, "-c", f"head -c {size} /dev/zero | tr '\\0' x; echo")
        self.assertEqual([len(line) - 4 for line in self.printed("a", "b").splitlines()],
                         [2**20, 2**20, 1])

    def test_lines_come_whole_as_they_are_finished(self):
        self.phasectl("queue", "default", "--limit", 2)
        first, second = self.gate("first"), self.gate("second")
        self.add("--name", "a", "-c", f"seq 3; printf half; {first.script}; echo whole; seq 2")
        self.add("--name", "b", "-c", f"{second.script}; echo between")
        until(lambda: "half" in self.log("a"))
        follower = self.follow("-n1", "b", "a")
        self.expect(follower, "a | 3")
        second.open()
        self.expect(follower, "b | between")
        first.open()
        self.expect(follower, "a | halfwhole", "a | 1", "a | 2")
        self.assertEqual((follower.stdout.read(), follower.wait()), ("", 0))

    def test_the_tail_of_a_schedule_and_then_its_next_run(self):
        schedule = self.add("--on", "go", "--", "seq", 3)
        self.phasectl("emit", "go")
        until(lambda: self.log(schedule))
        follower = self.follow("-n1", schedule)
        self.expect(follower, 3)
        self.phasectl("emit", "go")
        self.expect(follower, 1, 2, 3)

    def test_an_unfinished_line_does_not_wait_for_the_next_run(self):
        self.finish("--name", "a", "--", "echo", "first")
        self.add("--name", "s", "--on", "go", "--", "printf", "ran")
        follower = self.follow("a", "s")
        self.expect(follower, "a | first")
        self.phasectl("emit", "go")
        self.expect(follower, "s | ran")

    def test_a_queue_of_messages(self):
        self.phasectl("put", "--name", "m", "q", "data")
        follower = self.follow("--queue", "q")
        self.phasectl("work", "--drain", "q", "--", "cat")
        self.expect(follower, "m | data")
        self.assertEqual(self.printed("--queue", "q"), "m | data\n")

    def test_a_queue_with_later_jobs_runs_retries_and_a_restart(self):
        self.finish("--queue", "q", "--name", "a", "--", "echo", "old")
        self.finish("--", "echo", "elsewhere")
        self.assertEqual(self.printed("--queue", "q"), "a | old\n")
        follower = self.follow("--queue", "q")
        self.expect(follower, "a | old")
        self.finish("--", "echo", "elsewhere")
        self.finish("--queue", "q", "--name", "b", "-c", "echo try $PHASE_ATTEMPT; false", status=1)
        self.expect(follower, "b | try 1")
        self.phasectl("retry", "b")
        self.expect(follower, "b | try 2")
        self.add("--queue", "q", "--name", "s", "--on", "go", "--", "printf", "ran")
        for _ in range(2):
            self.phasectl("emit", "go")
            self.expect(follower, "s | ran")
        self.wait(self.show("s")["last_run"])
        self.restart()
        self.finish("--queue", "q", "--name", "c", "--", "echo", "new")
        self.expect(follower, "c | new")
        self.assertEqual(self.printed("--queue", "q"),
                         "a | old\nb | try 2\ns | ran\nc | new\n")

    def test_many_jobs_share_one_inotify(self):
        gate = self.gate()
        self.add("--queue", "q", "--name", "top", "-c", f"echo first; {gate.script}")
        jobs = self.add_each(range(150), "--queue", "q", "--", "echo", "{}")
        follower = self.follow(*jobs, "top")
        self.expect(follower, "top | first")
        links = [os.readlink(fd) for fd in Path(f"/proc/{follower.pid}/fd").iterdir()]
        self.assertEqual(links.count("anon_inode:inotify"), 1)
        gate.open()
        self.assertCountEqual(follower.stdout.read().splitlines(),
                              [f"{job:<3} | {n}" for n, job in enumerate(jobs)])

    def test_old_attempts_of_a_service_have_expired(self):
        service = self.finish("--restart", "on-failure", "--backoff", "1ms", "-c",
                              "echo $PHASE_ATTEMPT; [ $PHASE_ATTEMPT = 12 ]")
        result = self.phasectl("log", "-f", service)
        self.assertEqual(result.stdout.split(), [str(n) for n in range(3, 13)])
        self.assertIn("before attempt 3 have expired", result.stderr)
        result = self.phasectl("log", "--attempt", 2, service)
        self.assertEqual(result.stdout, "")
        self.assertIn("have expired", result.stderr)
        result = self.phasectl("log", service)
        self.assertEqual((result.stdout, result.stderr), ("12\n", ""))

    def test_bad_usage(self):
        done = self.finish("--", "echo", "text")
        plan = self.detach({"immediate": {}})
        for words, cause in [((done, "typo"), "typo"), (("--queue", "typo"), "typo"),
                             (("--queue", "default", done), "not both"), ((), "id or name"),
                             (("--attempt", 1, done, done), "for one job"),
                             (("-n", "x", done), "whole number"), ((done, plan), "alone"),
                             (("-n1", plan), "not for a stored plan")]:
            self.assertIn(cause, self.refused("log", *words))
