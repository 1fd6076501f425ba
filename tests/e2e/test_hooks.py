"""Being told: hooks and mail."""

import email
import json
import os
import random
import shutil
import signal
from datetime import datetime
from pathlib import Path

from harness import BUILD, until
from stored import StoredDaemonTest, lines

NOTE = 'echo "$PHASE_ENDED_JOB $PHASE_NAME $PHASE_RESULT $PHASE_EXIT_CODE" >>told'


class HookTest(StoredDaemonTest):
    def all_records(self):
        return self.json_lines("list", "--runs", "--json")

    def json_lines(self, *arguments):
        return [json.loads(line) for line in self.phasectl(*arguments).stdout.splitlines()]

    def hooks(self):
        """Waits for those that have been added. A job's end and its hook are stored together."""
        hooks = [record["id"] for record in self.all_records() if record.get("hook_of")]
        for hook in hooks:
            self.spawn(BUILD / "phasectl", "wait", str(hook)).wait()
        return hooks


class Hooks(HookTest):
    def test_a_failure_is_told_once_after_the_last_retry(self):
        job = self.finish("--name", "backup", "--retry", 2, "--backoff", "0", "--on-failure", NOTE,
                          "--on-success", "touch wrong", "-c", "exit 3", status=3)
        self.assertEqual(len(self.hooks()), 1)
        self.assertEqual(lines("told"), [f"{job} backup failed 3"])
        self.assertFalse(Path("wrong").exists())

    def test_success_and_timeout_are_told_and_a_cancel_is_not(self):
        hooks = ("--on-failure", NOTE, "--on-success", NOTE)
        good = self.finish(*hooks, "true")
        self.hooks()
        late = self.finish(*hooks, "--timeout", "10ms", "sleep", "100", status=124)
        cancelled = self.add(*hooks, "sleep", "100")
        self.phasectl("cancel", cancelled)
        self.wait(cancelled, status=1)
        self.assertEqual(len(self.hooks()), 2)
        self.assertEqual([line.split()[:2] for line in lines("told")],
                         [[str(good), "ok"], [str(late), "timeout"]])

    def test_it_has_the_surroundings_of_its_job_and_reads_the_last_lines(self):
        os.mkdir("there")
        self.finish("--chdir", "there", "--env", "SET=a", "--name", "$(touch bad)", "--on-failure",
                    'echo "$SET $INHERITED" >seen; cat >report', "-c", "seq 1000 1999; false",
                    env=os.environ | {"INHERITED": "b"}, status=1)
        self.hooks()
        self.assertEqual(lines("there/seen"), ["a b"])
        head, _, log = Path("there/report").read_text().partition("\n\n")
        self.assertIn("$(touch bad)", head)
        self.assertIn("failed, exit code 1", head)
        self.assertEqual(log.split(), [str(number) for number in range(1950, 2000)])
        self.assertEqual(sorted(os.listdir("there")), ["report", "seen"])

    def test_it_takes_no_room_has_no_hook_and_is_listed_only_if_it_fails(self):
        gate = self.gate()
        self.phasectl("queue", "one", "--on-failure", "touch queue-hook")
        first = self.finish("--queue", "one", "--on-failure", f"{gate.script}; false", "false",
                            status=1)
        [hook] = gate.reached()
        second = self.finish("--queue", "one", "--on-success", "true", "true")
        gate.open()
        self.assertEqual(len(self.hooks()), 2)
        self.assertEqual(list(self.records()), [first, hook, second])
        self.assertFalse(Path("queue-hook").exists())

    def test_each_run_is_told_and_so_is_a_trigger_that_fails(self):
        schedule = self.add("--on", "go", "--name", "beat", "--on-failure", NOTE, "false")
        for _ in range(2):
            self.wait(self.phasectl("start", schedule).stdout.strip(), status=1)
        self.assertEqual(len(self.hooks()), 2)
        Path("loop").symlink_to("loop")
        broken = self.add("--watch", "loop/x", "--on-failure", "echo $PHASE_ENDED_JOB >broken",
                          "true")
        self.wait(broken, status=1)
        self.hooks()
        self.assertEqual(lines("broken"), [str(broken)])

    def test_a_queue_tells_of_commands_and_messages_also_after_a_restart(self):
        self.phasectl("queue", "q", "--on-failure", NOTE)
        self.restart()
        command = self.finish("--queue", "q", "false", status=1)
        self.hooks()
        plain = int(self.phasectl("put", "q", "--retry", 0, "a").stdout)
        own = self.phasectl("put", "q", "--retry", 0, "--on-failure", "cat >own", "b").stdout
        self.restart()
        self.phasectl("work", "q", "--drain", "-c", "echo why; exit 4")
        self.hooks()
        self.assertEqual(lines("told"), [f"{command}  failed 1", f"{plain}  failed 4"])
        self.assertRegex(Path("own").read_text(), rf"(?s)Job: +{own}.*\n\nwhy\n")

        self.phasectl("queue", "q", "--on-failure", "")
        self.finish("--queue", "q", "false", status=1)
        self.assertEqual(len(self.hooks()), 3)

    def test_a_service_that_keeps_crashing_is_told_once_until_it_has_recovered(self):
        gate = self.gate()
        Path("status").write_text("3")
        service = self.add("--name", "web", "--restart", "always", "--backoff", "0", "--on-failure",
                           f"{NOTE}; cat >report",
                           "-c", f"{gate.script}; seq 2; exit $(cat status)")

        def attempts(status, count):
            started = len(gate.reached())
            Path("status").write_text(str(status))
            gate.open(count)
            gate.reached(started + count)
            return len(self.hooks())

        self.assertEqual(attempts(3, 5), 1)
        self.assertRegex(Path("report").read_text(),
                         r"(?s)failed, exit code 3\n.*it is restarted.*\n\n1\n2\n$")
        self.restart()
        self.assertEqual(attempts(3, 2), 1)
        self.assertEqual(attempts(0, 1), 1)
        self.assertEqual(attempts(4, 2), 2)
        self.phasectl("cancel", service)
        self.wait(service, status=1)
        self.assertEqual(len(self.hooks()), 2)
        self.assertEqual(lines("told"), [f"{service} web failed 3", f"{service} web failed 4"])

    def test_a_job_whose_directory_has_gone_is_told_from_an_empty_one(self):
        os.mkdir("there")
        job = self.add("--chdir", "there", "--in", "1h", "--on-failure",
                       f"ls -A >{self.work}/found; cat >{self.work}/report", "true")
        os.rmdir("there")
        self.phasectl("start", job)
        self.wait(job, status=126)
        self.assertEqual([self.show(hook)["state"] for hook in self.hooks()], ["ok"])
        self.assertIn("cannot enter the directory", Path("report").read_text())
        self.assertEqual(Path("found").read_text(), "")

    def test_the_report_quotes_the_command_and_has_the_zone_of_the_job(self):
        for zone, offset in ((), "+05:45"), (("--tz", "Asia/Tokyo"), "+09:00"):
            job = self.add("--cron", "0 0 29 2 *", *zone, "--on-failure", "cat >report", "-c",
                           "echo a; exit 3", env=os.environ | {"TZ": "Asia/Kathmandu"})
            run = self.phasectl("start", job).stdout.strip()
            self.wait(run, status=3)
            self.hooks()
            report = dict(line.split(maxsplit=1) for line in lines("report")[:-2])
            self.assertEqual(report["Command:"], "/bin/sh -c 'echo a; exit 3' sh")
            self.assertTrue(report["Ended:"].endswith(offset), report)
            self.assertEqual(datetime.fromisoformat(report["Ended:"]),
                             datetime.fromisoformat(self.show(run)["ended_at"]).replace(
                                 microsecond=0))

    def test_cancelling_and_removing_all_jobs_includes_hooks(self):
        gate = self.gate()
        self.finish("--on-success", "true", "true")
        self.hooks()
        self.finish("--queue", "q", "--on-success", gate.script, "true")
        [hook] = gate.reached()
        self.assertIn("cancelled 0", self.phasectl("cancel", "--queue", "default").stderr)
        self.assertIn("cancelled 1", self.phasectl("cancel", "--all").stderr)
        self.wait(hook, status=1)
        self.assertIn("removed 4", self.phasectl("remove", "--ended").stderr)
        self.assertEqual(self.all_records(), [])

    def test_a_crash_neither_loses_nor_repeats_one(self):
        seeded = random.Random(14)
        jobs = self.add_each(range(200), "--on-failure", "echo $PHASE_ENDED_JOB >>told", "false")
        for count in sorted(seeded.sample(range(1, 190), 8)):
            until(lambda: len(lines("told")) >= count)
            self.restart(signal.SIGKILL)
        self.wait("--queue", "default", status=1)
        self.assertEqual(len(self.hooks()), len(jobs))
        self.assertEqual(sorted(map(int, lines("told"))), jobs)


class Mail(HookTest):
    """The sendmail is esmtp's. It has no server to relay to, and puts each mail in a file."""

    def setUp(self):
        super().setUp()
        os.mkdir("bin")
        os.mkdir("box")
        Path("bin/sendmail").symlink_to(shutil.which("esmtp"))
        Path(".esmtprc").write_text(f'mda "cat >{self.work}/box/$PHASE_ENDED_JOB.%T"\n')
        Path(".esmtprc").chmod(0o600)
        self.env = os.environ | {"HOME": str(self.work),
                                 "PATH": f"{self.work}/bin:{os.environ['PATH']}"}

    def mailed(self, *arguments, **options):
        return self.finish("--mail", "operator", *arguments, env=self.env, **options)

    def mails(self):
        for hook in self.hooks():
            self.assertEqual(self.show(hook)["state"], "ok", self.log(hook))
        return {path.name: email.message_from_bytes(path.read_bytes())
                for path in Path("box").iterdir()}

    def test_output_or_a_failure_is_mailed_and_a_quiet_success_is_not(self):
        self.mailed("true")
        loud = self.mailed("--name", "report", "-c", "printf 'one\\n.\\ntwo\\n'")
        failed = self.mailed("false", status=1)
        mails = self.mails()
        self.assertEqual(sorted(mails), [f"{loud}.operator", f"{failed}.operator"])
        self.assertRegex(mails[f"{loud}.operator"]["Subject"], ": report: ok$")
        self.assertIn("\n\none\n.\ntwo\n", mails[f"{loud}.operator"].get_payload())
        self.assertRegex(mails[f"{failed}.operator"]["Subject"], ": false: failed$")

    def test_a_service_that_crashes_is_mailed(self):
        service = self.add("--mail", "operator", "--restart", "on-failure", "--backoff", "1h",
                           "false", env=self.env)
        until(self.hooks)
        self.assertRegex(self.mails()[f"{service}.operator"]["Subject"], ": false: failed$")

    def test_no_name_command_or_output_becomes_a_header(self):
        named = self.mailed("--name", "a\nBcc: other\r\nX-Name: b", "echo", "Cc: other")
        plain = self.mailed("-c", "echo X-Output: c\nBcc=other")
        mails = self.mails()
        self.assertEqual(sorted(mails), [f"{named}.operator", f"{plain}.operator"])
        for mail in mails.values():
            self.assertFalse({"Bcc", "Cc", "X-Name", "X-Output"} & set(mail.keys()))
            self.assertNotIn("\n", mail["Subject"])
        self.assertIn("mail", self.refused("add", "--mail", "a\nBcc: b", "true", env=self.env))

    def test_add_says_when_there_is_no_sendmail(self):
        if any(os.path.exists(f"{folder}/sendmail") for folder in ("/usr/sbin", "/usr/lib")):
            self.skipTest("this machine has a sendmail")
        result = self.phasectl("add", "--mail", "operator", "/bin/true",
                               env=os.environ | {"PATH": str(self.work)})
        self.assertIn("no sendmail", result.stderr)
        result = self.phasectl("add", "--mail", "operator", "true", env=self.env)
        self.assertEqual(result.stderr, "")
