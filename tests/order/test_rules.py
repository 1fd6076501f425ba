"""The ordering rules one by one, with each event's phase, on both paths."""

from harness import cancel, job, outline
from paths import BothPathsTest


def zero(name, **options):
    return job(name, "timer", after="0ms", **options)


def never(name, **options):
    return job(name, "timer", after="3600000ms", **options)


class Rules(BothPathsTest):
    def check(self, expected, *jobs, status=0, **plan):
        """`expected` has a "|" wherever the iteration changes."""
        for path, run in self.paths().items():
            events = run({"jobs": jobs, **plan}, status=status)
            words = []
            for previous, event in zip([None, *events], events):
                if previous and previous["iteration"] != event["iteration"]:
                    words.append("|")
                outcome = "" if event["status"] == "ok" else f":{event['status']}"
                words.append(f"{event['name']}{outcome}@{event['phase']}")
            with self.subTest(path):
                self.assertEqual(" ".join(words), expected)

    def test_1_what_a_callback_adds_to_its_phase_waits(self):
        self.check("a@check b@check | c@check",
                   job("a", "immediate", then=[job("c", "immediate")]), job("b", "immediate"))
        self.check("a@timers b@timers i@check | c@timers",
                   zero("a", then=[zero("c"), job("i", "immediate")]), zero("b"))

    def test_2_ticks_then_microtasks_until_both_are_empty(self):
        self.check("t1@poll t2@poll m1@poll m2@poll m3@poll t3@poll",
                   job("m1", "microtask", then=[job("t3", "tick"), job("m3", "microtask")]),
                   job("t1", "tick", then=[job("m2", "microtask"), job("t2", "tick")]))

    def test_2_drain_modes(self):
        jobs = [job("a", "immediate", then=[job("t", "tick")]), job("b", "immediate")]
        self.check("a@check t@check b@check", *jobs)
        self.check("a@check b@check t@check", *jobs, drain="phase")

    def test_3_a_submission_is_one_callback_in_poll(self):
        self.check("t@poll i@check | z@timers", zero("z"), job("i", "immediate"), job("t", "tick"))

    def test_3_an_immediate_beats_a_zero_timer_after_io(self):
        for kind, fields in (("write", {"data": "x"}), ("read", {}), ("stat", {})):
            self.check("io@poll t@poll i@check | z@timers",
                       job("io", kind, path="file", **fields,
                           then=[zero("z"), job("i", "immediate"), job("t", "tick")]))

    def test_4_a_zero_interval_beats_once_an_iteration(self):
        self.check("b@timers | b@timers | b@timers f@timers",
                   job("b", "timer", every="0ms", count=3, final=[job("f", "tick")]))

    def test_4_the_beats_of_a_zero_interval_are_all_due_at_its_start(self):
        self.check("a@timers b@timers | b@timers c@timers",
                   zero("a", then=[zero("c")]), job("b", "timer", every="0ms", count=2))

    def test_5_cancel_reaches_a_job_queued_in_the_running_phase(self):
        self.check("a@timers c@timers b:cancelled@close f@close",
                   zero("a", then=[cancel("b")]),
                   zero("b", then=[job("no", "tick")], catch=[job("nor", "tick")],
                        final=[job("f", "tick")]),
                   zero("c"))

    def test_5_cancel_reaches_a_tick(self):
        self.check("a@poll b:cancelled@close",
                   job("a", "tick", then=[cancel("b")]), job("b", "tick"))

    def test_5_cancel_ignores_what_has_ended_or_not_started(self):
        self.check("a@check | b@timers",
                   job("a", "immediate", then=[cancel("a"), cancel("b"), zero("b")]))

    def test_6_two_cancels_give_one_last_event(self):
        self.check("n:cancelled@close", never("n"), cancel("n"), cancel("n"))

    def test_6_an_interval_can_cancel_itself(self):
        self.check("b@timers b:cancelled@close", job("b", "timer", every="0ms", then=[cancel("b")]))

    def test_8_unreferenced_jobs_do_not_hold_the_loop(self):
        for path, run in self.paths().items():
            events = run({"jobs": [never("n", unref=True), zero("u", unref=True), zero("z")]})
            with self.subTest(path):
                self.assertEqual(outline(events), "u@timers z@timers n:cancelled@close")

    def test_a_failure_comes_in_pending(self):
        self.check("r:error@pending c@pending f@pending",
                   job("r", "read", path="missing", then=[job("no", "tick")],
                       catch=[job("c", "tick")], final=[job("f", "tick")]))

    def test_an_uncaught_failure_is_the_exit_status(self):
        self.check("r:error@pending", job("r", "read", path="missing"), status=1)
        self.check("r:error@pending", job("r", "read", path="missing", catch=[]))

    def test_a_timeout_comes_in_close(self):
        self.check("n:timeout@close c@close", never("n", timeout="5ms", catch=[job("c", "tick")]))
        self.check("n:timeout@close", never("n", timeout="5ms"), status=1)

    def test_a_timeout_does_not_outlive_its_job(self):
        self.check("z@timers", zero("z", timeout="3600000ms"))
