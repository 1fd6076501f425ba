"""Messages that come after others, schedules that put, and puts that are stored once."""

import os
import signal
from pathlib import Path

import phase_pb2 as pb
from harness import until
from stored import StoredDaemonTest
from test_messages import HOUR, MS, Asking, Worker


class FlowTest(Asking, StoredDaemonTest):
    def put_one(self, *arguments, **options):
        return int(self.phasectl("put", *arguments, **options).stdout)


class TokensTest(FlowTest):
    def test_a_token_gets_its_first_answer_even_after_the_messages_have_gone(self):
        ids = self.put(b"a", b"b", token=b"t")
        self.assertEqual(self.put(b"a", b"b", token=b"t"), ids)
        self.phasectl("cancel", *ids)
        self.phasectl("remove", *ids)
        for _ in range(2):
            self.restart()
            self.put(b"other", token=os.urandom(16))
        self.assertEqual(self.put(b"a", b"b", token=b"t"), ids)
        self.assertEqual(list(self.records()), [3, 4])

    def test_two_puts_in_one_commit_share_a_token(self):
        client = self.connect()
        put = {"messages": [b"a"], "token": b"t"}
        client.submit({"id": 1, "put": put}, {"id": 2, "put": put})
        self.assertEqual([client.expect("event").job for _ in range(2)], [1, 1])
        self.assertEqual(list(self.records()), [1])

    def test_only_the_latest_tokens_stay(self):
        client = self.connect()
        for first in range(1, 102_000, 1000):
            client.submit(*({"id": each, "put": {"messages": [b""], "token": b"%09d" % each}}
                            for each in range(first, first + 1000)))
            for _ in range(1000):
                client.expect("event")
        self.assertEqual(self.put(b"", token=b"%09d" % 52_001), [52_001])
        self.assertEqual(self.put(b"", token=b"%09d" % 1), [102_001])

    def test_a_refused_put_does_not_use_up_its_token(self):
        self.ask(pb.STATUS_ERROR, put={"messages": [b"a"], "token": b"t", "after": ["none"]})
        self.assertEqual(self.record(self.put(b"a", token=b"t")[0]).data, b"a")


class JobsFileTest(FlowTest):
    def test_concurrency_is_exported_applied_and_lifted(self):
        self.phasectl("queue", "q", "--concurrency", 3)
        exported = self.phasectl("export").stdout
        self.assertIn("concurrency: 3", exported)
        for text, expected in (("jobs: {}\nqueues: {q: {limit: 1}}", 0), (exported, 3)):
            Path("jobs.yaml").write_text(text)
            self.phasectl("apply", "jobs.yaml")
            self.assertEqual(self.ask(queue={"name": "q"}).queues[0].concurrency, expected)


class AfterTest(FlowTest):
    def test_a_fan_in_of_thousands_waits_for_the_last_across_a_restart(self):
        parts = self.put(*[b"part"] * 3000)
        [total] = self.put(b"sum", queue="sums", after=map(str, parts))
        self.assertEqual(self.show(total)["reason"], "after job 1 and 2999 more")
        worker = Worker(self, window=3000)
        worker.settle(worker.take(3000)[1:])
        self.restart()
        record = self.show(total)
        self.assertEqual((record["state"], record["reason"]), ("waiting", "after job 1"))
        worker.connect()
        worker.settle(worker.take())
        self.assertEqual(Worker(self, queue="sums").take()[0].job, total)

    def test_a_failure_skips_a_chain_and_a_retry_waits_again(self):
        first = self.put_one("--retry", 0, "--name", "first", "q", "a")
        second = self.put(*[b"b"] * 200, after=["first"])
        third = self.put_one("--after", second[150], "q", "c")
        anyway = self.put_one("--after-any", first, "other", "d")
        worker = Worker(self)
        worker.settle(worker.take(), verdict=pb.VERDICT_FAIL)
        self.restart()
        self.assertEqual(self.states(*second, third, anyway), ["skipped"] * 201 + ["queued"])
        self.assertEqual(self.show(third)["reason"], f"job {second[150]} did not end ok")

        self.phasectl("retry", first)
        self.assertEqual(self.states(*second, third), ["waiting"] * 201)
        worker = Worker(self)
        worker.settle(worker.take())
        self.assertEqual(worker.take()[0].job, second[0])
        self.assertEqual(self.states(third), ["waiting"])

    def test_a_parent_that_has_ended_counts_at_once(self):
        good, bad = self.finish("--", "true"), self.finish("--", "false", status=1)
        ids = [self.put_one("--after", parent, "q", "x") for parent in (good, bad)]
        self.assertEqual(self.states(*ids), ["queued", "skipped"])

    def test_both_a_delay_and_a_parent_must_have_passed(self):
        [parent] = self.put(b"p", queue="parents")
        [late] = self.put(b"late", after_any=[str(parent)], delay_ns=HOUR)
        [soon] = self.put(b"soon", after_any=[str(parent)], delay_ns=MS)
        until(lambda: not self.record(soon).next_at)
        self.assertEqual(self.states(soon), ["waiting"])
        self.phasectl("cancel", parent)
        self.assertEqual(self.states(late, soon), ["waiting", "queued"])

    def test_an_unknown_parent_puts_nothing(self):
        self.assertIn('no job named "none"', self.refused("put", "--after", "none", "q", "x"))
        self.assertEqual(self.records(), {})


class SchedulesTest(FlowTest):
    def test_beats_do_not_pile_up_and_go_on_after_a_restart(self):
        schedule = self.put_one("--every", "10ms", "--priority", 5, "q", "tick")
        until(lambda: self.record(schedule).skipped >= 3)
        self.restart(signal.SIGTERM)
        skipped = self.record(schedule).skipped
        until(lambda: self.record(schedule).skipped > skipped)
        self.assertEqual([(each["kind"], each["priority"]) for each in self.records().values()][1:],
                         [("message", 5)])
        worker = Worker(self)
        for expected in (2, 3, 4):
            taken = worker.take()
            self.assertEqual((taken[0].job, taken[0].data), (expected, b"tick"))
            worker.settle(taken)
        self.assertEqual(self.keepers(), [])

    def test_overlap_lets_them_pile_up_or_keeps_the_newest(self):
        schedule = self.put_one("--every", "10ms", "--overlap", "allow", "q", "x")
        until(lambda: self.states().count("queued") >= 3)
        self.phasectl("cancel", schedule)
        before = len(self.records())
        schedule = self.put_one("--every", "10ms", "--overlap", "restart", "r", "x")
        until(lambda: self.record(schedule).runs >= 3)
        self.phasectl("cancel", schedule)
        states = self.states()[before + 1:]
        self.assertEqual(states, ["cancelled"] * (len(states) - 1) + ["queued"])

    def test_the_same_call_changes_nothing_from_anywhere_and_replace_changes_in_place(self):
        call = ("--cron", "0 3 1 1 *", "--tz", "Europe/Berlin", "--now", "--name", "yearly", "q")
        schedule = self.put_one(*call, "a")
        worker = Worker(self)
        worker.settle(worker.take())
        self.assertEqual(self.put_one(*call, "a", cwd="/"), schedule)
        self.assertEqual(self.put_one("--replace", *call, "a", cwd="/"), schedule)
        self.assertEqual(self.record(schedule).runs, 1)
        self.assertIn("--replace", self.refused("put", *call, "b"))
        self.assertEqual(self.put_one("--replace", *call, "b"), schedule)
        self.assertEqual(worker.take()[0].data, b"b")

    def test_start_puts_one_now_and_an_export_leaves_it_out(self):
        self.put_one("--every", "1h", "--name", "hourly", "q", "x")
        self.phasectl("start", "hourly")
        self.assertEqual(Worker(self).take()[0].data, b"x")
        self.assertNotIn("hourly", self.phasectl("export").stdout)

    def test_what_does_not_go_with_a_schedule_is_refused(self):
        for options, cause in ((("--every", "1h", "--in", "1s"), "only one trigger"),
                               (("--every", "1h", "--wait"), "no --at, --each or --wait"),
                               (("--every", "1h", "--after", "1"), "cannot come after"),
                               (("--cron", "61 * * * *"), "--cron"),
                               (("--now",), "need --every or --cron")):
            with self.subTest(options):
                self.assertIn(cause, self.refused("put", *options, "q", "x"))
        self.assertEqual(self.records(), {})
