"""What `list` and `show` tell an operator: what failed, when and why."""

import json
import os
import re
import signal
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

from harness import stop, until
from stored import StoredDaemonTest
from test_terminal import COLOUR, Terminal, width


class ListingTest(StoredDaemonTest):
    def ids(self, *arguments, **options):
        output = self.phasectl("list", "--json", *arguments, **options).stdout
        return [json.loads(line)["id"] for line in output.splitlines()]

    def screen(self, *arguments):
        lines = COLOUR.sub("", Terminal(self, *arguments).finish()).splitlines()
        if arguments[0] == "list":
            self.assertLessEqual(max(map(width, lines)), 80)
        return lines

    def failed_schedule(self):
        schedule = self.add("--name", "backup", "--every", "5h", "--now", "-c", "exit 11")
        until(lambda: self.show(schedule)["last_state"] == "failed")
        return schedule


class Choosing(ListingTest):
    def test_failed_has_timeouts_and_runs(self):
        self.finish("true")
        failed = self.finish("false", status=1)
        late = self.finish("--timeout", "10ms", "sleep", "100", status=124)
        self.phasectl("cancel", self.add("--in", "1h", "true"))
        run = self.show(self.failed_schedule())["last_run"]
        self.assertEqual(self.ids("--failed"), [failed, late, run])

    def test_most_waiting_keeps_every_schedule_across_pages(self):
        self.finish("true")
        self.phasectl("queue", "default", "--pause")
        queued = [self.add("true") for _ in range(5)]
        jobs = "".join(f"  job{n}: {{every: 5h, run: 'true'}}\n" for n in range(1100))
        Path("jobs.yaml").write_text("jobs:\n" + jobs)
        self.phasectl("apply", "jobs.yaml")
        client = self.connect()
        client.submit({"list_jobs": {"most_waiting": 3}})
        pages = [client.expect("event")]
        while not pages[-1].last:
            pages.append(client.expect("event"))
        self.assertEqual([record.id for page in pages for record in page.records],
                         queued[:3] + list(range(queued[-1] + 1, queued[-1] + 1101)))

    def test_since_keeps_live_jobs_and_later_ends_in_order_of_id(self):
        for older, newer in (1, 1), (1500, 3), (1100, 1200):
            with self.subTest(older=older, newer=newer):
                live = self.add("--in", "1h", "true")
                ends_late = self.add("--in", "1h", "true")
                self.phasectl("cancel", *self.add_each(range(older), "--in", "1h", "true"))
                since = datetime.now(timezone.utc).isoformat()
                recent = self.add_each(range(newer), "--in", "1h", "true")
                self.phasectl("cancel", ends_late, *recent)
                self.assertEqual(self.ids("--since", since), [live, ends_late, *recent])
                self.assertEqual(self.ids("--since", since, "--state", "cancelled"),
                                 [ends_late, *recent])
                self.phasectl("cancel", live)

    def test_since_tells_the_messages_of_one_put_apart(self):
        first, second, third = map(int, self.phasectl("put", "q", "--each", "-",
                                                      input="a\nb\nc\n").stdout.split())
        self.phasectl("cancel", first)
        since = datetime.now(timezone.utc).isoformat()
        self.phasectl("cancel", second)
        self.assertEqual(self.ids("--since", since), [second, third])
        self.phasectl("cancel", third)
        self.restart()
        self.assertEqual(self.ids("--since", since), [second, third])

    def test_since_reads_times_as_past_ones(self):
        now = datetime.now(timezone.utc)
        ages = [timedelta(days=400), timedelta(days=20), timedelta(days=4), timedelta(hours=5)]
        jobs = [self.finish("true") for _ in range(len(ages) + 1)]
        stop(self.daemon, signal.SIGTERM)
        with closing(sqlite3.connect(next(self.state.glob("*.db")))) as store, store:
            for job, age in zip(jobs, ages):
                store.execute("UPDATE jobs SET ended_at = ? WHERE id = ?",
                              (int((now - age).timestamp()) * 10**9, job))
        self.daemon = self.start_daemon(env=os.environ | {"PHASE_KEEP_FOR": "1000d"})
        for text, count in [("1h", 1), ("6 hours ago", 2), ("Yesterday", 2), ("30d", 4),
                            ("yesterday 06:00", 2), ("90 years", 5), ("2001-01-01", 5),
                            (f"{now - timedelta(hours=2):%H:%M}", 1),
                            (f"{now + timedelta(hours=2):%H:%M}", 2),
                            (f"{now - timedelta(days=2):%a}", 2),
                            (f"{now - timedelta(days=5):%a %H:%M}", 3),
                            (f"{now - timedelta(days=30):%d %b}", 4)]:
            with self.subTest(text):
                self.assertEqual(self.ids("--since", text, env=os.environ | {"TZ": "UTC"}),
                                 jobs[-count:])

    def test_since_refuses_the_future_and_nonsense(self):
        for text in "tomorrow", "now + 1h", "2300-01-01":
            self.assertIn("is in the future", self.refused("list", "--since", text))
        for text in "soon", "yesterday soon":
            self.assertIn(f'"{text}" is not a time', self.refused("list", "--since", text))
        self.assertIn("empty", self.refused("list", "--since", ""))

    def test_only_hooks_that_failed_are_listed(self):
        quiet = self.finish("--on-failure", "true", "false", status=1)
        self.wait(quiet + 1)
        loud = self.finish("--on-failure", "exit 9", "false", status=1)
        self.wait(loud + 1, status=9)
        self.assertEqual(self.ids(), [quiet, loud, loud + 1])
        self.assertEqual(self.ids("--runs"), [quiet, quiet + 1, loud, loud + 1])
        self.assertRegex(self.screen("list")[-1], f"failed 9 +hook of {loud} .* exit 9$")


class Reading(ListingTest):
    def test_a_shell_command_is_as_typed_and_has_its_time(self):
        self.finish("-c", "echo 'a b' | wc")
        self.finish("-c", 'echo "$1"', "a b")
        heading, plain, with_operand = self.screen("list")
        self.assertEqual(heading.split(), ["ID", "STATE", "RAN", "STARTED", "COMMAND"])
        self.assertRegex(plain, r" \d\d:\d\d(:\d\d)? +echo 'a b' \| wc$")
        self.assertTrue(with_operand.endswith("""  -c 'echo "$1"' 'a b'"""), with_operand)

    def test_a_pipe_has_every_column(self):
        added = self.finish("true")
        heading, row = map(str.split, self.phasectl("list").stdout.splitlines())
        self.assertEqual(heading, ["ID", "STATE", "NAME", "QUEUE", "RAN", "STARTED", "COMMAND"])
        started = datetime.fromisoformat(self.show(added)["started_at"])
        self.assertEqual(datetime.fromisoformat(row[5]), started.replace(microsecond=0))

    def test_the_jobs_of_a_sweep_differ(self):
        self.phasectl("queue", "gpu", "--pause")
        rates = [f"0.00{each}" for each in range(10, 48)]
        self.add_each(rates, "--queue", "gpu", "--", "env", "train.py", "--data", "/data" * 20,
                      "--rate", "{}", "--epochs", "100")
        files = [f"{'/写真' * 20}/a {each}.png" for each in range(5)]
        self.add_each(files, "--queue", "gpu", "--", "echo", "{}")
        endings = [f"--rate {rate} …" for rate in rates] + [f"{each}.png'" for each in range(5)]
        for line, ending in zip(self.screen("list")[1:], endings, strict=True):
            self.assertIn(f"{ending}  # ", line)

    def test_long_names_keep_their_ends(self):
        for number in 1, 2:
            self.finish("--name", f"nightly-backup-of-the-数据库-{number}", "true")
        for number, line in enumerate(self.screen("list")[1:], 1):
            self.assertRegex(line, f" nightly\\S*…\\S*-{number} ")

    def test_a_failed_schedule_says_so(self):
        self.failed_schedule()
        self.assertRegex(self.screen("list")[2], "# last run failed with exit code 11; next in ")
        self.assertIn("last run failed with exit code 11", self.phasectl("list").stdout)
        shown = self.screen("show", "backup")
        self.assertEqual(shown[0], "Job 1 is waiting")
        self.assertIn("last run failed with exit code 11", shown[1])

    def test_why_a_job_failed_is_not_cut_for_its_command(self):
        self.finish("no-such-program", "x" * 100, status=127)
        killed = self.finish("-c", "kill -KILL $$", status=137)
        lines = self.screen("list", "--failed")
        self.assertIn(self.show(1)["reason"], lines[2])
        self.assertIn("killed by SIGKILL", lines[4])
        self.assertRegex(self.screen("show", killed)[0], r"^Job 2 was killed by SIGKILL, \w+ ago$")


class Help(ListingTest):
    def test_a_mistyped_word_gets_a_suggestion(self):
        for words, meant in [("lsit", '"list"'), ("LIST", '"list"'), ("ls", '"list"'),
                             ("logs", '"log"'), ("--verison", '"--version"'),
                             ("help cancle", '"cancel"'), ("list --faild", "--failed"),
                             ("add --retyr=3 true", "--retry"), ("add --corn x true", "--cron"),
                             ("add --with true", "--with-vcs or --with-editor-files")]:
            self.assertIn(f"did you mean {meant}?", self.refused(*words.split()))
        for words in ["zzz"], ["x" * 500], [""], ["list", "--zzz"], ["list", "--" + "x" * 500]:
            self.assertNotIn("did you mean", self.refused(*words))

    def test_every_command_is_in_a_group(self):
        overview = self.phasectl("--help").stdout
        offered = self.phasectl("complete", "").stdout.splitlines()[1:]
        groups = overview[overview.index("Run commands:"):overview.index("Environment:")]
        self.assertEqual(re.findall(r"^  (\S+)", groups, re.M),
                         [line.split("\t")[0] for line in offered])
        self.assertRegex(overview, r"See what happened:\n  list ")

    def test_the_script_of_another_shell_is_listed_as_it_was_written(self):
        Path("jobs.yaml").write_text("jobs: {a: {every: 1h, shell: /bin/bash, run: cd x && y}}")
        self.phasectl("apply", "jobs.yaml")
        self.assertRegex(self.screen("list")[1], r"  cd x && y  # ")
        self.assertEqual(self.show("a")["argv"], ["/bin/bash", "-c", "cd x && y", "sh"])

    def test_the_overview_and_the_options_fit_a_terminal(self):
        options = self.screen("add", "--help")
        for line in self.screen("--help") + options[options.index("Options:"):]:
            self.assertLessEqual(len(line), 80, line)
        self.assertEqual(" ".join(options).split(), self.phasectl("add", "--help").stdout.split())

    def test_signals_and_restarts_are_completed(self):
        self.assertIn("\nHUP\t", self.phasectl("complete", "add", "--stop-signal", "H").stdout)
        self.assertIn("\nalways\t", self.phasectl("complete", "add", "--restart", "").stdout)
