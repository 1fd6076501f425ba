"""Work that is large enough for the daemon to do it a part at a time."""

from harness import DaemonTest, cancel, frame, job, stop, until

MANY = 10_000
HOUR_NS = 3600 * 10**9


class LargeTest(DaemonTest):
    def test_cancels_find_their_steps_before_and_after_them(self):
        steps = [job(str(i), "timer", after="1h") for i in range(MANY)]
        cancels = [cancel(str(i)) for i in range(MANY)]
        events = self.submit(job("early", "tick", then=cancels[::2]), *steps,
                             job("late", "immediate", then=cancels[1::2]))
        self.assertEqual([event["name"] for event in events if event["status"] == "cancelled"],
                         [step["name"] for step in steps[::2] + steps[1::2]])

    def test_a_step_can_be_cancelled_again_once_it_has_restarted(self):
        step = job("step", "timer", after="1h")
        events = self.submit(job("beat", "timer", every="0ms", count=3,
                                 then=[step, cancel("step"), cancel("step")]))
        self.assertEqual([event["status"] for event in events], ["ok", "cancelled"] * 3)

    def test_ids_are_found_among_the_gaps_of_ended_jobs(self):
        client = self.connect()
        kept = list(range(7, MANY, 7))
        client.submit(*({"id": i, "immediate": {}} if i % 7 else
                        {"id": i, "timer": {"after_ns": HOUR_NS}} for i in range(1, MANY)))
        ended = 0
        while ended < MANY - 1 - len(kept):
            ended += len(client.expect("event").ids)
        client.submit({"cancel": {"ids": range(1, MANY)}}, tell_idle=True)
        self.assertEqual([i for event in client.events_until("idle") if event.kind == "timer"
                          for i in event.ids], kept)

    def test_a_request_behind_many_frames_is_answered(self):
        client = self.connect()
        client.write(frame(job={"timer": {"after_ns": HOUR_NS}}) * MANY + frame(status={}))
        self.assertEqual(client.expect("status").jobs, MANY)

    def test_all_jobs_of_a_dead_client_end(self):
        stop(self.start_plan(*(job("", "on", event=str(i % 100)) for i in range(MANY))))
        observer = self.connect()
        until(lambda: observer.status().jobs == 0)
        self.assertEqual(self.submit(job("e", "emit", event="99"))[0]["reached"], 0)

    def test_the_daemon_stops_cleanly_under_many_jobs(self):
        self.start_plan(*[job("", "timer", after="1h")] * MANY)
        self.phasectl("shutdown")
        self.assertEqual(self.daemon.wait(), 0)
