"""The daemon's own log, where there is no journal."""

from harness import until
from stored import StoredTest

CAP = 4 << 20


class DaemonLog(StoredTest):
    def test_the_file_of_a_background_daemon_is_capped(self):
        added = self.finish("--name", "backup", "-c", "exit 3 # hunter2", status=3)
        file, older = self.state / "phased.log", self.state / "phased.log.1"
        until(lambda: f"job {added} (backup) ended: failed, exit code 3\n" in file.read_text())
        self.assertNotIn("hunter2", file.read_text())
        for filler in b"ab":
            file.write_bytes(bytes([filler]) * CAP)
            self.finish("true")
            until(lambda: older.exists() and older.read_bytes()[0] == filler and file.exists())
            self.assertLess(file.stat().st_size, 1000)
        self.assertEqual(len(list(self.state.glob("phased.log*"))), 2)

    def test_unread_standard_error_blocks_neither_jobs_nor_the_stop(self):
        self.daemon = self.start_daemon()
        first = self.add("--in", "1h", "true")
        self.add_each(range(10000), "--after", first, "true")  # several pipes full
        self.phasectl("cancel", first)
        self.wait("--queue", "default", status=1)
        self.assertEqual(self.output_of("echo", "served"), "served\n")
