import json
import signal
import time

from harness import DaemonTest, cancel, job, names, outline

MS = 1_000_000


class Timers(DaemonTest):
    def test_never_early(self):
        client = self.connect()
        for delay in (50_000, 999_999, MS, 3 * MS + 1, 70 * MS):
            start = time.monotonic_ns()
            client.submit({"timer": {"after_ns": delay}})
            client.expect("event")
            self.assertGreaterEqual(time.monotonic_ns() - start, delay)

    def test_by_deadline_and_then_by_start(self):
        delays = [(number * 7919) % 40 * 750 for number in range(200)]
        events = self.submit(*(job(str(number), "timer", after=f"{delay}us")
                               for number, delay in enumerate(delays)))
        self.assertEqual(list(map(int, names(events))), sorted(range(200), key=delays.__getitem__))

    def test_count_ends_an_interval(self):
        events = self.submit(job("beat", "timer", every="2ms", count=4))
        self.assertEqual([event["last"] for event in events], [False, False, False, True])

    def test_no_beat_is_early(self):
        client = self.connect()
        start = time.monotonic_ns()
        client.submit({"timer": {"every_ns": 2 * MS, "count": 50}})
        beat = 0
        for _ in range(50):
            beat += 1 + client.expect("event").missed
            self.assertGreaterEqual(time.monotonic_ns() - start, beat * 2 * MS)

    def test_an_interval_does_not_drift(self):
        # The marker is due just after beat 100, so exactly the beats up to that one can precede
        # it. An interval that counted from each late firing would have fewer in by then.
        events = self.submit(job("beat", "timer", every="1ms"),
                             job("marker", "timer", after="100001us", then=[cancel("beat")]))
        beats = [event for event in events if event["name"] == "beat" and event["status"] == "ok"]
        self.assertGreaterEqual(sum(1 + beat.get("missed", 0) for beat in beats), 100)
        self.assertLessEqual(len(beats), 100)

    def test_missed_beats_are_counted_and_not_replayed(self):
        plan = self.start_plan(job("beat", "timer", every="5ms"))
        self.daemon.send_signal(signal.SIGSTOP)
        time.sleep(0.2)  # the outage
        self.daemon.send_signal(signal.SIGCONT)
        for line in plan.stdout:
            if json.loads(line).get("missed", 0) >= 20:
                return
        self.fail(plan.stderr.read())

    def test_a_timer_of_years_waits(self):
        events = self.submit(job("far", "timer", after="3650 days"),
                             job("near", "timer", after="5ms", then=[cancel("far")]))
        self.assertEqual(outline(events), "near@timers far:cancelled@close")

    def test_a_timeout_ends_an_interval(self):
        events = self.submit(job("beat", "timer", every="1ms", timeout="20ms", catch=[]))
        self.assertEqual(outline(events[-1:]), "beat:timeout@close")

    def test_a_zero_interval_does_not_starve_a_read(self):
        (self.work / "file").write_text("x")
        events = self.submit(job("spin", "timer", every="0ms"),
                             job("read", "read", path="file", then=[cancel("spin")]))
        self.assertEqual(outline(events[-2:]), "read@poll spin:cancelled@close")
