"""Steering jobs that have not ended: start, pause, resume, restart and kill; services; jitter."""

import os
import signal
from pathlib import Path

from harness import until
from stored import StoredDaemonTest, lines


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


class OperatingTest(StoredDaemonTest):
    def start(self, job):
        return int(self.phasectl("start", job).stdout)


class Starting(OperatingTest):
    def test_a_schedule_gets_one_run_and_keeps_its_time(self):
        schedule = self.add("--cron", "0 0 29 2 *", "--jitter", "10h", "--name", "rare",
                            "echo", "a")
        next_time = self.show(schedule)["next_at"]
        run = self.start("rare")
        self.wait(run)
        self.assertEqual((self.log(run), self.show(run)["schedule"]), ("a\n", schedule))
        record = self.show(schedule)
        self.assertEqual((record["next_at"], record["runs"], record["last_state"]),
                         (next_time, 1, "ok"))

    def test_a_command_passes_its_trigger_and_a_full_or_paused_queue(self):
        gate = self.gate()
        running = self.add("--queue", "q", "-c", gate.script)
        gate.reached()
        before, queued = self.add_each("ab", "--queue", "q", "true")
        later = self.add("--queue", "q", "--in", "10h", "true")
        self.wait(self.start(queued))
        self.phasectl("queue", "q", "--pause")
        self.wait(self.start(later))
        self.assertEqual(self.states(running, before, queued, later),
                         ["running", "queued", "ok", "ok"])

    def test_what_cannot_start_is_refused_with_the_cure(self):
        gate = self.gate()
        running = self.add("-c", gate.script)
        gate.reached()
        child = self.add("--after", running, "true")
        message = self.phasectl("put", "q", "a").stdout.strip()
        self.assertIn("use restart", self.refused("start", running))
        self.assertIn(f"after job {running}", self.refused("start", child))
        self.assertIn("retry", self.refused("start", self.finish("--queue", "other", "true")))
        self.assertIn("is a message", self.refused("pause", child, message))
        self.assertFalse(self.show(child)["paused"])


class Pausing(OperatingTest):
    def test_a_schedule_drops_its_firings_also_after_a_restart(self):
        schedule = self.add("--on", "go", "-c", "echo $PHASE_DATA >>runs")
        self.phasectl("pause", schedule)
        self.restart()
        self.assertTrue(self.show(schedule)["paused"])
        witness = self.add("--on", "go", "true")
        self.phasectl("emit", "go", "dropped")
        until(lambda: self.show(witness)["runs"] == 1)
        self.phasectl("resume", schedule)
        self.phasectl("emit", "go", "taken")
        until(lambda: lines("runs"))
        self.assertEqual((lines("runs"), self.show(schedule)["runs"]), (["taken"], 1))

    def test_a_queued_command_is_held_while_others_pass(self):
        self.phasectl("queue", "q", "--pause")
        held, other = self.add_each("ab", "--queue", "q", "true")
        self.phasectl("pause", held)
        self.restart()
        self.phasectl("queue", "q", "--resume")
        self.wait(other)
        self.assertEqual(self.show(held)["reason"], "paused")
        self.phasectl("resume", held)
        self.wait(held)

    def test_a_pause_ends_by_itself_also_after_a_restart(self):
        self.phasectl("queue", "q", "--pause")
        soon, late = self.add_each("ab", "--queue", "q", "true")
        self.phasectl("pause", soon, "--until", "300ms")
        self.phasectl("pause", late, "--until", "now + 3 days")
        self.restart()
        self.phasectl("queue", "q", "--resume")
        self.wait(soon)
        self.assertIsNotNone(self.show(late)["paused_until_at"])
        self.assertIn("--until", self.refused("pause", late, "--until", "2001-01-01"))

    def test_a_running_tree_stops_and_keeps_its_slot(self):
        gate = self.gate()
        job = self.add("--queue", "q", "-c", f"sleep 100 & echo $! >child; {gate.script}; kill $!")
        gate.reached()
        queued, child = self.add("--queue", "q", "true"), int(lines("child")[0])
        self.phasectl("pause", job)
        until(lambda: is_stopped(child))
        gate.open()
        self.restart()
        self.assertEqual(self.states(job, queued), ["running", "queued"])
        self.assertTrue(is_stopped(child))
        self.phasectl("resume", job)
        self.wait(job, queued)

    def test_a_paused_command_can_be_cancelled(self):
        gate = self.gate()
        job = self.add("--grace", "1h", "-c", gate.script)
        gate.reached()
        self.phasectl("pause", job)
        self.phasectl("cancel", job)
        self.wait(job, status=1)
        self.assertFalse(self.show(job)["paused"])


class Signalling(OperatingTest):
    def test_a_restart_keeps_the_slot_and_uses_no_retry(self):
        gate = self.gate()
        job = self.add("--queue", "q", "--on-failure", "touch told", "-c", gate.script)
        gate.reached()
        urgent = self.add("--queue", "q", "--priority", 9, "true")
        self.phasectl("restart", job)
        self.restart()
        self.assertEqual(gate.reached(2), [job, job])
        self.assertEqual(self.states(job, urgent), ["running", "queued"])
        gate.open()
        self.wait(job)
        self.assertEqual(self.show(job)["attempt"], 2)
        self.assertFalse(Path("told").exists())

    def test_kill_sends_the_signal_to_a_command_or_a_run(self):
        gate = self.gate()
        script = f"trap 'echo hup >>got' HUP; while :; do {gate.script}; done"
        schedule = self.add("--on", "go", "--name", "s", "-c", script)
        self.assertIn("not running", self.refused("kill", "s"))
        run = self.start(schedule)
        gate.reached()
        self.assertIn("BOGUS", self.refused("kill", "-s", "BOGUS", "s"))
        self.phasectl("kill", "-s", "hup", "s")
        until(lambda: lines("got") == ["hup"])
        self.phasectl("kill", run)
        self.wait(run, status=128 + signal.SIGTERM)

    def test_kill_takes_a_signal_as_the_shell_does(self):
        for word, number in ("-9", 9), ("-HUP", 1), ("-hup", 1), ("-sigusr1", 10), ("-sUSR2", 12):
            job = self.add("-c", f"touch ./{word}; exec sleep 100")
            until(lambda: os.path.exists(word))
            self.assertIn('not "BOGUS"', self.refused("kill", "-BOGUS", job))
            self.assertIn("not both", self.refused("kill", "-9", "-s", "HUP", job))
            self.phasectl("kill", word, job)
            self.wait(job, status=128 + number)


class Services(OperatingTest):
    def test_always_restarts_after_any_end_and_needs_no_room(self):
        self.phasectl("queue", "default", "--pause")
        service = self.add("--restart", "always", "--backoff", "0", "-c",
                           "echo $PHASE_ATTEMPT >>starts; exit $((PHASE_ATTEMPT % 2))")
        until(lambda: len(lines("starts")) >= 5)
        self.phasectl("cancel", service)
        until(lambda: self.states(service)[0] not in ("waiting", "queued", "running"))
        self.assertEqual(self.states(service), ["cancelled"])
        self.assertEqual(lines("starts")[:5], list("12345"))

    def test_on_failure_ends_with_a_success(self):
        service = self.finish("--restart", "on-failure", "--backoff", "0", "-c",
                              "test $PHASE_ATTEMPT = 4")
        self.assertEqual(self.show(service)["attempt"], 4)

    def test_restart_cuts_a_back_off_short(self):
        service = self.add("--restart", "on-failure", "--backoff", "10h", "-c",
                           "test $PHASE_ATTEMPT = 2")
        until(lambda: "back-off" in self.show(service).get("reason", ""))
        self.phasectl("restart", service)
        self.wait(service)


class Jitter(OperatingTest):
    def test_firings_and_retries_wait_for_times_of_their_own(self):
        fired = self.add_each(range(5), "--in", "0", "--jitter", "1000d", "true")
        failed = self.add_each(range(5), "--retry", 1, "--backoff", "0", "--jitter", "1000d",
                               "false")
        until(lambda: all(record["reason"].startswith(("a random delay", "back-off"))
                          for record in self.records().values()))
        records = self.records()
        self.assertEqual(len({records[job]["next_at"][:16] for job in fired + failed}), 10)
