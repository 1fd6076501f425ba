"""Listings, waits and retries answer from all that has happened."""

import json
import os
import signal
import struct
import unittest
from datetime import datetime
from pathlib import Path

from harness import BUILD, stop, until
from stored import StoredDaemonTest, StoredTest, lines
from workers import WorkersTest

DAY = 86400 * 10**9


def listed(test, *filters):
    output = test.phasectl("list", "--json", *filters).stdout
    return [json.loads(line) for line in output.splitlines()]


class Filters(StoredDaemonTest):
    def test_the_failed_runs_of_a_schedule(self):
        schedule = self.add("--name", "backup", "--on", "go", "--now", "--", "test", "-e", "f")
        run = schedule + 1
        self.wait(run, status=1)
        self.assertEqual([(each["id"], each["name"], each["schedule"])
                          for each in listed(self, "--state", "failed")],
                         [(run, "backup", schedule)])
        self.assertIn("backup", self.phasectl("list", "--state", "failed").stdout)
        self.assertEqual(list(self.records()), [schedule])
        Path("f").touch()
        self.assertIn("retried 1 job", self.phasectl("retry", "--failed").stderr)
        self.wait(run)

    def test_what_failed_while_no_daemon_ran(self):
        gate = self.gate()
        self.phasectl("queue", "q", "--limit", 2)
        ids = self.add_each("ab", "--queue", "q", "-c",
                            f"test $PHASE_ATTEMPT = 2 && exit; {gate.script}; exit 1")
        gate.reached(2)
        stop(self.daemon, signal.SIGTERM)
        gate.open(2)
        until(lambda: not self.keepers())
        self.assertIn("retried 2 jobs", self.phasectl("retry", "--failed").stderr)
        self.wait(*ids)

    def test_looking_makes_no_queue(self):
        for words in (["queue", "list"], ["list", "--queue", "list"], ["cancel", "--queue", "list"],
                      ["retry", "--failed", "--queue", "list"], ["wait", "--queue", "list"]):
            self.assertIn('no queue named "list"', self.refused(*words))
        self.assertNotIn("list", self.phasectl("queue").stdout)

    def test_an_empty_batch_has_succeeded(self):
        self.assertEqual(self.add_each([], "--queue", "q", "--", "true"), [])
        self.restart()
        self.wait("--queue", "q")

    def test_show_has_every_setting(self):
        parent = self.finish("--", "true")
        timed = self.add("--cron", "@daily", "--tz", "UTC", "--retry", 2, "--backoff", "5m",
                         "--overlap", "queue", "--missed", "skip", "--after-any", parent,
                         "--stdin", "--", "true", input="abc")
        watching = self.add("--watch", ".", "--no-recursive", "--debounce", "2s", "--ignore", "*.o",
                            "--with-editor-files", "--now", "--", "true")
        expected = {"backoff": 300, "overlap": "queue", "when_missed": "skip", "tz": "UTC",
                    "after_any": [parent], "stdin_size": 3}
        self.assertEqual({key: self.show(timed)[key] for key in expected}, expected)
        record = self.show(watching)
        self.assertEqual((record["debounce"], record["recursive"], record["now"]), (2, False, True))
        self.assertIn("*.o", record["ignore"])
        self.assertTrue(record["editor_files"])
        self.assertRegex(self.phasectl("show", timed).stdout, r"backoff +5m")

    def test_a_run_that_fires_its_own_watch_is_named(self):
        process = self.spawn(BUILD / "phasectl", "run", "--watch", ".", "--now", "touch", "a.o")
        for _ in range(2):  # again, since the runs scroll it off a terminal
            self.assertIn("a.o changes with each run", process.stderr.readline())


class Room(StoredTest):
    def start(self, **variables):
        self.daemon = self.start_daemon(env=os.environ | variables)

    def test_logs_go_first_and_those_of_failures_last(self):
        self.start(PHASE_KEEP_MIB="1")
        ids = self.add_each(range(6), "--queue", "q", "-c", "head -c 400K /dev/zero; test $1 != 0")
        until(lambda: sum(each["log_expired"] for each in self.records().values()) == 4)
        self.assertEqual([each["log_expired"] for each in self.records().values()],
                         [False, True, True, True, True, False])
        self.assertIn("expired", self.phasectl("log", ids[1], status=1).stderr)
        self.wait("--queue", "q", status=1)

    def test_the_record_of_a_failure_goes_last(self):
        self.start(PHASE_KEEP_MIB="1")
        self.phasectl("queue", "q", "--pause")
        failed = self.finish("--", "false", status=1)
        self.add_each((f"{each:4000}" for each in range(400)), "--queue", "q", "--", "true")
        self.phasectl("queue", "q", "--resume", "--limit", 4)
        self.wait("--queue", "q")
        until(lambda: len(self.records()) < 300)
        self.assertIn(failed, self.records())

    def test_a_wait_hears_of_a_failure_that_has_expired(self):
        self.start(PHASE_KEEP_FOR="1ms")
        self.add_each(["false", "true"], "--queue", "q", "--", "env")
        until(lambda: not self.records())
        self.restart(signal.SIGTERM, env=os.environ | {"PHASE_KEEP_FOR": "1ms"})
        for _ in range(2):
            self.assertIn("1 job", self.wait("--queue", "q", status=1).stderr)
        self.add("--queue", "q", "--", "true")
        until(lambda: not self.records())
        self.wait("--queue", "q")

    def test_removing_gives_the_room_back(self):
        self.start()
        self.phasectl("put", "q", "--each", "-", input=f"{'x' * 500_000}\n" * 60)
        self.phasectl("cancel", "--all")
        self.restart(signal.SIGTERM, env=os.environ | {"PHASE_KEEP_FOR": "1ms"})
        until(lambda: not self.records())
        until(lambda: sum(path.stat().st_size for path in self.state.glob("store.db*")) < 10 << 20)


class ShiftedClock(StoredTest):
    def start(self, **variables):
        self.shift(0)
        os.mkfifo("steps")
        self.variables = os.environ | variables | {
            "LD_PRELOAD": str(BUILD / "tests/shifted_clock.so"),
            "SHIFTED_CLOCK": str(self.work / "clock"),
            "SHIFTED_CLOCK_STEPS": str(self.work / "steps"),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
        self.daemon = self.start_daemon(env=self.variables)

    def shift(self, wall, since_boot=0):
        with open(os.open("clock", os.O_RDWR | os.O_CREAT), "wb") as offsets:
            offsets.write(struct.pack("qq", wall, since_boot))

    def test_one_end_a_year_ahead_changes_no_other(self):
        self.start(PHASE_KEEP_FOR="2s")
        self.shift(366 * DAY)
        ahead = self.finish("--", "true")
        self.shift(0)
        later = json.loads(self.wait("--json", self.add("--", "false"), status=1).stdout)
        self.assertEqual(later["ended_at"][:4], later["added_at"][:4])
        self.wait("--queue", "default", status=1)
        until(lambda: list(self.records()) == [ahead])

    def test_since_finds_a_failure_from_before_the_clock_was_set_back(self):
        self.start()
        failed = self.finish("--", "false", status=1)
        self.shift(-DAY)
        self.add_each(range(1500), "--after", failed, "--", "true")
        listed = self.phasectl("list", "--failed", "--since", "1h", "--json").stdout
        self.assertEqual(json.loads(listed)["id"], failed)

    def test_a_healthy_minute_resets_the_back_off(self):
        self.start()
        gate = self.gate()
        job = int(self.phasectl("put", "q", "x", "--backoff", "10m").stdout)
        self.spawn(BUILD / "phasectl", "work", "q", "-c", f"{gate.script}; exit 1")
        gate.open()
        until(lambda: self.show(job)["next_at"])
        self.shift(DAY)
        self.restart(env=self.variables)
        gate.reached(2)
        self.shift(DAY + 61 * 10**9)
        gate.open()
        record = until(lambda: (each := self.show(job))["next_at"] and each)
        start, retry = (datetime.fromisoformat(record[key]) for key in ("started_at", "next_at"))
        self.assertEqual(((retry - start).seconds // 600, record["attempt"]), (1, 2))


class Messages(WorkersTest):
    def test_events_have_their_ids_and_results(self):
        follower = self.spawn(BUILD / "phasectl", "events", "--json")
        until(lambda: json.loads(self.phasectl("status", "--json").stdout)["jobs"])
        good, bad = self.put_each(["0", "3"], "--retry", 0)
        self.drain("-c", "exit $(cat)")
        events = (event for event in map(json.loads, follower.stdout) if event["kind"] == "message")
        self.assertEqual([(event["job"], event["state"], event.get("exit_code"))
                          for _, event in zip(range(4), events)],
                         [(good, "running", None), (good, "ok", 0),
                          (bad, "running", None), (bad, "failed", 3)])

    def test_one_that_ends_its_worker_fails_alone(self):
        ids = self.put_each("abcde", "--retry", 1)
        deaths = 0
        while any(state in ("queued", "running") for state in self.states()):
            client = self.connect()
            client.submit({"id": 1, "work": {"queue": "q", "worker": deaths + 1, "window": 100,
                                             "drain": True}})
            deaths += 1
            while ids[2] not in (event := client.expect("event")).deliveries.jobs:
                if event.last and event.kind == "work":
                    break
                if event.deliveries.jobs:
                    client.submit({"settle": {"worker": deaths, "jobs": event.deliveries.jobs,
                                              "leases": event.deliveries.leases}})
            client.close()
        self.assertEqual(self.states(), ["ok", "ok", "failed", "ok", "ok"])


class Deadlocks(StoredDaemonTest):
    def test_a_wait_in_ones_own_full_queue(self):
        phasectl = BUILD / "phasectl"
        scripts = [f"{phasectl} run --queue q0 -- true",
                   f"{phasectl} wait $({phasectl} add --queue q1 -- true)",
                   f"{phasectl} wait --queue q2", f"{phasectl} wait $PHASE_JOB"]
        ids = [self.add("--queue", f"q{i}", "-c", f"{script} 2>>causes || exit 9")
               for i, script in enumerate(scripts)]
        for each in ids:
            self.wait(each, status=9)
        self.assertEqual(["deadlock" in line for line in lines("causes")], [True] * len(ids))

    def test_a_wait_that_can_end_is_left_alone(self):
        gate = self.gate()
        self.phasectl("queue", "q", "--limit", 2)
        self.add("--queue", "q", "-c", gate.script)
        patient = self.add("--queue", "q", "--", BUILD / "phasectl", "run", "--queue", "q", "true")
        until(lambda: len(self.records()) == 3)
        self.finish("--queue", "r", "-c", f"{BUILD / 'phasectl'} wait $PHASE_JOB", status=125)
        gate.open()
        self.wait(patient)


if __name__ == "__main__":
    unittest.main()
