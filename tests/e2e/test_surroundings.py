"""A command inherits from its own caller, and never from whoever started the daemon."""

import json
import os
import resource
import shutil
import signal
import unittest
from contextlib import suppress
from pathlib import Path

from harness import BUILD, pb, until
from stored import StoredTest

NOBODY = 65534
PROCESSORS = sorted(os.sched_getaffinity(0))
REPORT = ("nice; ionice; chrt -p $$ | cut -d: -f2; grep Cpus_allowed: /proc/self/status; "
          "cat /proc/self/oom_score_adj /proc/self/personality /proc/self/limits")
PINNED = ("taskset", "-c", str(PROCESSORS[0]))
MODEST = ("ionice", "-c3", *PINNED, "choom", "-n", "700", "--", "setarch", "-R",
          "prlimit", "--cpu=500:", "--fsize=1000000000:", "--nofile=200:")
HUMBLE = ("nice", "-n", "19", "chrt", "--idle", "0", *MODEST)


class SurroundingsTest(StoredTest):
    program = BUILD / "phasectl"
    user = ()

    def under(self, wrapper, *arguments, **options):
        words = (str(word) for word in arguments)
        return self.run_program(*self.user, *wrapper, self.program, *words, **options)

    def status(self):
        return json.loads(self.under((), "status", "--json").stdout)

    def assert_inherits(self, *wrapper):
        expected = self.run_program(*self.user, *wrapper, "sh", "-c", REPORT).stdout
        result = self.under(wrapper, "run", "-c", REPORT)
        self.assertEqual((result.stdout, result.stderr), (expected, ""))


class Settings(SurroundingsTest):
    def test_a_command_has_nothing_of_whoever_started_the_daemon(self):
        self.under(HUMBLE, "list")
        self.assert_inherits()

    def test_each_command_has_the_settings_of_its_own_caller(self):
        self.under((), "list")
        self.assert_inherits(*HUMBLE)
        self.assert_inherits("nice", "-n", "3", "chrt", "--batch", "0", "ionice", "-c2", "-n6",
                             "prlimit", "--nofile=100:300", "--core=0:0")
        self.assert_inherits()

    def test_the_keeper_keeps_its_oom_score_and_passes_on_none_that_it_was_given(self):
        self.start_daemon()
        self.assert_inherits()
        [score] = (Path(f"/proc/{pid}/oom_score_adj") for pid in self.keepers())
        own = score.read_text()
        self.assert_inherits("choom", "-n", "700", "--")
        self.assertEqual(score.read_text(), own)
        score.write_text("900")
        self.assert_inherits()
        self.assertEqual(score.read_text(), "900\n")

    def test_a_daemon_in_the_foreground_passes_on_none_of_its_own(self):
        self.start_daemon(*MODEST)
        self.assert_inherits()

    def test_the_default_limit_ignores_the_affinity_of_the_daemon(self):
        self.start_daemon(*PINNED)
        limits = {queue["name"]: queue["limit"] for queue in self.status()["queues"]}
        self.assertGreaterEqual(limits["default"], len(PROCESSORS))

    def test_they_are_stored_with_the_job(self):
        self.daemon = self.start_daemon()
        self.phasectl("queue", "default", "--pause")
        added = int(self.under(HUMBLE, "add", "-c", REPORT).stdout)
        self.restart()
        self.phasectl("queue", "default", "--resume")
        self.wait(added)
        self.assertEqual(self.log(added), self.run_program(*HUMBLE, "sh", "-c", REPORT).stdout)

    def test_the_commands_of_a_stored_plan_have_them(self):
        plan = json.dumps({"jobs": [{"exec": {"argv": ["sh", "-c", "nice >seen"]}}]})
        self.under((), "list")
        self.wait(int(self.under(("nice", "-n", "19"), "submit", "--detach", "-",
                                 input=plan).stdout))
        self.assertEqual(Path("seen").read_text(), "19\n")

    def test_a_daemon_on_demand_sheds_soft_limits_and_ignored_signals(self):
        self.under(("prlimit", "--cpu=500:", "sh", "-c", 'trap "" QUIT USR1; exec "$@"', "sh"),
                   "list")
        pid = self.status()["pid"]
        soft, hard = resource.prlimit(pid, resource.RLIMIT_CPU)
        self.assertEqual(soft, hard)
        only_children = f"SigIgn:\t{1 << signal.SIGCHLD - 1:016x}"
        self.assertIn(only_children, Path(f"/proc/{pid}/status").read_text())

    def run_raw(self, process):
        client = self.connect()
        client.send(caller={"directory": bytes(self.work), "process": process})
        client.submit({"exec": {"argv": [b"/bin/sh", b"-c", b"/usr/bin/nproc"]}})
        return client

    def test_processors_that_no_longer_exist_mean_all(self):
        self.start_daemon(*PINNED)
        event = self.run_raw({"processors": bytes(127) + b"\x80"}).expect("event")
        self.assertGreaterEqual(int(event.data), len(PROCESSORS))

    def test_a_caller_may_have_no_settings(self):
        self.start_daemon()
        self.assertEqual(self.run_raw(None).expect("event").status, pb.STATUS_OK)

    def test_settings_that_no_process_has_are_refused(self):
        self.start_daemon()
        for process, cause in [({"nice": 20}, "nice"), ({"oom_score_adjust": 1001}, "OOM"),
                               ({"soft_limits": [1]}, "each known resource"),
                               ({"soft_limits": [2], "hard_limits": [1]}, "above its hard")]:
            self.assertIn(cause, self.run_raw(process).expect("fatal").message)


@unittest.skipUnless(os.geteuid() == 0, "changing the uid needs root")
class Unprivileged(SurroundingsTest):
    """The kernel lets this user take nothing back."""

    def setUp(self):
        super().setUp()
        scratch = self.work.parent
        for name in "phased", "phasectl":
            shutil.copy(BUILD / name, scratch)
        for folder in scratch, self.work:
            os.chown(folder, NOBODY, NOBODY)
        for folder in scratch.parents:
            if folder.is_relative_to(os.environ["TMPDIR"]):
                folder.chmod(folder.stat().st_mode | 0o001)
        self.program = scratch / "phasectl"
        self.become("--clear-groups")

    def become(self, *options, group=NOBODY):
        self.user = ("setpriv", f"--reuid={NOBODY}", f"--regid={group}", *options)

    def stop_demanded_daemon(self):
        with suppress(AssertionError):
            self.under((), "shutdown")

    def assert_replaced_after(self, *wrapper):
        self.under(wrapper, "run", "--", "true")
        before = self.status()["pid"]
        self.assert_inherits()
        self.assertNotEqual(self.status()["pid"], before)
        self.under((), "shutdown")
        until(lambda: not self.keepers())

    def hold_a_command(self, *wrapper):
        gate = self.gate()
        os.chmod("gate", 0o666)
        added = int(self.under(wrapper, "add", "--queue", "held", "-c", gate.script).stdout)
        gate.reached()
        return gate, added

    def test_an_idle_daemon_is_replaced(self):
        self.assert_replaced_after(*HUMBLE)
        self.assert_replaced_after("nice", "-n", "1")
        self.assert_replaced_after("chrt", "--idle", "0")
        self.assert_replaced_after("prlimit", "--nofile=200")

    def test_one_with_other_groups_or_no_new_privileges_is_too(self):
        report = "id -g; id -G; grep NoNewPrivs /proc/self/status"
        for options, group in [(["--clear-groups"], NOBODY), (["--groups=7", "--nnp"], NOBODY),
                               ([f"--groups=7,{NOBODY}"], 7)]:
            self.become(*options, group=group)
            self.under((), "list")
            self.become("--groups=7")
            self.assertEqual(self.under((), "run", "-c", report).stdout,
                             self.run_program(*self.user, "sh", "-c", report).stdout)
            self.under((), "shutdown")

    def test_its_schedules_go_on(self):
        added = int(self.under(HUMBLE, "add", "--every", "1h", "--", "true").stdout)
        self.assert_inherits()
        self.assertEqual(json.loads(self.under((), "show", "--json", added).stdout)["state"],
                         "waiting")

    def test_a_busy_daemon_stays_and_add_warns(self):
        gate, held = self.hold_a_command("nice", "-n", "19", "prlimit", "--nofile=200")
        before = self.status()["pid"]
        self.assertIn("cannot get your nice value, resource limits:",
                      self.under((), "add", "--in", "1h", "--", "true").stderr)
        result = self.under((), "run", "-c", "nice; ulimit -n")
        self.assertEqual(result.stdout, "19\n200\n")
        self.assertIn("cannot get your nice value", result.stderr)
        self.assertEqual(self.status()["pid"], before)
        gate.open()
        self.under((), "wait", held)
        self.assert_inherits()

    def test_a_keeper_that_outlived_its_daemon_is_replaced_once_idle(self):
        gate, held = self.hold_a_command("nice", "-n", "19")
        self.under((), "shutdown")
        self.assertIn("nice value", self.under((), "add", "--in", "1h", "--", "true").stderr)
        before = self.status()["pid"]
        gate.open()
        self.under((), "wait", held)
        self.assert_inherits()
        self.assertEqual(self.status()["pid"], before)

    def test_no_daemon_is_replaced_by_one_that_lacks_something_else(self):
        self.under(("prlimit", "--nofile=200"), "list")
        before = self.status()["pid"]
        self.assertIn("resource limits", self.under(("nice",), "add", "--", "true").stderr)
        self.assertEqual(self.status()["pid"], before)

    def test_a_configured_daemon_is_not_replaced(self):
        self.under(("env", "PHASE_KEEP_FOR=1 year", "nice"), "list")
        before = self.status()["pid"]
        self.assertIn("nice value", self.under((), "add", "--", "true").stderr)
        self.assertEqual(self.status()["pid"], before)

    def test_nor_is_one_with_another_client(self):
        self.under(("nice",), "list")
        waiter = self.spawn(*self.user, "nice", self.program, "wait", "--in", "1h")
        until(lambda: self.status()["jobs"] == 1)
        self.assertIn("nice value", self.under((), "add", "--", "true").stderr)
        self.assertIsNone(waiter.poll())

    def test_limits_that_merely_differ_bring_no_warning(self):
        self.hold_a_command("prlimit", "--nofile=1024:4096", "--memlock=65536",
                            "--sigpending=4096")
        result = self.under(("prlimit", "--nofile=1024:"), "run", "-c", "ulimit -Sn; ulimit -Hn")
        self.assertEqual((result.stdout, result.stderr), ("1024\n4096\n", ""))


class Directory(StoredTest):
    def setUp(self):
        super().setUp()
        for release in "old", "new":
            os.mkdir(release)
            Path(release, "version").write_text(release)
        os.symlink("old", "current")

    def add_from_current(self, spelled):
        return self.add("--queue", "held", "--", "cat", "version", cwd="current",
                        env=os.environ | {"PWD": str(spelled)})

    def test_a_job_follows_a_link_that_moves(self):
        self.phasectl("queue", "held", "--pause")
        added = self.add_from_current(self.work / "current")
        os.remove("current")
        os.symlink("new", "current")
        shutil.rmtree("old")
        self.phasectl("queue", "held", "--resume")
        self.wait(added)
        self.assertEqual(self.log(added), "new")

    def test_a_pwd_that_does_not_name_the_directory_for_others_is_ignored(self):
        for spelled in [self.work / "new", self.work / "gone", "", ".", "/proc/self/cwd",
                        f"{self.work}/new/../current", f"{self.work}/current/."]:
            with self.subTest(spelled):
                added = self.add_from_current(spelled)
                self.assertEqual(self.show(added)["directory"], str(self.work / "old"))
