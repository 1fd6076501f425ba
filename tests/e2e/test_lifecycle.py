"""How the daemon starts and stops, and who may reach it."""

import contextlib
import os
import signal
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, ROOT, DaemonTest, ScratchTest, job, stop

NOBODY = 65534


def daemons_under(folder):
    """The processes named phased that hold a file in `folder`, as a daemon holds its lock."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "comm").read_text() == "phased\n" and any(
                    fd.readlink().is_relative_to(folder) for fd in (process / "fd").iterdir()):
                found.append(int(process.name))
    return found


class OnDemand(ScratchTest):
    def test_twenty_first_calls_start_one_daemon(self):
        with ThreadPoolExecutor(20) as pool:
            for call in [pool.submit(self.assert_serves) for _ in range(20)]:
                call.result()
        pid = self.connect().status().pid
        while (found := daemons_under(self.state)) != [pid]:
            self.assertIn(pid, found)  # one that lost the race may still be on its way out

    def test_a_stale_socket_is_no_obstacle(self):
        stop(self.start_daemon())
        self.assertTrue(self.socket.is_socket())
        self.assert_serves()

    def test_the_daemon_keeps_nothing_of_its_caller(self):
        reader, writer = os.pipe()
        self.submit(job("a", "tick"), pass_fds=[writer])
        os.close(writer)
        with open(reader, "rb") as pipe:
            self.assertEqual(pipe.read(), b"")
        pid = self.connect().status().pid
        self.assertNotEqual(Path(f"/proc/{pid}/cwd").readlink(), self.work)
        self.assertNotEqual(os.getsid(pid), os.getsid(0))

    def test_status_and_shutdown_start_none(self):
        for command in ("status", "shutdown"):
            self.spawn(BUILD / "phasectl", command).wait()
            self.assertFalse(self.socket.exists())

    def test_a_state_folder_that_cannot_be_made_is_named(self):
        Path("file").touch()
        environment = os.environ | {"PHASE_STATE_DIR": str(self.work / "file/state")}
        result = self.phasectl("submit", "-", input='{"jobs": [{"tick": {}}]}', env=environment,
                               status=125)
        self.assertIn("file/state", result.stderr)

    def test_a_second_socket_reaches_the_same_daemon(self):
        other = self.work / "other"
        daemon = self.start_daemon(env=os.environ | {"PHASE_SOCKET": str(other)})
        self.assertEqual(self.connect().status().pid, daemon.pid)
        self.socket = other
        self.assertEqual(self.connect().status().pid, daemon.pid)

    def test_the_demo_runs_and_leaves_nothing_running(self):
        result = self.run_program(ROOT / "client/examples/demo.sh", BUILD / "phasectl", cwd=ROOT,
                                  env=os.environ | {"TMPDIR": str(self.work)})
        for phase in ("timers", "poll", "check"):
            self.assertIn(phase, result.stdout)
        self.assertEqual(daemons_under(self.work.parent), [])
        self.assertEqual(os.listdir(), [])

    def test_help_version_and_bad_usage(self):
        self.assertIn("submit", self.phasectl("--help").stdout)
        self.assertRegex(self.phasectl("--version").stdout, r"\d+\.\d+")
        self.assertIn("sumbit", self.phasectl("sumbit", status=125).stderr)
        self.assertIn("--jsno", self.phasectl("submit", "--jsno", "-", status=125).stderr)


class Running(DaemonTest):
    def check_signal(self, number, status):
        plan = self.start_plan(job("far", "timer", after="1h"))
        self.assertEqual(stop(self.daemon, number), status)
        self.assertEqual(plan.wait(), 125)
        self.assertIn("daemon", plan.stderr.read())
        self.assertEqual(self.socket.exists(), status != 0)

    def test_sigterm_stops_it_cleanly(self):
        self.check_signal(signal.SIGTERM, 0)

    def test_sigint_stops_it_cleanly(self):
        self.check_signal(signal.SIGINT, 0)

    def test_its_death_is_an_error_for_its_clients(self):
        self.check_signal(signal.SIGKILL, -signal.SIGKILL)

    def test_shutdown_makes_way_for_another(self):
        self.phasectl("shutdown")
        self.start_daemon()
        self.assertEqual(self.daemon.wait(), 0)
        self.assert_serves()

    def test_status_names_the_daemon(self):
        self.assertIn(str(self.daemon.pid), self.phasectl("status").stdout)

    def test_a_second_daemon_leaves_the_first_alone(self):
        second = self.spawn(BUILD / "phased")
        self.assertNotEqual(second.wait(), 0)
        self.assertIn(str(self.state), second.stderr.read())
        self.assertEqual(self.connect().status().pid, self.daemon.pid)


class Privacy(ScratchTest):
    def test_socket_and_state_are_private_whatever_the_umask(self):
        self.start_daemon(umask=0)
        self.assertEqual(self.socket.stat().st_mode & 0o777, 0o600)
        self.assertEqual(self.state.stat().st_mode & 0o777, 0o700)

    @unittest.skipUnless(os.geteuid() == 0, "changing the uid needs root")
    def test_another_uid_is_refused_even_on_an_open_socket(self):
        self.start_daemon()
        self.state.chmod(0o711)
        self.socket.chmod(0o666)
        os.chdir(self.state)
        self.socket = Path("socket")
        os.seteuid(NOBODY)
        try:
            client = self.connect(hello=False)
        finally:
            os.seteuid(0)
        client.send(hello={"version": 1})
        self.assertIn(client.expect("fatal").code, ("EPERM", "EACCES"))
        self.assertIsNone(client.receive())
