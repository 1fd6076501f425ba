"""`wait` and `log -f` go on when the daemon stops and another comes."""

import json
import os
import pty
import re
import signal
from pathlib import Path

from harness import BUILD, job, stop, until
from stored import StoredDaemonTest

SWITCHES = re.compile(r"State:.*|.*ctxt_switches:.*")


class Riding(StoredDaemonTest):
    def begin(self, *arguments, **options):
        """A phasectl that has had every answer but the last."""
        process = self.spawn(BUILD / "phasectl", *map(str, arguments), **options)
        client = self.connect()

        def slept_through_a_request():
            before = Path(f"/proc/{process.pid}/status").read_text()
            self.phasectl("list")
            after = Path(f"/proc/{process.pid}/status").read_text()
            return "State:\tS" in before and SWITCHES.findall(before) == SWITCHES.findall(after)

        until(lambda: client.status().jobs > 0 and slept_through_a_request())
        client.close()
        return process

    def test_a_name_keeps_meaning_the_same_job(self):
        first = self.add("--name", "n", "--in", "1h", "true")
        waiter = self.begin("wait", "--json", "n")
        waiter.send_signal(signal.SIGSTOP)
        self.restart()
        self.phasectl("cancel", first)
        self.finish("--name", "n", "true")
        waiter.send_signal(signal.SIGCONT)
        self.assertEqual(json.loads(waiter.stdout.read())["id"], first)

    def test_a_schedule_keeps_meaning_the_same_run(self):
        schedule = self.add("--on", "go", "true")
        waiter = self.begin("wait", "--json", schedule)
        waiter.send_signal(signal.SIGSTOP)
        self.restart()
        self.phasectl("emit", "go")
        run = until(lambda: self.show(schedule).get("last_run"))
        self.wait(run)
        waiter.send_signal(signal.SIGCONT)
        self.assertEqual(json.loads(waiter.stdout.read())["id"], run)

    def test_each_run_of_a_schedule_is_printed_once(self):
        schedule = self.add("--on", "go", "--overlap", "queue", "-c", "echo $PHASE_JOB")
        follower = self.spawn(BUILD / "phasectl", "log", "-f", str(schedule))
        self.phasectl("emit", "go")
        self.wait(int(follower.stdout.readline()))
        for number in signal.SIGKILL, signal.SIGTERM, signal.SIGKILL:
            self.restart(number)
            self.phasectl("emit", "go")
            run = int(follower.stdout.readline())
            self.wait(run)
            self.assertEqual(run, self.show(schedule)["last_run"])

    def test_each_event_of_a_stored_plan_is_printed_once(self):
        plan = {"jobs": [job("first", "tick"), job("second", "timer", after="1h")]}
        stored = int(self.phasectl("submit", "--detach", "-", input=json.dumps(plan)).stdout)
        follower = self.spawn(BUILD / "phasectl", "log", "-f", "--json", str(stored))
        first = follower.stdout.readline()
        self.restart(signal.SIGTERM)
        self.phasectl("cancel", stored)
        self.assertEqual(first + follower.stdout.read(),
                         self.phasectl("log", "--json", stored).stdout)
        self.assertEqual(follower.wait(), 0)

    def test_it_says_so_once_starts_no_daemon_and_gives_up(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        waiter = self.begin("wait", self.add("--in", "1h", "true"), stderr=terminal)
        self.restart()
        observer = self.connect()
        until(lambda: observer.status().clients > 1)
        stop(self.daemon)
        self.assertEqual(waiter.wait(), 125)
        shown = b""
        while b"none came back in 30 s" not in shown:
            shown += os.read(screen, 65536)
        self.assertEqual(shown.count(b"waiting 30 s for it to come back"), 1)
        self.refused("status")

    def test_a_timeout_holds_while_there_is_no_daemon(self):
        waiter = self.begin("wait", "--timeout", "3s", self.add("--in", "1h", "true"))
        stop(self.daemon)
        self.assertEqual((waiter.wait(), waiter.stderr.read()), (124, "phasectl: timed out\n"))

    def test_so_does_that_of_a_queue(self):
        self.add("--queue", "q", "--in", "1h", "true")
        waiter = self.begin("wait", "--timeout", "3s", "--queue", "q")
        stop(self.daemon)
        self.assertEqual((waiter.wait(), waiter.stderr.read()), (124, "phasectl: timed out\n"))
