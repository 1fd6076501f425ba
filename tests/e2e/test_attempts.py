"""Progress, a worker's say in retries, each attempt's error, and a queue's concurrency."""

import json
import signal
import subprocess
import time
from datetime import datetime

from harness import BUILD, stop, until
from stored import lines
from tmux import Terminal
from workers import WorkersTest


def tell(*told):
    return "".join(f'echo "{line}" >$PHASE_REPORT; ' for line in told)


class Progress(WorkersTest):
    def test_it_shows_while_the_attempt_runs(self):
        gate = self.gate()
        message = self.put("x" * 300, "--backoff", "1ms")
        steps = {"0.29": 0.29, "50%": 0.5, "3/4": 0.75}
        script = "".join(f"{tell(f'progress {step}')}{gate.script}; " for step in steps)
        self.worker("-c", f"[ $PHASE_ATTEMPT = 2 ] || {{ {script} exit 1; }}; {gate.script}")
        top = Terminal(self.state.parent / "tmux", f"{BUILD}/phasectl top", 80, 24)
        self.addCleanup(top.close)
        for fraction in steps.values():
            percent = f"{round(fraction * 100)}%"
            until(lambda: self.show(message).get("progress") == fraction)
            self.assertIn(percent, self.phasectl("list").stdout)
            self.assertRegex(self.phasectl("show", message).stdout, f"progress +{fraction}\n")
            top.wait(lambda screen: f"{percent}  (message) x" in screen)
            gate.open()
        gate.reached(4)
        self.assertIsNone(self.show(message).get("progress"))

    def test_a_bad_line_is_named_and_changes_nothing(self):
        message = self.put("x", "--retry", "1", "--backoff", "1ms")
        bad = ["progress 2", "progress nan", "progress 0/0", "progress", "progress 1x",
               "retry-after soon", "no-retry please", "hello"]
        errors = self.drain("-c", tell(*bad, "") + "exit 3").stderr
        for line in bad:
            self.assertEqual(errors.count(f'message {message}: ignoring "{line}"'), 2)
        self.assertEqual(len(errors.splitlines()), 2 * len(bad))
        self.assertEqual(self.ending(message), ("failed", 3, 2))


class Retries(WorkersTest):
    def test_no_retry_concerns_only_its_own_message(self):
        final, other = self.put_each(["final", "other"], "--backoff", "1ms")
        self.drain("-j", "2", "-c", r"grep -q final && printf ' No-Retry\r' >$PHASE_REPORT; exit 2")
        self.assertEqual(self.ending(final), ("failed", 2, 1))
        self.assertEqual(self.ending(other), ("failed", 2, 4))

    def test_retry_after_replaces_the_backoff(self):
        sooner = self.put("x", "--backoff", "1h", "--retry", "2")
        self.drain("-c", tell("retry-after 0") + "false")
        self.assertEqual(self.ending(sooner), ("failed", 1, 3))

        later = self.put("x", "--backoff", "1ms")
        self.worker("-c", tell("retry-after 2h", "reason too many requests") + "false")
        until(lambda: self.show(later)["errors"])
        self.restart()
        record = self.show(later)
        self.assertEqual(record["state"], "waiting")
        self.assertEqual(record["errors"][0]["reason"], "too many requests")
        self.assertAlmostEqual(datetime.fromisoformat(record["next_at"]).timestamp(),
                               time.time() + 7200, delta=120)


class Errors(WorkersTest):
    def errors(self, message):
        return [(each["attempt"], each.get("exit_code"), each["reason"])
                for each in self.show(message)["errors"]]

    def test_the_last_ten_outlast_a_retry_a_success_and_a_crash(self):
        message = self.put("x", "--retry", "11", "--backoff", "0")
        self.drain("-c", tell("reason try $PHASE_ATTEMPT") + "echo bad; exit $PHASE_ATTEMPT")
        expected = [(n, n, f"try {n}") for n in range(3, 13)]
        self.assertEqual(self.errors(message), expected)
        self.phasectl("retry", message)
        self.drain("echo", "good")
        self.restart()
        self.assertEqual(self.errors(message), expected)
        self.assertEqual((self.log(message), self.show(message)["reason"]), ("good\n", ""))
        self.assertRegex(self.phasectl("show", message).stdout,
                         r"\nerrors +attempt=12 .* exit_code=12 reason=try 12\n")

    def test_a_lost_worker_and_a_timeout_leave_errors(self):
        gate = self.gate()
        lost = self.put("x", "--retry", "0")
        worker = self.worker("-c", gate.script)
        gate.reached()
        stop(worker, signal.SIGKILL)
        self.wait(lost, status=1)
        self.assertEqual(self.errors(lost), [(1, None, "its worker's connection ended")])

        slow = self.put("x", "--retry", "0", "--timeout", "100ms")
        self.drain("sleep", "999")
        self.assertEqual(self.errors(slow), [(1, None, "it timed out")])

    def test_failures_are_counted_for_each_queue(self):
        self.put_each(["good", "bad", "bad"], "--backoff", "0")
        self.drain("grep", "good")
        headings, row = map(str.split, self.phasectl("queue", "q").stdout.splitlines())
        self.assertEqual(row[headings.index("FAILED")], "2")
        metrics = self.phasectl("status", "--prometheus").stdout
        self.assertIn('phased_queue_failed_total{queue="q"} 2\n', metrics)
        self.assertIn('phased_queue_failed_total{queue="default"} 0\n', metrics)


class Concurrency(WorkersTest):
    def counts(self):
        queue = json.loads(self.phasectl("queue", "q", "--json").stdout)
        return queue["running"], queue["queued"]

    def test_it_holds_across_workers_and_a_crash(self):
        gate = self.gate()
        self.phasectl("queue", "q", "--concurrency", 2)
        for _ in range(2):
            self.worker("-j", "4", "-c", gate.script, stderr=subprocess.DEVNULL)
        messages = self.put_each(range(8))
        gate.reached(2)
        self.assertEqual(self.counts(), (2, 6))
        self.assertIn("concurrency", self.show(messages[-1])["reason"])
        self.restart()
        gate.open()
        running = gate.reached(3)[-1]
        self.assertEqual(self.counts(), (2, 5))
        self.phasectl("cancel", running)
        gate.reached(4)
        self.assertEqual(self.counts(), (2, 4))
        self.phasectl("queue", "q", "--concurrency", 3)
        gate.reached(5)
        self.assertEqual(self.counts(), (3, 3))
        self.phasectl("queue", "q", "--concurrency", 0)
        gate.reached(8)

    def test_one_at_a_time_never_overlaps(self):
        self.phasectl("queue", "q", "--concurrency", 1)
        self.put_each(range(40))
        script = "echo in >>order; echo out >>order"
        for worker in [self.worker("-j", "3", "--drain", "-c", script) for _ in range(3)]:
            self.assertEqual(worker.wait(), 0)
        self.assertEqual(lines("order"), ["in", "out"] * 40)

    def test_a_bad_number_is_refused(self):
        for number in "-1", "1000001", "many":
            self.assertIn("--concurrency", self.refused("queue", "q", "--concurrency", number))
