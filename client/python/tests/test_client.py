import asyncio
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import phased
from support import DaemonTest


class Messages(DaemonTest):
    def work(self, *argv):
        self.phasectl("work", "q", "--drain", "-j", 4, "--", *(argv or ["cat"]))

    def test_json_comes_back_as_it_was_put(self):
        values = [None, "é\0\udc80", 2**70, 1.5, {"a": [True, {}]}, ""]
        jobs = self.client.put_many("q", values)
        self.work()
        self.assertEqual(self.client.results(reversed(jobs)), values[::-1])
        self.assertEqual(jobs[1].result(), values[1])

    def test_a_result_that_is_not_json_is_text(self):
        job = self.client.put("q", 1)
        self.work("printf", "NaN")
        self.assertEqual(job.result(), "NaN")

    def test_what_is_not_json_is_refused_and_nothing_is_stored(self):
        cycle = []
        cycle.append(cycle)
        for value in (float("nan"), [float("inf")], b"x", {1}, print, [{"a": {1: 2}}], cycle):
            with self.subTest(value):
                self.assertRaises((TypeError, ValueError), self.client.put, "q", value)
                self.assertRaisesRegex((TypeError, ValueError), "item 1",
                                       self.client.put_many, "q", [0, value])
        self.assertEqual(self.client.list(), [])

    def test_a_failure_has_its_reason_and_its_output(self):
        job = self.client.put("q", 1, retry=0)
        self.work("sh", "-c", "printf trace; exit 3")
        with self.assertRaises(phased.JobFailed) as caught:
            job.result()
        failure = caught.exception
        self.assertEqual((failure.id, failure.state, failure.traceback, failure.reason),
                         (job.id, "failed", "trace", "exit status 3"))

    def test_a_result_that_was_cut_does_not_pass_for_whole(self):
        job = self.client.put("q", 1)
        self.work("sh", "-c", "exec head -c 2000000 /dev/zero")
        self.assertRaisesRegex(phased.Error, "only the first 1048576 bytes", job.result)
        self.assertEqual(len(self.client.log(job)), 1 << 20)

    def test_fan_in(self):
        parts = self.client.put_many("q", range(3))
        last = self.client.put("last", 1, after=parts)
        self.assertEqual(last.show()["state"], "waiting")
        self.work()
        self.assertEqual(last.show()["state"], "queued")

    def test_a_time_of_day(self):
        at = datetime.now() + timedelta(days=1)
        due = datetime.fromisoformat(self.client.put("q", 1, at=at).show()["next_at"])
        self.assertAlmostEqual(due.timestamp(), at.timestamp(), delta=600)
        self.assertRaisesRegex(TypeError, "datetime", self.client.put, "q", 1, at="noon")

    def test_a_job_can_be_pickled(self):
        self.assertEqual(pickle.loads(pickle.dumps(self.client.put("q", 7))).show()["data"], "7")

    def test_a_wait_that_runs_out_leaves_the_job(self):
        job = self.client.put("q", 1)
        self.assertRaises(TimeoutError, job.result, 0)
        self.assertRaises(TimeoutError, job.result, "10ms")
        self.assertRaisesRegex(ValueError, "not a duration", job.result, "soon")
        self.assertRaises(TimeoutError, self.client.results, [job], 0.01)
        self.assertEqual(job.show()["state"], "queued")
        job.cancel()
        self.assertRaisesRegex(phased.JobFailed, "cancelled", job.result)

    def test_options(self):
        job = self.client.put("q", 1, name="n", delay="5m", timeout=timedelta(minutes=2), retry=0,
                              backoff=0.25, priority=-3, replace=False, after=None)
        record = job.show()
        self.assertEqual([record[key] for key in ("state", "timeout", "retry", "backoff")],
                         ["waiting", 120, 0, 0.25])
        self.assertEqual(self.client.job("n"), job)

    def test_a_bad_option_is_named(self):
        for name, value in {"retyr": 1, "timeout": "soon", "priority": "high"}.items():
            self.assertRaisesRegex(phased.Error, name, self.client.put, "q", 1, **{name: value})
        self.assertRaises(ValueError, self.client.put, "q", 1, delay=-1)
        self.assertEqual(self.client.list(), [])

    def test_threads_share_a_client(self):
        with ThreadPoolExecutor(8) as pool:
            jobs = list(pool.map(lambda n: self.client.put("q", n), range(200)))
        self.assertEqual([job.show()["data"] for job in jobs], [str(n) for n in range(200)])

    def test_a_forked_child_and_its_parent_both_go_on(self):
        self.client.put("q", "before")
        child = multiprocessing.get_context("fork").Process(
            target=self.client.put, args=("q", "child"))
        child.start()
        child.join()
        self.client.put("q", "after")
        self.assertCountEqual([record["argv"][0] for record in self.client.list()],
                              ['"before"', '"child"', '"after"'])

    def test_ctrl_c_interrupts_a_wait(self):
        self.addCleanup(signal.signal, signal.SIGINT,
                        signal.signal(signal.SIGINT, signal.default_int_handler))
        job = self.client.put("q", 1)
        with self.assertRaises(KeyboardInterrupt):
            threading.Timer(0.05, signal.pthread_kill,
                            [threading.get_ident(), signal.SIGINT]).start()
            job.result()
        self.assertEqual(job.show()["state"], "queued")

    def test_asyncio(self):
        async def main():
            jobs = await asyncio.gather(*(self.client.put_async("q", n) for n in range(20)))
            with self.assertRaises(TimeoutError):
                await asyncio.wait_for(jobs[0], 0.01)
            return await asyncio.gather(asyncio.to_thread(self.work), *jobs)

        self.assertEqual(asyncio.run(main()), [None, *range(20)])

    def test_puts_and_a_wait_ride_through_crashes(self):
        first = self.client.put("late", "first")
        stop = threading.Event()

        def produce():
            count = 0
            while not stop.is_set():
                self.client.put("q", count)
                count += 1
            return count

        with ThreadPoolExecutor(2) as pool:
            result, count = pool.submit(first.result, 30), pool.submit(produce)
            for _ in range(3):
                time.sleep(0.05)  # so that the crash finds a put under way
                os.kill(self.client.status()["pid"], signal.SIGKILL)
                while subprocess.run(["phasectl", "queue"], capture_output=True).returncode:
                    pass
            stop.set()
            self.phasectl("work", "late", "--drain", "--", "cat")
        self.assertEqual(result.result(), "first")
        self.assertEqual(sorted(int(record["argv"][0]) for record in self.client.list(queue="q")),
                         list(range(count.result())))


class Management(DaemonTest):
    def test_a_command(self):
        job = self.client.add(["sh", "-c", 'echo "$A"'], env={"A": "b c"})
        self.assertEqual(self.client.wait(job)["exit_code"], 0)
        self.assertEqual(self.client.log(job), b"b c\n")
        self.assertRaises(TypeError, self.client.add, "echo hi")

    def test_standard_input_and_a_variable_that_is_none(self):
        job = self.client.add(["sh", "-c", 'cat; echo "${A-unset}"'], stdin=b"\xff\0",
                              env={"A": None})
        self.assertEqual(b"".join(self.client.follow(job)), b"\xff\0unset\n")
        with self.assertRaisesRegex(phased.Error, "retry"):
            self.client.add(["cat"], stdin=b"x", retry="many")

    def test_a_log_is_followed_while_it_is_written(self):
        os.mkfifo(self.folder / "gate")
        job = self.client.add(["sh", "-c", "echo one; cat gate"], chdir=self.folder)
        pieces = self.client.follow(job)
        self.assertEqual(next(pieces), b"one\n")
        (self.folder / "gate").write_text("two")
        self.assertEqual(b"".join(pieces), b"two")
        self.assertRaisesRegex(phased.Error, "nobody", list, self.client.follow("nobody"))

    def test_a_batch(self):
        def logs(jobs):
            return [b"".join(self.client.follow(job)) for job in jobs]

        jobs = self.client.add_each(["echo", "{/.}"], ["a b.txt", self.folder / "c.d"], jobs=2)
        self.assertEqual(logs(jobs), [b"a b\n", b"c\n"])
        jobs = self.client.add_each(["echo", "{2}", "{1}"], [("a", "b"), ("c", "")], name="n{#}")
        self.assertEqual(logs(jobs), [b"b a\n", b" c\n"])
        self.assertEqual(self.client.job("n2"), jobs[1])

    def test_a_batch_that_waits_keeps_to_its_queue(self):
        jobs = self.client.add_each(["true"], ["a", "b"], delay="1h")
        self.assertEqual([job.show()["queue"] for job in jobs], ["default"] * 2)

    def test_a_bad_batch_stores_nothing(self):
        self.assertEqual(self.client.add_each(["true"], []), [])
        for inputs, error in (("ab", TypeError), ([1], TypeError), (["a\0b"], ValueError),
                              ([()], ValueError), ([("a", "b"), ("c",)], phased.Error)):
            self.assertRaises(error, self.client.add_each, ["true"], inputs)
        self.assertRaisesRegex(phased.Error, "retry", self.client.add_each, ["true"], ["a"],
                               retry="many")
        self.assertEqual(self.client.list(), [])

    def test_a_plan(self):
        path = self.folder / "plan.json"
        path.write_text('{"jobs": [{"name": "b", "immediate": {}}, {"name": "a", "tick": {}}]}')
        for plan in path, json.loads(path.read_text()):
            job = self.client.submit(plan)
            self.assertEqual([event["name"] for event in self.client.plan_events(job)], ["a", "b"])
        self.assertRaisesRegex(phased.Error, r'jobs\[0\]: unknown key "tock"', self.client.submit,
                               {"jobs": [{"tock": {}}]})
        self.client.shutdown()
        self.assertRaises(phased.Error, phased.Client(start=False).submit, path)

    def test_options_beside_jobs_are_not_ignored(self):
        job = self.client.put("q", 1)
        self.assertRaisesRegex(TypeError, "state", self.client.cancel, job, state="running")
        self.assertEqual(job.show()["state"], "queued")

    def test_times(self):
        job = self.client.add(["true"], delay="1h")
        until = datetime.now().astimezone().replace(microsecond=0) + timedelta(days=1)
        self.client.pause(job, until=until)
        self.assertEqual(datetime.fromisoformat(job.show()["paused_until_at"]), until)
        job.cancel()
        self.assertEqual(len(self.client.list(since=until - timedelta(days=2))), 1)
        self.assertEqual(self.client.list(since=until), [])

    def test_a_signal_of_the_signal_module(self):
        job = self.client.add(["sh", "-c", "echo up; exec sleep 600"])
        next(self.client.follow(job))
        self.client.kill(job, signal.SIGUSR1)
        self.assertEqual(self.client.wait(job)["exit_code"], 128 + signal.SIGUSR1)

    def test_a_record_is_the_same_in_a_locale_that_is_not_utf8(self):
        job = self.client.put("q", "é")
        code = f"import phased; print(ascii(phased.Client().show({job.id})['data']))"
        said = subprocess.check_output([sys.executable, "-X", "utf8=0", "-c", code], text=True,
                                       env=os.environ | {"LC_ALL": "C"})
        self.assertEqual(said.strip(), ascii('"é"'))

    def test_a_schedule(self):
        self.client.add(["false"], cron="0 0 1 1 *", name="yearly")
        self.client.edit("yearly", ["true"])
        self.assertEqual(self.client.wait(self.client.start("yearly"))["state"], "ok")
        path = self.folder / "jobs.yaml"
        path.write_text(self.client.export().replace("yearly", "other"))
        self.assertIn("other", [change["name"] for change in self.client.apply(path, True)])

    def test_no_jobs_does_not_mean_all(self):
        job = self.client.put("q", 1)
        self.client.cancel()
        self.client.cancel(queue=None)
        self.assertEqual(job.show()["state"], "queued")
        self.client.cancel(queue="q")
        self.client.wait_queue("q")
        job.retry()
        self.assertEqual(self.client.queue("q", pause=True)["queued"], 1)
        self.assertIn(("q", True), [(q["name"], q["paused"]) for q in self.client.queues()])

    def test_an_unknown_job_is_an_error(self):
        for call in (self.client.show, self.client.result, self.client.log, self.client.cancel):
            self.assertRaisesRegex(phased.Error, "nobody", call, "nobody")

    def test_events(self):
        with ThreadPoolExecutor(1) as pool:
            events = (each for each in self.client.events() if each["kind"] == "emit")
            heard = pool.submit(next, events)
            while not heard.done():
                self.client.emit("news")
        self.assertEqual(heard.result()["status"], "ok")

    def test_the_daemon_is_started_again_unless_that_is_forbidden(self):
        job = self.client.put("q", 1)
        self.phasectl("shutdown")
        self.assertRaises(phased.Error, phased.Client(start=False).list)
        self.assertEqual(job.show()["data"], "1")
