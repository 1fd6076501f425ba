"""`phasectl status` and `phasectl trace`."""

import json
import os
import re
import shutil
import signal
import time
import unittest
from pathlib import Path

import phase_pb2 as pb
from harness import BUILD, PHASES, DaemonTest, job, stop, until

AWKWARD = 'a"b\\c\nd é'
GATED = ["sh", "-c", "until [ -e gate ]; do sleep 0.01; done"]


class InsightTest(DaemonTest):
    def status(self):
        return json.loads(self.phasectl("status", "--json").stdout)

    def add(self, *arguments):
        return self.phasectl("add", *arguments).stdout.strip()


class StatusTest(InsightTest):
    def stored(self):
        return {state: count for state, count in self.status()["stored"].items() if count}

    def restart(self, **options):
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        self.daemon = self.start_daemon(**options)

    def test_a_queue_counts_the_failed_jobs_that_it_has_now(self):
        def failed():
            queues = map(json.loads, self.phasectl("queue", "--json").stdout.splitlines())
            return {queue["name"]: queue["failed"] for queue in queues if queue.get("failed")}

        jobs = [self.add("--queue", "a", "--", "test", "-e", "mended") for _ in range(3)]
        self.phasectl("wait", *jobs, status=1)
        self.phasectl("put", "m", "--retry", "0", "--each", "-", input="good\nbad\nbad\n")
        self.phasectl("work", "m", "--drain", "--", "grep", "-q", "good")
        self.assertEqual(failed(), {"a": 3, "m": 2})
        self.phasectl("edit", jobs[0], "--queue", "b")
        self.phasectl("remove", jobs[1])
        for _ in range(2):
            self.assertEqual(failed(), {"a": 1, "b": 1, "m": 2})
            self.restart()

        self.phasectl("retry", jobs[0])
        self.phasectl("wait", jobs[0], status=1)
        Path("mended").touch()
        self.phasectl("retry", jobs[2])
        self.phasectl("wait", jobs[2])
        self.phasectl("retry", "--failed", "--queue", "m")
        self.assertEqual(failed(), {"b": 1})

    def test_stored_jobs_are_counted_through_restart_retry_and_removal(self):
        good = self.add("--", "true")
        bad = self.add("--", "test", "-e", "mended")
        self.phasectl("wait", self.add("--after", bad, "--", "true"), status=1)
        self.phasectl("wait", good)
        self.phasectl("cancel", self.add("--in", "1h", "--", "true"))
        self.add("--in", "1h", "--", "true")
        expected = {"ok": 1, "failed": 1, "skipped": 1, "cancelled": 1, "waiting": 1}
        self.assertEqual(self.stored(), expected)
        self.restart()
        self.assertEqual(self.stored(), expected)

        self.phasectl("remove", good)
        self.assertNotIn("ok", self.stored())
        Path("mended").touch()
        self.phasectl("retry", bad)
        self.phasectl("wait", "--queue", "default")
        self.assertEqual(self.stored(), {"ok": 2, "cancelled": 1, "waiting": 1})

    def test_each_message_counts_and_so_does_expiry(self):
        client = self.connect()
        client.submit({"put": {"queue": "mail", "messages": [b"x"] * 300}})
        first = client.expect("event").job
        self.phasectl("cancel", *(str(first + n) for n in range(130)))
        self.phasectl("remove", str(first))
        expected = {"queued": 170, "cancelled": 129}
        self.assertEqual(self.stored(), expected)
        self.restart()
        self.assertEqual(self.stored(), expected)
        depths = {queue["name"]: queue["queued"] for queue in self.status()["queues"]}
        self.assertEqual(depths, {"default": 0, "mail": 170})

        self.phasectl("cancel", *(str(first + n) for n in range(130, 300)))
        self.phasectl("wait", self.add("--", "true"))
        self.assertEqual(self.stored(), {"cancelled": 299, "ok": 1})
        self.restart(env=os.environ | {"PHASE_KEEP_FOR": "1ms"})
        until(lambda: not self.stored())

    def test_only_phases_that_ran_have_time(self):
        self.assertEqual(self.status()["phases"], dict.fromkeys(PHASES, 0))
        self.submit(job("soon", "immediate"))
        status = self.status()
        self.assertEqual([phase for phase in PHASES if status["phases"][phase]], ["poll", "check"])
        self.assertEqual(status["timer_lateness"]["count"], 0)

    def test_a_stalled_daemon_shows_as_lag_and_lateness(self):
        self.start_plan(job("beat", "timer", every="10ms"))
        until(lambda: self.status()["timer_lateness"]["count"] > 1)
        stat = Path(f"/proc/{self.daemon.pid}/stat")
        for _ in range(5):  # a stop in the middle of a beat delays no wake-up
            self.daemon.send_signal(signal.SIGSTOP)
            until(lambda: stat.read_text("ascii").split()[2] == "T")
            time.sleep(0.3)
            self.daemon.send_signal(signal.SIGCONT)
            beats = self.status()["timer_lateness"]["count"]
            until(lambda: self.status()["timer_lateness"]["count"] > beats)
            status = self.status()
            if min(status["loop_lag"]["max"], status["timer_lateness"]["max"]) > 0.25:
                break
        for delays in status["loop_lag"], status["timer_lateness"]:
            figures = [0, *(delays[key] for key in ["p50", "p90", "p99", "max", "sum"])]
            self.assertEqual(figures, sorted(figures))
            self.assertGreater(delays["max"], 0.25)

    def test_a_slow_client_makes_timers_late_but_not_the_loop(self):
        client = self.connect(answers=True)
        client.submit({"immediate": {}}, {"timer": {"after_ns": 500_000_000}})
        client.events_until("turn")
        until(lambda: self.status()["loop_lag"]["count"])
        time.sleep(0.2)
        client.submit(answer=True)
        status = until(lambda: (now := self.status())["timer_lateness"]["count"] and now)
        lateness = status["timer_lateness"]
        self.assertEqual((lateness["count"], lateness["p50"]), (1, lateness["max"]))
        self.assertGreater(lateness["max"], status["loop_lag"]["max"] + 0.2)

    def test_the_forms_escape_a_queues_name(self):
        self.phasectl("queue", AWKWARD, "--pause")
        self.add("--queue", AWKWARD, "--", "true")
        lines = self.phasectl("status", "--prometheus").stdout.splitlines()
        self.assertIn(r'phased_queue_jobs{queue="a\"b\\c\nd é",state="queued"} 1', lines)
        self.assertIn('phased_stored_jobs{state="queued"} 1', lines)
        for line in lines:
            self.assertRegex(line, r"^(# (HELP|TYPE) .+|phased_\w+(\{.+\})? ([\d.]+|NaN))$")
        text = self.phasectl("status").stdout
        self.assertRegex(text, r"stored jobs +waiting 0, queued 1,")
        self.assertIn(r"c\nd é", text)
        refusal = self.phasectl("status", "--json", "--prometheus", status=125)
        self.assertIn("exclude", refusal.stderr)

    @unittest.skipUnless(shutil.which("promtool"), "needs promtool")
    def test_promtool_accepts_the_metrics(self):
        self.phasectl("queue", AWKWARD, "--pause")
        for _ in "without samples", "with":
            metrics = self.phasectl("status", "--prometheus").stdout
            self.run_program("promtool", "check", "metrics", input=metrics)
            self.assert_serves()


def slices(trace, category):
    tracks = {each["tid"]: each["args"]["name"] for each in trace if each["name"] == "thread_name"}
    return [each | {"track": tracks[each["tid"]], "end": round(each["ts"] + each["dur"], 3)}
            for each in trace if each.get("cat") == category]


class TraceTest(InsightTest):
    def start_trace(self, *arguments):
        tracer = self.spawn(BUILD / "phasectl", "trace", *arguments)
        self.assertIn("recording", tracer.stderr.readline())
        return tracer

    def finish(self, tracer, number=signal.SIGINT):
        tracer.send_signal(number)
        trace = json.load(tracer.stdout)
        self.assertEqual(tracer.wait(), 0)
        return trace

    def test_callbacks_lie_within_their_phases(self):
        tracer = self.start_trace()
        self.submit(job(AWKWARD, "immediate"), job("b", "immediate"),
                    job("c", "timer", after="9ms"))
        trace = self.finish(tracer)
        phases, callbacks = slices(trace, "phase"), slices(trace, "callback")
        self.assertEqual(
            {each["name"]: [phase["name"] for phase in phases if phase["tid"] == each["tid"]
                            and phase["ts"] < each["ts"] and each["end"] <= phase["end"]]
             for each in callbacks},
            {AWKWARD: ["check"], "b": ["check"], "c": ["timers"]})
        for earlier, later in zip(callbacks, callbacks[1:]):
            self.assertLessEqual(earlier["end"], later["ts"])

    def test_the_wait_for_an_answer_follows_the_phase(self):
        tracer = self.start_trace()
        client = self.connect(answers=True)
        client.submit({"immediate": {}})
        client.events_until("turn")
        time.sleep(0.05)
        client.submit(answer=True)
        client.status()
        trace = self.finish(tracer, signal.SIGTERM)
        [wait] = slices(trace, "answer")
        self.assertEqual(wait["ts"], slices(trace, "phase")[-1]["end"])
        self.assertGreaterEqual(wait["dur"], 50_000)

    def test_commands_are_on_their_slots_without_their_arguments(self):
        self.phasectl("queue", AWKWARD, "--limit", "2")
        held = self.add("--queue", AWKWARD, "--name", "held", "--", *GATED)
        until(lambda: self.status()["stored"]["running"])
        tracer = self.start_trace()
        failing = self.add("--queue", AWKWARD, "--retry", "1", "--backoff", "1ms", "--",
                           "sh", "-c", "exit 3 # secret")
        self.phasectl("wait", failing, status=3)
        trace = self.finish(tracer)
        failure = {"id": int(failing), "exit_code": 3}
        self.assertEqual(
            [(each["track"], each["name"], each["args"]) for each in slices(trace, "command")],
            [(f"{AWKWARD} slot 2", f"job {failing}", failure | {"result": "waiting"}),
             (f"{AWKWARD} slot 2", f"job {failing}", failure | {"result": "failed"}),
             (f"{AWKWARD} slot 1", "held", {"id": int(held), "result": "running"})])
        self.assertNotIn("secret", json.dumps(trace))

    def test_a_slow_reader_is_told_what_it_missed(self):
        tracer = self.start_trace()
        client = self.connect()
        for _ in range(2000):  # each has a poll and a check, too short to be cut in two
            client.submit({"immediate": {}, "copies": 25, "name": "n" * 1000}, tell_idle=True)
            client.events_until("idle")
        trace = self.finish(tracer)
        missed = sum(each["args"]["spans"] for each in trace if each["name"] == "missed")
        self.assertGreater(missed, 0)
        self.assertEqual(len(slices(trace, "callback") + slices(trace, "phase")) + missed, 54_000)
        self.assertEqual(re.findall(r"\d+", tracer.stderr.read()), [str(missed)])

    def test_followers_do_not_feed_each_other(self):
        observer = self.connect()
        observer.submit({"observe": {}})
        tracers = [self.start_trace(), self.start_trace()]
        self.submit(job("only", "immediate"))
        self.assertEqual(pb.Event.FromString(observer.expect("event").observed).name, "only")
        trace = self.finish(tracers[0])
        self.assertEqual([each["name"] for each in slices(trace, "callback")], ["only"])

    def test_it_is_valid_after_its_duration_and_after_a_lost_daemon(self):
        self.phasectl("trace", "--for", "10ms", "-o", "timed.json")
        self.assertEqual(len(json.loads(Path("timed.json").read_bytes())), 2)
        tracer = self.start_trace()
        stop(self.daemon)
        self.assertEqual(len(json.load(tracer.stdout)), 2)
        self.assertEqual(tracer.wait(), 125)

    def test_bad_options_are_named(self):
        for arguments in ["--for", "0"], ["--for", "soon"], ["-o", "no/such"]:
            self.assertRegex(self.phasectl("trace", *arguments, status=125).stderr, "--for|no/such")
        self.phasectl("trace", "--for", "1ms", "-o", "/dev/full", status=125)
