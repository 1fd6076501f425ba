"""This client with the released daemon, and this daemon with the released keeper."""

import json
import signal
from pathlib import Path

from harness import BUILD, job, stop, until
from released import require_released
from stored import StoredTest

REPORT = "nice; ulimit -St; ulimit -Sn; ulimit -Hn"
LIMITED = ("nice", "-n", "19", "prlimit", "--cpu=500:", "--nofile=100:200")


class SkewTest(StoredTest):
    @classmethod
    def setUpClass(cls):
        cls.released = require_released()

    def setUp(self):
        super().setUp()
        self.daemon = self.spawn(self.released / "phased", cwd="/")
        self.assertIn("ready", self.daemon.stderr.readline())

    def add_released(self, *arguments):
        return int(self.run_program(self.released / "phasectl", "add", *arguments).stdout)


class ReleasedDaemon(SkewTest):
    def test_what_needs_nothing_new_works(self):
        added = self.add_released("--", "echo", "old")
        self.wait(added)
        self.assertEqual(self.states(), ["ok"])
        self.assertEqual(self.log(added), "old\n")
        self.phasectl("status")
        self.wait("--in", "1ms")
        self.assert_serves()
        self.wait(self.detach(job("soon", "immediate")))
        self.phasectl("shutdown")
        self.assertEqual(self.daemon.wait(), 0)

    def test_commands_are_refused(self):
        plan = json.dumps({"jobs": [job("a", "exec", argv=["true"])]})
        for arguments in [("add", "--", "true"), ("run", "--", "true"), ("submit", "-"),
                          ("submit", "--detach", "-")]:
            with self.subTest(arguments):
                self.assertRegex(self.refused(*arguments, input=plan),
                                 "restart the daemon.*phasectl shutdown")
        self.assertEqual(self.records(), {})


class ReleasedKeeper(SkewTest):
    def setUp(self):
        super().setUp()
        self.held = self.gate()
        self.service = self.add_released("--queue", "service", "-c", self.held.script)
        self.stored = self.add_released("--queue", "service", "--", "echo", "stored")
        self.held.reached()
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        self.daemon = self.start_daemon()

    def keeper_of_next_command(self):
        return Path(self.phasectl("run", "-c", "readlink /proc/$PPID/exe").stdout.strip())

    def test_new_commands_start_beside_its_own_with_their_limits(self):
        self.assertEqual(self.keeper_of_next_command(), (self.released / "phased").resolve())
        result = self.run_program(*LIMITED, BUILD / "phasectl", "run", "-c", REPORT)
        self.assertEqual(result.stdout, "19\n500\n100\n200\n")
        self.assertIn("cannot run no-such-program",
                      self.phasectl("run", "--", "no-such-program", status=127).stderr)
        self.assertEqual(self.states(self.service), ["running"])

    def test_it_is_replaced_once_idle(self):
        self.held.open()
        self.wait(self.service, self.stored)
        self.assertEqual(self.log(self.stored), "stored\n")
        self.assertEqual(self.keeper_of_next_command(), (BUILD / "phased").resolve())

    def test_it_stays_while_it_logs_for_a_process_that_was_left(self):
        left = self.gate("left")
        added = self.finish("-c", f"({left.script}; echo late) &")
        left.reached()
        self.held.open()
        self.wait(self.service, self.stored)
        self.assertEqual(self.keeper_of_next_command(), (self.released / "phased").resolve())
        left.open()
        until(lambda: self.log(added) == "late\n")
        until(lambda: self.keeper_of_next_command() == (BUILD / "phased").resolve())
