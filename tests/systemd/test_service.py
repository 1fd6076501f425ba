"""The units under a real systemd: `make deps test-systemd`."""

import os
import signal
from pathlib import Path

import host
from harness import until
from stored import lines


class EitherUnit:
    """What holds for the user's unit and for the system's template alike."""

    def setUp(self):
        super().setUp()
        self.systemctl("start", self.socket_unit)

    def test_the_first_client_activates_it(self):
        self.assertEqual(self.daemons(), [])
        self.assertEqual(self.output_of("id", "-un"), f"{self.user}\n")
        self.assertEqual(self.daemons(), [self.main_pid()])
        self.assertTrue((self.state / "socket").exists())

    def test_clients_that_come_together_start_no_second_daemon(self):
        self.environment.pop("XDG_RUNTIME_DIR", None)
        clients = [self.spawn(host.BIN / "phasectl", "run", "true", **self.as_user())
                   for _ in range(8)]
        self.assertEqual([client.wait() for client in clients], [0] * 8)
        self.assertEqual(self.daemons(), [self.main_pid()])
        self.assertFalse((self.state / "phased.log").exists())

    def test_shutdown_starts_none(self):
        self.assertIn("no daemon is running", self.phasectl("shutdown").stderr)
        self.assertEqual(self.unit("ActiveState"), "inactive")
        self.status()
        self.phasectl("shutdown")
        until(lambda: self.unit("ActiveState") == "inactive")

    def test_the_status_line_is_live(self):
        self.systemctl("start", self.service)
        self.assertEqual(self.unit("StatusText"), "0 running, 0 queued, 0 waiting")
        gate = self.gate()
        self.add("-c", gate.script)
        self.add("--in", "1h", "true")
        until(lambda: self.unit("StatusText") == "1 running, 0 queued, 1 waiting")
        gate.open()
        until(lambda: self.unit("StatusText") == "0 running, 0 queued, 1 waiting")

    def ride_through(self, upset):
        gate = self.gate()
        added = self.add("-c", f"echo before; {gate.script}; echo after; exit 7")
        gate.reached()
        clients = [self.begin("wait", added), self.begin("wait", "--queue", "default"),
                   self.begin("log", "-f", added)]
        self.assertEqual(clients[2].stdout.readline(), "before\n")
        pid = self.main_pid()
        upset()
        self.await_successor(pid)
        gate.open()
        self.assertEqual([(client.stdout.read(), client.wait()) for client in clients],
                         [("", 7), ("", 1), ("after\n", 0)])
        self.assertEqual((self.log(added), gate.reached()), ("before\nafter\n", [added]))

    def test_a_command_outlives_a_restart(self):
        self.ride_through(lambda: self.systemctl("restart", self.service))

    def test_a_command_outlives_a_crash(self):
        self.ride_through(lambda: os.kill(self.main_pid(), signal.SIGKILL))

    def test_a_command_outlives_a_stop_and_its_followers_activate_nothing(self):
        def stop_and_start():
            waiter = self.begin("wait", "--timeout", "2s", "--queue", "default")
            self.systemctl("stop", self.service)
            self.assertEqual(waiter.wait(), 124)
            self.assertEqual((self.unit("ActiveState"), self.daemons()), ("inactive", []))
            self.systemctl("start", self.service)
        self.ride_through(stop_and_start)

    def test_a_command_outlives_an_upgrade(self):
        def upgrade():
            host.install()
            self.finish("--queue", "other", "true")
            self.systemctl("daemon-reload")
            self.systemctl("restart", self.service)
        self.ride_through(upgrade)

    def test_cancel_ends_a_process_that_has_daemonized(self):
        gate = self.gate()
        added = self.add("-c",
                         f"(env -i setsid sh -c 'echo $$ >pid; exec sleep 999' &); {gate.script}")
        gate.reached()
        escaped = Path("/proc", until(lambda: lines("pid"))[0])
        self.assertIn(f"/job-{added}.", (escaped / "cgroup").read_text())
        self.systemctl("restart", self.service)
        self.phasectl("cancel", added)
        until(lambda: self.states(added) == ["cancelled"] and not escaped.exists())

    def test_commands_inherit_nothing_of_the_unit(self):
        self.assertNotRegex(self.output_of("env"), "NOTIFY|WATCHDOG|LISTEN|INVOCATION|DELEGATED")

    def test_the_journal_has_fields_and_no_secrets(self):
        pid = self.status()["pid"]
        added = self.finish("--name", "backup", "--queue", "disks", "-c", "exit 3 # hunter2",
                            status=3, **self.as_user(TOKEN="hunter2"))
        [entry] = until(lambda: self.journal(f"_PID={pid}", f"PHASE_JOB={added}"))
        self.assertEqual({key: value for key, value in entry.items() if key.startswith("PHASE_")},
                         {"PHASE_JOB": str(added), "PHASE_NAME": "backup", "PHASE_QUEUE": "disks",
                          "PHASE_RESULT": "failed", "PHASE_EXIT_CODE": "3"})
        self.assertEqual((entry["PRIORITY"], entry["SYSLOG_IDENTIFIER"]), ("4", "phased"))
        self.assertNotIn("hunter2", str(self.journal()))

    def test_a_damaged_store_is_reported_to_each_client_and_not_retried(self):
        self.finish("true")
        self.systemctl("stop", self.service)
        [store] = self.state.glob("*.db")
        store.write_bytes(b"not a database" * 1000)
        for _ in range(2):
            self.assertIn(str(store), self.refused("list"))
            until(lambda: self.unit("ActiveState") == "failed")
        self.assertEqual((self.unit("NRestarts"), self.daemons()), ("0", []))
        store.unlink()
        self.finish("true")

    def test_a_daemon_that_was_started_on_demand_hands_over(self):
        self.systemctl("stop", self.socket_unit)

        def hand_over():
            self.assertEqual(self.main_pid(), 0)
            self.systemctl("start", self.socket_unit, self.service)
        self.ride_through(hand_over)
        self.assertEqual(self.daemons(), [self.main_pid()])
        self.systemctl("stop", self.service)
        self.assertEqual(self.status()["pid"], self.main_pid())  # so systemd still has its socket


class UserUnit(EitherUnit, host.UserTest):
    def test_the_watchdog_replaces_a_daemon_that_hangs(self):
        extra = host.USER_UNITS / "phased.service.d"
        extra.mkdir()
        (extra / "quick.conf").write_text("[Service]\nWatchdogSec=3\nWatchdogSignal=KILL\n")
        self.systemctl("daemon-reload")

        def hang():
            pid, fed = self.main_pid(), set()
            until(lambda: fed.add(self.unit("WatchdogTimestampMonotonic")) or len(fed) > 2)
            self.assertEqual(self.main_pid(), pid)
            os.kill(pid, signal.SIGSTOP)
        self.ride_through(hang)

    def test_a_wait_does_not_give_up_on_it_after_30_s(self):
        waiter = self.begin("wait", "--timeout", "35s", self.add("--in", "1h", "true"))
        self.systemctl("stop", self.service)
        self.assertEqual(waiter.wait(), 124)

    def test_a_stopped_journal_blocks_nothing(self):
        self.status()
        self.run_program("systemctl", "kill", "--signal=STOP", "journal.service")
        self.addCleanup(self.run_program, "systemctl", "kill", "--signal=CONT", "journal.service")
        first = self.add("--in", "1h", "true")
        self.add_each(range(20000), "--after", first, "true")
        self.phasectl("cancel", first)
        self.wait("--queue", "default", status=1)
        self.assertEqual(self.output_of("echo", "served"), "served\n")

    def test_a_worker_rides_through_a_restart(self):
        worker = self.begin("work", "jobs", "cat")
        self.systemctl("restart", self.service)
        self.assertEqual(self.phasectl("put", "--wait", "jobs", "hello").stdout.strip(), "hello")
        self.assertIsNone(worker.poll())

    def test_lingering_is_advised_once(self):
        notes = [self.phasectl("add", "--every", "1h", "true").stderr for _ in range(2)]
        self.assertIn("loginctl enable-linger tester", notes[0])
        self.assertEqual(notes[1], "")

    def test_a_user_who_lingers_gets_no_advice(self):
        Path("/var/lib/systemd/linger").mkdir(parents=True)
        Path("/var/lib/systemd/linger/tester").touch()
        self.assertEqual(self.phasectl("add", "--every", "1h", "true").stderr, "")


class Template(EitherUnit, host.TemplateTest):
    def test_a_client_with_the_wrong_home_starts_no_second_daemon(self):
        self.finish("true")
        for environment in {}, {"HOME": "/"}:
            self.assertIn("state folder", self.refused("list", env=environment))
        self.assertEqual(self.daemons(), [self.main_pid()])

    def test_it_needs_no_advice(self):
        self.assertEqual(self.phasectl("add", "--every", "1h", "true").stderr, "")


class TemplateWithoutHome(EitherUnit, host.TemplateTest):
    user = "homeless"
    test_a_daemon_that_was_started_on_demand_hands_over = None  # it has no folder to start in

    def setUp(self):
        super().setUp()
        self.state = Path("/var/lib/phased/homeless")


class NoUnitEnabled(host.UserTest):
    def test_the_unit_is_advised_once(self):
        notes = [self.phasectl("add", "--every", "1h", "true").stderr for _ in range(2)]
        self.assertIn("systemctl --user enable --now phased.socket", notes[0])
        self.assertEqual(notes[1], "")
        self.systemctl("enable", "--runtime", "--now", "phased.socket")
        self.assertEqual(self.status()["pid"], self.main_pid())
        self.assertEqual(self.systemctl("is-enabled", "phased.service"), "enabled-runtime")
        self.systemctl("disable", "--runtime", "phased.socket")

    def test_a_daemon_outlives_the_unit_that_started_it(self):
        gate = self.gate()
        self.run_program("systemd-run", "--user", "--wait", "--same-dir", "--service-type=oneshot",
                         host.BIN / "phasectl", "add", "--name", "kept", "-c",
                         gate.script.replace("$", "$$") + "; echo done", **self.as_user())
        gate.reached()
        pid = self.status()["pid"]
        self.assertIn(f"phased-{pid}.scope", Path(f"/proc/{pid}/cgroup").read_text())
        gate.open()
        self.wait("kept")
        self.assertEqual(self.log("kept"), "done\n")

    def test_the_units_verify(self):
        user = self.run_program("systemd-analyze", "--user", "verify", "--man=no",
                                *host.USER_UNITS.glob("phased.*"), **self.as_user())
        system = self.run_program("systemd-analyze", "verify", "--man=no",
                                  "phased@tester.service", "phased@tester.socket")
        self.assertEqual(user.stdout + user.stderr + system.stdout + system.stderr, "")
