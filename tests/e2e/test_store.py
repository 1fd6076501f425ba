"""What is on disk: across restarts, as it ages, and when the disk or the file is bad."""

import os
import resource
import signal
import sqlite3
import subprocess
import unittest
from contextlib import closing
from pathlib import Path

from harness import BUILD, stop, until
from stored import StoredDaemonTest, StoredTest, lines


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


class Restarts(StoredDaemonTest):
    def test_the_store_is_made_on_first_use(self):
        self.assert_serves()
        self.assertFalse((self.state / "store.db").exists())
        self.add("--", "true")
        self.assertTrue((self.state / "store.db").exists())

    def test_any_command_brings_every_job_back(self):
        gate = self.gate()
        self.finish("--", "false", status=1)
        self.add_each("ab", "--queue", "q", "-c", f"echo before; {gate.script}; echo after; exit 3")
        gate.reached()
        stop(self.daemon)
        self.assertEqual(self.states(), ["failed", "running", "queued"])
        gate.open(2)
        for each in (2, 3):
            self.wait(each, status=3)
            self.assertEqual(self.log(each), "before\nafter\n")
        self.assertEqual(gate.reached(), [2, 3])

    def test_a_command_ends_while_the_daemon_is_shut_down(self):
        gate = self.gate()
        first, second = self.add_each("ab", "--queue", "q", "-c", f"{gate.script}; echo $1; exit 3")
        gate.reached()
        result = self.phasectl("shutdown")
        self.assertRegex(result.stdout + result.stderr, r"(?s)\b1 .*\b1 ")
        self.assertEqual(self.daemon.wait(), 0)
        gate.open(2)
        until(lambda: not self.keepers())
        self.assertEqual(gate.reached(), [first])
        self.wait(first, status=3)
        self.wait(second, status=3)
        self.assertEqual((self.log(first), gate.reached()), ("a\n", [first, second]))

    def test_a_lost_command_runs_again_only_under_retry(self):
        gate = self.gate()
        once = self.add("--queue", "a", "-c", gate.script)
        again = self.add("--queue", "b", "--retry", 1, "--backoff", 0, "-c",
                         f"exec 9>lock; flock -n 9 || exit; test $PHASE_ATTEMPT = 2 && exit; "
                         f"{gate.script}")
        gate.reached(2)
        os.kill(self.keepers()[0], signal.SIGKILL)
        self.wait(once, status=1)
        self.wait(again)
        self.assertEqual((self.states(), self.commands()), (["interrupted", "ok"], []))

    def test_ids_are_never_reused(self):
        first = self.finish("--", "true")
        self.phasectl("remove", first)
        self.restart()
        self.assertGreater(self.add("--", "true"), first)

    def test_nor_is_the_id_of_a_job_that_is_removed_as_it_is_added(self):
        client = self.connect()
        client.send(caller={"directory": bytes(self.work)})
        client.submit({"exec": {"argv": [b"true"], "name": "n", "detach": True}},
                      {"manage": {"action": "ACTION_CANCEL", "jobs": ["n"]}},
                      {"manage": {"action": "ACTION_REMOVE", "jobs": ["n"]}})
        first = max(client.expect("event").job for _ in range(3))
        self.assertEqual(first, 1)
        self.restart()
        self.assertGreater(self.add("--", "true"), first)

    def test_files_are_private(self):
        self.finish("--", "echo", "private", umask=0)
        paths = [self.state, *self.state.rglob("*")]
        self.assertEqual([path for path in paths if path.stat().st_mode & 0o077], [])

    @unittest.skipUnless(os.geteuid() == 0, "changing the uid needs root")
    def test_another_user_reads_none_of_them(self):
        def can_read(path):
            return subprocess.call(["test", "-r", path.relative_to(self.state)], cwd=self.state,
                                   user=65534, group=65534, extra_groups=[]) == 0

        self.finish("--", "echo", "private", umask=0)
        self.assertFalse(can_read(self.state))
        self.state.chmod(0o755)
        self.assertTrue(can_read(self.state))
        paths = list(self.state.rglob("*"))
        self.assertIn(self.state / "logs/1/1.0", paths)
        self.assertEqual(list(filter(can_read, paths)), [])


class Expiry(StoredTest):
    def start(self, **retention):
        self.daemon = self.start_daemon(env=os.environ | retention)

    def holds(self, text):
        """Whether a log has it."""
        return subprocess.call(["grep", "-rqs", "--exclude=store.db*", text, self.state]) == 0

    def test_by_age_but_not_under_a_live_dependant(self):
        self.start(PHASE_KEEP_FOR="1ms")
        self.phasectl("queue", "held", "--pause")
        gate = self.gate()
        parent = self.add("-c", f"{gate.script}; echo kept-$PHASE_JOB")
        child = self.add("--queue", "held", "--after", parent, "--", "true")
        other = self.add("--after", parent, "-c", "echo kept-$PHASE_JOB")
        gate.open()
        until(lambda: other not in self.records())
        self.assertEqual(self.states(), ["ok", "queued"])
        self.assertEqual((self.holds(f"kept-{parent}"), self.holds(f"kept-{other}")), (True, False))

        self.phasectl("cancel", child)
        until(lambda: not self.records() and not self.holds("kept-"))
        self.assertIn("expired", self.refused("wait", parent))

    def test_output_from_the_background_goes_with_its_job(self):
        self.start()
        gates = self.gate("a"), self.gate("b")
        early, late = (self.finish("-c", f"({gate.script}; echo late; echo >>written) &")
                       for gate in gates)
        gates[0].open()
        until(lambda: self.log(early) == "late\n")
        self.phasectl("remove", early, late)
        gates[1].open()
        until(lambda: len(lines("written")) == 2)
        self.finish("--", "true")  # the keeper has had its turn
        self.assertEqual(list((self.state / "logs").iterdir()), [])

    def test_by_size_oldest_first(self):
        self.start(PHASE_KEEP_MIB="1")
        ids = [self.finish("--", "head", "-c", "400K", "/dev/zero") for _ in range(5)]
        until(lambda: not (self.state / f"logs/{ids[2]}").exists())
        self.assertEqual([len(self.log(each)) for each in ids[3:]], [400 << 10] * 2)
        self.assertEqual(len(list((self.state / "logs").iterdir())), 2)

    def test_what_aged_while_no_daemon_ran_leaves_nothing_behind(self):
        self.start()
        self.add_each(range(600), "--", "echo", "kept")
        self.wait("--queue", "default")
        self.restart(env=os.environ | {"PHASE_KEEP_FOR": "1ms"})
        until(lambda: not self.records())
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        self.assertLess(len(files_in(self.state)), 10)
        with closing(sqlite3.connect(self.state / "store.db")) as store:
            for table in ("jobs", "uses", "specs", "callers"):
                self.assertEqual(store.execute(f"SELECT * FROM {table}").fetchall(), [])

    def test_jobs_that_come_and_go_take_no_more_room(self):
        """The bounds are below what three rounds of jobs would take if they stayed."""
        count = 10_000
        self.start(PHASE_KEEP_FOR="1ms",
                   ASAN_OPTIONS=os.environ["ASAN_OPTIONS"] + ":quarantine_size_mb=0")
        self.phasectl("queue", "default", "--pause")

        def room_after(rounds):
            for _ in range(rounds):
                self.phasectl("cancel", *self.add_each(range(count), "--", "true"))
                until(lambda: not self.phasectl("list", "--json").stdout)
            pages = int(Path(f"/proc/{self.daemon.pid}/statm").read_text().split()[1])
            return pages * resource.getpagesize(), (self.state / "store.db").stat().st_size

        (memory, disk), (later_memory, later_disk) = room_after(3), room_after(3)
        self.assertLess(later_memory - memory, 3 * count * 200)
        self.assertLess(later_disk - disk, 3 * count * 30)


class FailedSync(StoredTest):
    def test_a_refused_job_does_not_come_back_after_a_crash(self):
        switch = self.work / "failing"
        self.daemon = self.start_daemon(env=os.environ | {
            "LD_PRELOAD": str(BUILD / "tests/failing_sync.so"), "FAILING_SYNC": str(switch),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"})
        self.phasectl("queue", "default", "--pause")
        self.add("--", "true")
        switch.touch()
        self.assertIn("nothing was added", self.refused("add", "--", "false"))
        stop(self.daemon)
        self.daemon = self.start_daemon()
        self.assertEqual(self.states(), ["queued"])


class BadStore(StoredDaemonTest):
    def setUp(self):
        super().setUp()
        self.finish("--", "true")
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        self.store = self.state / "store.db"

    def execute(self, sql):
        with closing(sqlite3.connect(self.store)) as store:
            store.executescript(sql)

    def assert_refused_untouched(self, way_out):
        before = self.store.read_bytes()
        for message in (self.run_program(BUILD / "phased", status=1).stderr,
                        self.refused("add", "--", "true")):
            self.assertIn(str(self.store), message)
            self.assertIn(way_out, message)
        self.assertEqual(self.store.read_bytes(), before)

    def test_newer_format(self):
        self.execute("PRAGMA user_version = 1000")
        self.assert_refused_untouched("upgrade")

    def test_format_2_is_migrated(self):
        self.execute("""DROP INDEX failed_jobs; PRAGMA user_version = 2;
            CREATE INDEX failed_jobs ON jobs (id)
                WHERE (state IN (4, 5, 8) OR span > 1 AND unsuccessful > 0)""")
        self.daemon = self.start_daemon()
        failed = self.finish("--", "false", status=1)
        self.assertEqual(self.states(), ["ok", "failed"])
        self.assertIn(f'"id":{failed},', self.phasectl("list", "--failed", "--json").stdout)

    def test_damaged_file(self):
        good = self.store.read_bytes()
        for bad in (b"text\n" * 1000, good[:len(good) // 2], good[:4096].ljust(len(good), b"\xff")):
            self.store.write_bytes(bad)
            self.assert_refused_untouched("aside")

    def test_damaged_row(self):
        self.execute("UPDATE jobs SET end_order = 0, progress = x'ff'")
        self.assert_refused_untouched("aside")

    def test_another_programs_database(self):
        self.execute("PRAGMA application_id = 1")
        self.assert_refused_untouched("aside")


class Shortage(StoredTest):
    def start_on_small_disk(self, prepare=":"):
        """Only the daemon sees the disk, so the test goes there through the daemon's /proc."""
        self.state.mkdir(0o700)
        mount = ["unshare", "-rm", "sh", "-c",
                 f'mount -t tmpfs -o size=4m,mode=700 none "$0" || exit; {prepare}; exec "$@"',
                 self.state]
        if subprocess.run([*mount, "true"], capture_output=True, check=False).returncode != 0:
            self.skipTest("no private mount namespace is to be had")
        os.environ["PHASE_SOCKET"] = str(self.work.parent / "socket")
        self.addCleanup(os.environ.pop, "PHASE_SOCKET")
        self.daemon = self.start_daemon(*mount)
        self.filler = Path(f"/proc/{self.daemon.pid}/root{self.state}/filler")

    def fill(self):
        with self.assertRaisesRegex(OSError, "No space"):
            self.filler.write_bytes(bytes(5 << 20))

    def use_up_the_log(self):
        """The store's write-ahead log has taken some room ahead."""
        changes = ([BUILD / "phasectl", "queue", "spare", f"--limit={n}"] for n in range(1, 2000))
        self.assertTrue(any(subprocess.run(change, capture_output=True, check=False).returncode
                            for change in changes))

    def test_full_disk(self):
        self.start_on_small_disk()
        gate = self.gate()
        ids = self.add_each("abc", "--queue", "q", "-c", gate.script)
        named = self.add("--queue", "q", "--name", "n", "--", "true")
        gate.reached()
        self.fill()
        self.use_up_the_log()
        for how in ([], ["--name", "n", "--replace"], ["--each", "-"]):
            message = self.refused("add", *how, "-c", "echo >>refused", input="a\nb\n")
            self.assertIn("No space", message)
        gate.open(3)
        self.wait(ids[0])
        self.assert_serves()
        self.assertEqual(self.states(), ["ok", "queued", "queued", "queued"])
        self.assertEqual(self.show("n")["id"], named)
        self.assertEqual(self.phasectl("list", "--json", "--state", "ok").stdout.count("\n"), 1)

        self.filler.unlink()
        self.wait("--queue", "q")
        self.finish("--", "true")
        self.assertEqual((self.states(), gate.reached(), lines("refused")), (["ok"] * 5, ids, []))

    def test_answers_on_a_full_disk_have_what_is_not_stored(self):
        self.start_on_small_disk()
        gate = self.gate()
        failing = self.add("--queue", "q", "-c", f"{gate.script}; exit 1")
        gate.reached()
        self.fill()
        self.use_up_the_log()
        gate.open()
        self.assertIn("1 job", self.wait("--queue", "q", status=1).stderr)
        self.assertIn(f'"id":{failing},', self.phasectl("list", "--json", "--state=failed").stdout)
        self.assertIn('"failed":1', self.phasectl("status", "--json").stdout)

    def test_full_before_the_store_is_made(self):
        self.start_on_small_disk()
        self.fill()
        self.assertEqual(self.records(), {})
        self.wait("--queue", "default")
        self.assertIn("no job", self.refused("show", "1"))
        self.assertIn("No space", self.refused("add", "--", "true"))
        self.assertEqual(self.records(), {})
        self.filler.unlink()
        self.assertEqual([self.finish("--", "true")], list(self.records()))

    def start_on_full_disk(self):
        """With the files that the last daemon has left."""
        saved = self.state.rename(self.work / "saved")
        self.start_on_small_disk(f'cp {saved}/store.db* "$0"; cat /dev/zero >"$0/filler" 2>&-')
        self.assert_serves()
        self.use_up_the_log()
        self.assertIn("No space", self.refused("add", "--", "true"))

    def test_start_on_a_full_disk(self):
        self.daemon = self.start_daemon()
        self.phasectl("queue", "q", "--pause")
        added = self.add("--queue", "q", "--", "true")
        stop(self.daemon)
        self.start_on_full_disk()
        self.assertEqual(self.states(), ["queued"])
        self.filler.unlink()
        self.phasectl("queue", "q", "--resume")
        self.wait(added)

    def test_start_on_a_full_disk_where_the_store_could_not_be_made(self):
        self.state.mkdir(0o700)
        (self.state / "store.db").touch(0o600)
        self.start_on_full_disk()
        self.filler.unlink()
        self.finish("--", "true")

    def test_stored_jobs_go_on_when_clients_take_every_descriptor(self):
        self.start_daemon(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
        gate = self.gate()
        ids = self.add_each("abc", "--queue", "q", "-c", gate.script)
        gate.reached()
        clients = [self.connect(hello=False) for _ in range(100)]
        clients[-1].receive()
        gate.open(3)
        self.assertEqual(gate.reached(3), ids)
        for client in clients:
            client.close()
        until(lambda: subprocess.run([BUILD / "phasectl", "status"], capture_output=True,
                                     check=False).returncode == 0)
        self.wait(*ids)
