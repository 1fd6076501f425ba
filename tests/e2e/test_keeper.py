"""What is peculiar to the keeper: its own life, its death, and the edges of a process tree."""

import os
import resource
import shutil
import signal
import sys
from pathlib import Path

from harness import BUILD, send_signal, stop, until
from stored import StoredDaemonTest, StoredTest, lines


class Lifetime(StoredDaemonTest):
    def test_it_ignores_the_signals_that_end_a_daemon(self):
        gate = self.gate()
        added = self.add("-c", f"{gate.script}; echo done")
        gate.reached()
        [keeper] = self.keepers()
        self.assertEqual(Path(f"/proc/{keeper}/comm").read_text(), "phased-keeper\n")
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            os.kill(keeper, number)
        gate.open()
        self.wait(added)
        self.assertEqual((self.log(added), self.keepers()), ("done\n", [keeper]))

    def test_it_enforces_a_timeout_alone_and_leaves_the_result_to_the_next(self):
        gate = self.gate()
        added = self.add("--timeout", "1s", "-c", gate.script)
        gate.reached()
        stop(self.daemon)
        until(lambda: not self.keepers())
        self.assertEqual(self.commands(), [])
        self.wait(added, status=124)

    def test_it_leaves_when_its_state_folder_has_gone(self):
        gate = self.gate()
        self.add("-c", gate.script)
        gate.reached()
        stop(self.daemon)
        shutil.rmtree(self.state)
        until(lambda: not self.keepers())
        self.assertFalse(self.state.exists())

    def test_the_next_ends_survivors_before_it_reports_their_loss(self):
        gate = self.gate()
        added = self.add("-c", f"(setsid sh -c '{gate.script}' &); {gate.script}")
        gate.reached(2)
        send_signal(self.keepers(), signal.SIGKILL)
        self.wait(added, status=1)
        self.assertEqual((self.states(added), self.commands()), (["interrupted"], []))

    def test_the_next_spares_a_stranger_with_the_same_pid(self):
        gate = self.gate()
        added = self.add("-c", gate.script)
        gate.reached()
        pid = until(lambda: self.show(added).get("pid"))
        stop(self.daemon)
        send_signal(self.keepers() + self.commands(), signal.SIGKILL)
        until(lambda: not self.keepers())

        stranger = self.spawn("cat", start_new_session=True)
        ledger = (self.state / "ledger").read_bytes()
        old, new = (number.to_bytes(4, sys.byteorder) for number in (pid, stranger.pid))
        self.assertEqual(ledger.count(old), 1)
        (self.state / "ledger").write_bytes(ledger.replace(old, new))
        self.wait(added, status=1)
        self.assertEqual(stranger.communicate("alive")[0], "alive")


class Trees(StoredDaemonTest):
    def test_each_way_of_belonging_is_enough(self):
        ways = {"session": "(env -i sh -c '{}' &)", "marker": "(setsid sh -c '{}' &)",
                "descent": "env -i setsid sh -c '{}' & true"}
        for name, way in ways.items():
            with self.subTest(name):
                gate = self.gate(name)
                added = self.add("-c", f"{way.format(gate.script)}; {gate.script}")
                until(lambda: len(lines(gate.arrivals)) == 2)
                self.phasectl("cancel", added)
                self.wait(added, status=1)
                self.assertEqual(self.commands(), [])

    def test_an_orphan_that_ignores_term_is_remembered(self):
        gate = self.gate()
        added = self.add("-c", f"env -i setsid sh -c 'trap \"\" TERM; {gate.script}' & wait")
        until(lambda: lines(gate.arrivals))
        self.phasectl("cancel", added)
        self.wait(added, status=1)
        self.assertEqual(self.commands(), [])

    def test_a_suspended_command_gets_to_clean_up(self):
        added = self.add("-c", "trap 'echo tidy; exit' TERM; echo $$ >pid; kill -STOP $$")
        [pid] = until(lambda: lines("pid"))
        until(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text())
        self.phasectl("cancel", added)
        self.wait(added, status=1)
        self.assertEqual(self.log(added), "tidy\n")

    def test_what_is_left_in_the_background_lives_and_is_logged(self):
        gate = self.gate()
        added = self.finish("-c", f"({gate.script}; echo late) & echo early")
        self.assertEqual(self.log(added), "early\n")
        self.restart()
        gate.open()
        until(lambda: self.log(added) == "early\nlate\n")

    def test_a_daemon_that_a_command_starts_is_not_of_its_tree(self):
        gate = self.gate()
        inner = os.environ | {"PHASE_STATE_DIR": str(self.work / "inner")}
        added = self.add("--", "sh", "-c", f'PHASE_STATE_DIR=$1 "$0" list; {gate.script}',
                         BUILD / "phasectl", inner["PHASE_STATE_DIR"])
        gate.reached()
        self.phasectl("cancel", added)
        self.wait(added, status=1)
        self.phasectl("status", env=inner)
        self.phasectl("shutdown", env=inner)


class Spawning(StoredTest):
    def test_the_callers_path_and_a_script_with_no_interpreter_line(self):
        Path("greet").write_text("echo hello $1\n")
        Path("greet").chmod(0o700)
        self.daemon = self.start_daemon()
        environment = os.environ | {"PATH": str(self.work)}
        self.assertEqual(self.output_of("--", "greet", "you", env=environment), "hello you\n")

    def test_output_that_would_hang_it_or_reach_its_ledger(self):
        os.mkfifo("unread")
        os.symlink("/proc/self/fd", "own")
        self.finish("--", "true")
        [ledger] = (fd.name for fd in Path(f"/proc/{self.keepers()[0]}/fd").iterdir()
                    if fd.resolve().name == "ledger")
        for path in "unread", f"own/{ledger}":
            added = self.finish("--output", path, "--", "echo", status=126)
            self.assertIn(path, self.show(added)["reason"])

    def test_out_of_descriptors_it_refuses_commands_and_still_stops_them(self):
        self.daemon = self.start_daemon(
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (50, 80)))
        self.assertEqual(self.output_of("-c", "ulimit -n"), "80\n")  # the nearest to our own
        gate = self.gate()
        self.phasectl("queue", "default", "--limit", 40)
        ids = self.add_each(range(40), "-c", f"echo; {gate.script}")
        self.wait(ids[-1], status=126)
        self.assertIn("Too many open files", self.show(ids[-1])["reason"])
        self.phasectl("cancel", *ids)
        self.wait(*ids, status=1)
        self.assertEqual((set(self.states(*ids)), self.commands()), ({"cancelled", "failed"}, []))

    def test_a_flood_starves_no_other_command(self):
        self.phasectl("queue", "default", "--limit", 2)
        flood = self.add("--", "yes")
        until((self.state / "logs" / str(flood)).exists)
        self.assertEqual(self.output_of("--", "echo", "heard"), "heard\n")
        self.phasectl("cancel", flood)
        self.wait(flood, status=1)
