"""One state folder is seen from two hosts, or from one that has changed."""

import fcntl
import os
import signal
import socket
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, stop
from stored import StoredDaemonTest

UNSHARE = ["unshare", "--map-root-user", "--uts", "--mount"]
HAS_NAMESPACES = subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0
NAME = "hostname second"
MACHINE = "mount --bind $W/machine /etc/machine-id"
BOOT = "mount --bind $W/boot /proc/sys/kernel/random/boot_id"


@unittest.skipUnless(HAS_NAMESPACES and Path("/etc/machine-id").exists(),
                     "needs private namespaces and a machine id")
class Hosts(StoredDaemonTest):
    def setUp(self):
        super().setUp()
        Path("machine").write_text(32 * "a" + "\n")
        Path("boot").write_text("bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb\n")
        self.added = self.add("--in", "1h", "--", "true")

    def host(self, *changes):
        return [*UNSHARE, "env", f"W={self.work}", "sh", "-ec", "; ".join([*changes, 'exec "$0"'])]

    def assert_refused(self, *changes):
        message = self.run_program(*self.host(*changes), BUILD / "phased", status=1).stderr
        self.assertIn(f"in use on the host {socket.gethostname()}:", message)
        self.assertIn("PHASE_STATE_DIR", message)
        self.assertIn(f"remove {self.state}/host", message)

    def test_a_second_is_refused_until_the_file_is_removed(self):
        stop(self.daemon)
        self.assert_refused(NAME, MACHINE, BOOT)
        (self.state / "host").unlink()
        self.start_daemon(*self.host(NAME, MACHINE, BOOT))
        self.assertEqual(self.states(self.added), ["waiting"])

    def test_it_is_refused_where_the_lock_is_shared_and_the_socket_is_not(self):
        stop(self.daemon)
        folder = os.open(self.state, os.O_RDONLY)
        self.addCleanup(os.close, folder)
        fcntl.flock(folder, fcntl.LOCK_EX)
        self.assert_refused(NAME, MACHINE, BOOT)

    def test_it_is_refused_where_neither_is_shared(self):
        self.run_program("cp", "-a", self.state, "view")
        self.assert_refused(NAME, 'mount --bind $W/view "$PHASE_STATE_DIR"')

    def test_hosts_from_one_image_are_told_apart_on_a_network_file_system(self):
        stop(self.daemon)
        record = self.state / "host"
        record.write_text(record.read_text().replace("local 1", "local 0"))
        self.assert_refused(NAME, BOOT)

    def test_a_folder_that_nothing_uses_is_free_for_any(self):
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        self.start_daemon(*self.host(NAME, MACHINE, BOOT))

    def test_a_command_that_still_runs_keeps_it(self):
        gate = self.gate()
        self.add("-c", gate.script)
        gate.reached()
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        self.assert_refused(NAME, MACHINE, BOOT)

    def test_the_first_makes_way_if_it_is_taken_over(self):
        (self.state / "host").unlink()
        self.assertEqual(self.daemon.wait(), 1)

    def test_a_reboot_or_a_new_name_locks_nobody_out(self):
        changes = [[BOOT], [NAME]]
        if "local 1" in (self.state / "host").read_text():
            changes += [[NAME, BOOT], [MACHINE, BOOT]]
        for change in changes:
            with self.subTest(change):
                stop(self.daemon)
                stop(self.start_daemon(*self.host(*change)))
                self.daemon = self.start_daemon()
