"""phasectl backup."""

import os
import resource
import signal
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

from harness import until
from stored import StoredDaemonTest


class BackupTest(StoredDaemonTest):
    @contextmanager
    def daemon_in(self, folder):
        os.environ["PHASE_STATE_DIR"] = str(self.work / folder)
        try:
            self.start_daemon()
            yield
        finally:
            os.environ["PHASE_STATE_DIR"] = str(self.state)

    def hold_snapshot(self):
        """As a client does whose target hangs."""
        client = self.connect()
        client.submit({"id": 1, "backup": {}})
        until(lambda: list(self.state.glob("snapshots/*/store.db")))
        self.phasectl("list")
        return client, next(self.state.glob("snapshots/*"))

    def test_the_copy_is_a_state_folder(self):
        done = self.finish("--name", "done", "--", "echo", "kept")
        later = self.add("--cron", "0 0 29 2 *", "--", "true")
        self.phasectl("backup", "copy/")
        self.phasectl("remove", done)

        self.assertEqual(os.listdir(), ["copy"])
        self.assertEqual(sorted(os.listdir("copy")), ["logs", "store.db"])
        for path in [Path("copy"), *Path("copy").rglob("*")]:
            self.assertEqual(path.stat().st_mode & 0o077, 0, path)
        with closing(sqlite3.connect("copy/store.db")) as store:
            self.assertEqual(store.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
        until(lambda: not (self.state / "snapshots").exists())
        with self.daemon_in("copy"):
            self.assertEqual(self.log("done"), "kept\n")
            self.assertEqual(self.states(later), ["waiting"])
            self.assertGreater(self.add("--cron", "0 0 29 2 *", "--", "true"), later)

    def test_a_running_command_stays_the_originals(self):
        gate = self.gate()
        running = self.add("-c", f"echo before; {gate.script}; echo after")
        until(lambda: self.log(running))
        self.phasectl("backup", "copy")
        with self.daemon_in("copy"):
            until(lambda: self.states(running) == ["interrupted"])
            self.assertEqual(self.log(running), "before\n")
        gate.open()
        self.wait(running)
        self.assertEqual(self.log(running), "before\nafter\n")
        self.assertEqual(len(gate.reached()), 1)

    def test_an_empty_folder_is_filled_even_from_an_empty_store(self):
        os.mkdir("copy", 0o755)
        before = os.stat("copy")
        self.phasectl("backup", ".", cwd="copy")
        self.assertEqual(os.stat("copy").st_ino, before.st_ino)
        self.assertEqual(os.stat("copy").st_mode & 0o777, 0o700)
        self.assertEqual(sorted(os.listdir("copy")), ["logs", "store.db"])
        with self.daemon_in("copy"):
            self.assertEqual(self.records(), {})

    def test_bad_targets(self):
        os.mkdir("full")
        Path("full/mine").touch()
        os.symlink(self.state, "link")
        for target, cause in [("full", "not empty (it has mine)"), ("full/mine", "Not a directory"),
                              ("no/such", "No such file"), ("", "needs a folder"),
                              (self.state, "within the state"), ("link/new", "within the state")]:
            self.assertIn(cause, self.refused("backup", target))
        self.assertEqual(sorted(os.listdir()), ["full", "link"])
        self.assertEqual(os.listdir("full"), ["mine"])

    def test_a_failure_leaves_nothing(self):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        self.finish("--", "echo", "small")
        os.mkdir("empty")
        for target in "new", "empty":
            self.assertIn("File too large", self.refused("backup", target, preexec_fn=limit_files))
        self.assertEqual(list(Path().rglob("*")), [Path("empty")])

    def test_work_goes_on_and_a_removed_log_stays_in_the_snapshot(self):
        done = self.finish("--", "echo", "kept")
        client, snapshot = self.hold_snapshot()
        self.phasectl("remove", done)
        self.assertEqual(self.output_of("--", "echo", "later"), "later\n")
        self.assertEqual(os.listdir(snapshot / "logs"), [str(done)])
        self.assertIn(b"kept", (snapshot / f"logs/{done}/1.0").read_bytes())
        client.close()
        until(lambda: not snapshot.parent.exists())

    def test_a_crash_leaves_no_snapshot(self):
        _, snapshot = self.hold_snapshot()
        self.restart()
        self.phasectl("list")
        self.assertFalse(snapshot.parent.exists())
