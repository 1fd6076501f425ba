"""Timers follow /etc/localtime and tzdata, of which each daemon here has a private copy."""

import json
import os
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path

from harness import job, stop, until
from test_calendar import ShiftedClockTest, seconds

TZDATA = Path("/usr/share/zoneinfo")
IN_DELETE_SELF, IN_MOVE_SELF = 0x400, 0x800


class ZoneChanges(ShiftedClockTest):
    def setUp(self):
        super().setUp()
        if self.spawn("unshare", "-rm", "true").wait() != 0:
            self.skipTest("no private mount namespace")
        for folder in "etc", "zones/Europe":
            os.makedirs(folder)
        shutil.copy(TZDATA / "Europe/Berlin", "zones/Europe/Berlin")
        self.link(self.work / "zones/Europe/Berlin")
        self.shifted["TZDIR"] = str(self.work / "zones")
        self.plain = {name: value for name, value in os.environ.items() if name != "TZ"}
        self.boot("2027-06-01T12:00Z")

    def boot(self, when):
        self.halt()
        self.set_clock(when)
        self.daemon = self.start_daemon(
            "unshare", "-rm", "sh", "-c",
            'cp /etc/ld.so.cache "$0" && mount --bind "$0" /etc && exec "$@"', self.work / "etc",
            env=self.shifted)

    def halt(self):
        if self.daemon:
            self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        self.daemon = None

    def link(self, target):
        os.symlink(target, "etc/new")
        os.rename("etc/new", "etc/localtime")

    def daily(self, *options):
        schedule = self.add("--cron", "0 9 * * *", *options, "true", env=self.plain)
        self.assert_next(schedule, "2027-06-02T09:00+02:00", runs=0)
        return schedule

    def assert_moves(self, schedule, when):
        until(lambda: self.next_at(schedule) == seconds(when))
        self.assertEqual(self.show(schedule)["runs"], 0)

    def test_each_way_of_changing_the_systems_zone(self):
        schedule = self.daily()
        self.link(TZDATA / "America/New_York")
        self.assert_moves(schedule, "2027-06-01T09:00-04:00")
        os.unlink("etc/localtime")
        self.assert_moves(schedule, "2027-06-02T09:00Z")
        shutil.copy(TZDATA / "Asia/Tokyo", "etc/localtime")
        self.assert_moves(schedule, "2027-06-02T09:00+09:00")
        shutil.copy(TZDATA / "Asia/Kolkata", "etc/localtime")
        self.assert_moves(schedule, "2027-06-02T09:00+05:30")
        self.set_clock("2027-06-02T09:00+05:30")
        self.assert_next(schedule, "2027-06-03T09:00+05:30", runs=1)

    def test_new_rules_for_a_zone(self):
        schedules = self.daily(), self.daily("--tz", "Europe/Berlin")
        shutil.copy(TZDATA / "Europe/London", "zones/new")
        os.rename("zones/new", "zones/Europe/Berlin")
        for schedule in schedules:
            self.assert_moves(schedule, "2027-06-02T09:00+01:00")
        os.rename("zones/Europe", "zones/old")
        os.mkdir("zones/Europe")
        shutil.copy(TZDATA / "Europe/Helsinki", "zones/Europe/Berlin")
        for schedule in schedules:
            self.assert_moves(schedule, "2027-06-02T09:00+03:00")

    def test_a_change_while_no_timer_watches(self):
        self.phasectl("cancel", str(self.daily()))
        self.link(TZDATA / "America/New_York")
        timer = job("at", "timer", at="2027-06-01 09:00")  # in Berlin, that is past
        events = self.submit(timer | {"unref": True}, env=self.plain)
        self.assertEqual([event["status"] for event in events], ["cancelled"])

    def test_a_change_while_no_daemon_runs(self):
        schedule = self.daily()
        self.halt()
        self.link(TZDATA / "Europe/London")
        self.boot("2027-06-02T09:30+02:00")
        self.assert_next(schedule, "2027-06-02T09:00+01:00", runs=0)

    def test_a_run_that_both_zones_have_missed_is_made_up(self):
        schedule = self.daily()
        self.halt()
        self.link(TZDATA / "Europe/London")
        self.boot("2027-06-02T12:00Z")
        self.assert_next(schedule, "2027-06-03T09:00+01:00", runs=1)

    def test_a_plans_time_follows(self):
        plan = self.start_plan(job("at", "timer", at="2027-06-01 15:00", tz="Europe/Berlin"))
        shutil.copy(TZDATA / "Asia/Tokyo", "zones/Europe/Berlin")
        self.assertEqual(json.loads(plan.stdout.readline())["status"], "ok")

    def test_other_files_do_not_wake_the_daemon(self):
        def events_watched_for():
            masks = {}
            for details in Path(f"/proc/{self.daemon.pid}/fdinfo").iterdir():
                with suppress(FileNotFoundError):
                    found = re.findall(r"inotify .* ino:(\w+) .* mask:(\w+)", details.read_text())
                    masks |= {int(inode, 16): int(mask, 16) for inode, mask in found}
            return masks

        self.daily()
        masks = events_watched_for()
        for folder in "etc", "zones", "zones/Europe":
            self.assertEqual(masks[os.stat(folder).st_ino], IN_DELETE_SELF | IN_MOVE_SELF)
