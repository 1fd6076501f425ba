"""Times, cron and zones, and timers on a clock that the test moves."""

import ctypes
import json
import mmap
import os
import signal
import time
from datetime import datetime
from pathlib import Path

from harness import BUILD, job, names, stop, until
from stored import StoredDaemonTest, StoredTest

HOUR = 3600
DAY = 24 * HOUR
BERLIN = ("--tz", "Europe/Berlin")


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


class DryRun(StoredTest):
    def firings(self, *arguments, command="add", zone="UTC"):
        result = self.phasectl(command, "--dry-run", *arguments, env=os.environ | {"TZ": zone})
        self.assertFalse(self.state.exists())
        return result.stdout.split()

    def test_a_time_in_the_gap_runs_when_it_ends(self):
        for command in "add", "run", "wait":
            self.assertEqual(
                self.firings("--cron", "30 2 * * *", *BERLIN, "--from", "2027-03-27",
                             command=command),
                ["2027-03-27T02:30:00+01:00", "2027-03-28T03:00:00+02:00",
                 "2027-03-29T02:30:00+02:00", "2027-03-30T02:30:00+02:00",
                 "2027-03-31T02:30:00+02:00"])

    def test_each_timer_in_the_callers_zone(self):
        start = ("--from", "2027-03-01 08:00")
        self.assertEqual(self.firings("--at", "Fri 6pm", *start, "true", zone="Asia/Kolkata"),
                         ["2027-03-05T18:00:00+05:30"])
        self.assertEqual(self.firings("--in", "1.5s", *start), ["2027-03-01T08:00:01.5+00:00"])
        self.assertEqual(self.firings("--every", "4d", *start)[4], "2027-03-21T08:00:00+00:00")

    def test_refusals_name_the_cause(self):
        for cause, *arguments in (
            ("never fires", "--cron", "0 0 30 2 *"), ("ambiguous", "--at", "03/04/2027"),
            ("Mars/Base", "--cron", "@daily", "--tz", "Mars/Base"), ("past", "--at", "2001-01-01"),
            ("--tz needs", "--in", "1", *BERLIN), ("--from needs", "--in", "1", "--from", "noon"),
            ("--dry-run needs", "--on", "e", "--dry-run"), ("--dry-run needs", "--dry-run"),
        ):
            self.assertIn(cause, self.refused("add", *arguments, "--", "true"))
        self.assertFalse(self.state.exists())


class RealClock(StoredDaemonTest):
    def test_now_and_the_output_of_date_fire_at_once(self):
        berlin = os.environ | {"TZ": "Europe/Berlin", "LC_ALL": "C"}
        for text in self.run_program("date", env=berlin).stdout, "now", "now + 1ms":
            self.finish("--at", text, "true", env=berlin)

    def test_a_plan_is_refused_with_the_cause(self):
        for cause, fields in (
            ('"2001-01-01" is in the past', {"at": "2001-01-01"}),
            ('"Mars/Base"', {"cron": "@daily", "tz": "Mars/Base"}),
            ('hour "24"', {"cron": "0 24 * * *"}), ("`tz` needs", {"after": "1s", "tz": "UTC"}),
            ("fires once", {"at": "noon", "count": 2}),
        ):
            plan = json.dumps({"jobs": [job("a", "timer", **fields)]})
            for detach in [], ["--detach"]:
                self.assertIn(cause, self.refused("submit", *detach, "-", input=plan))

    def test_the_time_is_echoed_and_the_command_keeps_its_environment(self):
        for zone in {"TZ": "Asia/Tokyo"}, {}:
            environment = {name: value for name, value in os.environ.items() if name != "TZ"}
            result = self.phasectl("add", "--at", "2099-07-01 8am", *BERLIN, "true")
            self.assertIn("at 2099-07-01T08:00:00+02:00", result.stderr)
            added = self.add("--cron", "0 0 29 2 *", *BERLIN, "--now", "env",
                             env=environment | zone)
            self.wait(run := until(lambda: self.show(added)["last_run"]))
            self.assertEqual([line for line in self.log(run).split() if "TZ=" in line],
                             [f"TZ={value}" for value in zone.values()])


class ShiftedClockTest(StoredTest):
    """The daemon's clocks are those of shifted_clock.c, and its own $TZ is one to be ignored."""

    def setUp(self):
        super().setUp()
        Path("clock").write_bytes(bytes(16))
        with open("clock", "r+b") as file:
            self.offsets = (ctypes.c_int64 * 2).from_buffer(mmap.mmap(file.fileno(), 0))
        os.mkfifo("steps")
        self.steps = os.open("steps", os.O_RDWR)
        self.addCleanup(os.close, self.steps)
        self.shifted = os.environ | {
            "LD_PRELOAD": str(BUILD / "tests/shifted_clock.so"), "TZ": "Pacific/Apia",
            "SHIFTED_CLOCK": str(self.work / "clock"),
            "SHIFTED_CLOCK_STEPS": str(self.work / "steps"),
            "ASAN_OPTIONS": f"{os.environ['ASAN_OPTIONS']}:verify_asan_link_order=0"}
        self.daemon = None

    def now(self):
        return time.time() + self.offsets[0] / 1e9

    def set_clock(self, when):
        self.offsets[0] = int(((seconds(when) if isinstance(when, str) else when) - time.time())
                              * 1e9)
        os.write(self.steps, bytes(8))

    def suspend(self, duration):
        """Both clocks move while the daemon stands still."""
        self.daemon.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.daemon.pid, os.WSTOPPED)
        for clock in 0, 1:
            self.offsets[clock] += int(duration * 1e9)
        os.write(self.steps, bytes(8))
        self.daemon.send_signal(signal.SIGCONT)

    def boot(self, when):
        if self.daemon:
            self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        self.set_clock(when)
        self.daemon = self.start_daemon(env=self.shifted)

    def next_at(self, schedule):
        return seconds(until(lambda: self.show(schedule).get("next_at")))

    def assert_next(self, schedule, when, runs):
        until(lambda: self.show(schedule)["runs"] >= runs)
        self.assertEqual((self.next_at(schedule), self.show(schedule)["runs"]),
                         (seconds(when), runs))

    def settle(self, schedule):
        self.wait(until(lambda: self.show(schedule)["last_run"]))


class DaylightSaving(ShiftedClockTest):
    def test_the_gap(self):
        self.boot("2027-03-28T01:00+01:00")
        daily = self.add("--cron", "30 2 * * *", *BERLIN, "true")
        self.assert_next(daily, "2027-03-28T03:00+02:00", runs=0)
        self.set_clock("2027-03-28T01:59:59.8+01:00")
        self.assert_next(daily, "2027-03-29T02:30+02:00", runs=1)
        self.assertGreaterEqual(self.now(), seconds("2027-03-28T03:00+02:00"))

    def test_the_repeated_hour(self):
        self.boot("2027-10-31T02:10+02:00")
        berlin = os.environ | {"TZ": "Europe/Berlin"}
        daily = self.add("--cron", "30 2 * * *", "true", env=berlin)
        often = self.add("--cron", "*/30 * * * *", "--overlap", "allow", "true", env=berlin)
        for runs, (now, then) in enumerate((("02:30+02:00", "02:00"), ("02:00+01:00", "02:30"),
                                            ("02:30+01:00", "03:00")), 1):
            self.set_clock(f"2027-10-31T{now}")
            self.assert_next(often, f"2027-10-31T{then}+01:00", runs)
            self.assert_next(daily, "2027-11-01T02:30+01:00", runs=1)

    def test_the_daemons_own_zone_does_not_count(self):
        self.boot("2027-06-01T00:00Z")
        plain = {name: value for name, value in os.environ.items() if name != "TZ"}
        expected = self.phasectl("add", "--cron", "@yearly", "--dry-run", "--from", "2027-06-01",
                                 env=plain).stdout.split()[0]
        self.assert_next(self.add("--cron", "@yearly", "true", env=plain), expected, runs=0)


class Downtime(ShiftedClockTest):
    def setUp(self):
        super().setUp()
        self.boot("2027-06-01T12:00Z")

    def test_a_period_goes_on_across_a_reboot(self):
        schedule = self.add("--every", "4d", "true")
        due = self.next_at(schedule)
        self.boot(due - DAY)
        self.assertAlmostEqual(self.next_at(schedule), due, delta=1)
        self.assertEqual(self.show(schedule)["runs"], 0)
        self.suspend(DAY + 1)
        self.settle(schedule)
        self.assertAlmostEqual(self.next_at(schedule), due + 4 * DAY, delta=1)

    def test_a_boot_with_a_wrong_clock_recovers(self):
        delayed = self.add("--in", "1h", "true")
        daily = self.add("--cron", "0 9 * * *", "--tz", "UTC", "true")
        self.boot("1970-01-02T00:00Z")
        self.next_at(delayed)
        self.set_clock("2027-06-01T14:00Z")
        self.wait(delayed)
        self.assert_next(daily, "2027-06-02T09:00Z", runs=0)

    def test_an_hour_of_suspend(self):
        once, skip = (self.add("--every", "5m", "--missed", missed, "true")
                      for missed in ("once", "skip"))
        self.suspend(HOUR)
        for schedule, runs in (once, 1), (skip, 0):
            until(lambda: self.show(schedule)["missed"])
            record = self.show(schedule)
            self.assertEqual((record["runs"], record["missed"]), (runs, 12 - runs))

    def test_a_time_that_passed_meanwhile_still_fires(self):
        command = self.add("--at", "2027-06-01T13:00Z", "true", env=self.shifted)
        plan = json.dumps({"jobs": [job("a", "timer", at="2027-06-01T13:00Z")]})
        stored = int(self.phasectl("submit", "--detach", "-", input=plan).stdout)
        self.boot("2027-06-02T00:00Z")
        self.wait(command, stored)

    def test_a_stored_plans_timers_keep_their_order(self):
        def append(name, **when):
            return job(name, "timer", **when,
                       then=[job("log", "write", path="log", data=name, append=True)])
        plan = json.dumps({"jobs": [append("c", after="3h"), append("b", at="14:00Z"),
                                    append("d", cron="0 16 * * *", tz="UTC", count=1),
                                    append("a", after="1h"),
                                    job("begun", "write", path="begun", data="")]})
        stored = int(self.phasectl("submit", "--detach", "-", input=plan).stdout)
        until(Path("begun").exists)
        self.boot("2027-06-01T12:30Z")
        self.set_clock("2027-06-01T18:00Z")
        self.wait(stored)
        self.assertEqual(Path("log").read_text(), "abcd")


class Steps(ShiftedClockTest):
    def setUp(self):
        super().setUp()
        self.boot("2027-06-01T12:00Z")

    def test_two_hours_forward_and_back(self):
        often = self.add("--cron", "* * * * *", "true")
        daily = self.add("--cron", "0 13 * * *", "--tz", "UTC", "true")
        self.set_clock("2027-06-01T14:00Z")
        self.assert_next(often, "2027-06-01T14:01Z", runs=1)
        self.assertEqual(self.show(often)["missed"], 119)
        self.settle(often)

        self.set_clock("2027-06-01T12:00Z")
        until(lambda: self.next_at(often) == seconds("2027-06-01T12:01Z"))
        self.set_clock("2027-06-01T13:00Z")
        self.assert_next(often, "2027-06-01T13:01Z", runs=2)
        self.assert_next(daily, "2027-06-02T13:00Z", runs=1)

    def test_a_clock_that_was_a_year_ahead_loses_no_year(self):
        daily = self.add("--cron", "0 13 * * *", "--tz", "UTC", "true")
        self.set_clock("2026-06-01T12:00Z")
        until(lambda: self.next_at(daily) == seconds("2026-06-01T13:00Z"))

    def test_times_that_a_step_passes_fire_in_order(self):
        hours = [17, 13, 15, 13, 14, 16]
        plan = self.start_plan(*(job(f"{hour}.{i}", "timer", at=f"{hour}:00Z")
                                 for i, hour in enumerate(hours)))
        self.set_clock("2027-06-01T18:00Z")
        self.assertEqual(names(map(json.loads, plan.stdout)),
                         ["13.1", "13.3", "14.4", "15.2", "16.5", "17.0"])

    def test_a_step_with_no_notice_makes_nothing_early(self):
        plan = self.start_plan(job("at", "timer", at="12:30Z"), job("after", "timer", after="45m"))
        self.offsets[1] += HOUR * 10**9  # an hour passes, and the wall clock is set back by one
        self.phasectl("status")
        self.assertEqual(json.loads(plan.stdout.readline())["name"], "after")
        self.set_clock("2027-06-01T12:30Z")
        self.assertEqual(json.loads(plan.stdout.readline())["name"], "at")

    def test_a_delay_ignores_a_step_and_is_saved_anew(self):
        delayed = self.add("--in", "1h", "true")
        witness = self.add("--at", "2027-06-01T13:30Z", "true", env=self.shifted)
        self.set_clock("2027-06-01T14:00Z")
        self.wait(witness)
        self.restart(env=self.shifted)
        self.assertAlmostEqual(self.next_at(delayed), seconds("2027-06-01T15:00Z"), delta=120)

    def test_a_step_does_not_make_a_punctual_beat_look_missed(self):
        gate = self.gate()
        schedule = self.add("--every", "2s", "--missed", "skip", "-c", gate.script)
        self.set_clock("2027-06-01T14:00Z")
        gate.reached()
        self.assertEqual(self.show(schedule)["missed"], 0)
