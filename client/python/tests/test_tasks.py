"""Tasks, and `python3 -m phased` as a user runs it."""

import os
import shutil
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

import phased
import sample_tasks as tasks
from support import DaemonTest

WAIT = 20


class WorkerTest(DaemonTest):
    def setUp(self):
        super().setUp()
        self.addCleanup(tasks.app.client.close)
        self.here = Path(self.folder)
        shutil.copy(tasks.__file__, self.here)
        os.mkfifo(self.here / "started")
        os.mkfifo(self.here / "go")

    def work(self, *arguments):
        with open(self.here / "errors", "a") as errors:
            worker = subprocess.Popen([sys.executable, "-m", "phased", "sample_tasks", *arguments],
                                      cwd=self.here, stderr=errors)
        self.addCleanup(worker.wait)
        self.addCleanup(worker.kill)
        return worker

    def started(self):
        return int((self.here / "started").read_text())

    def failure(self, job):
        with self.assertRaises(phased.JobFailed) as caught:
            job.result(WAIT)
        return caught.exception


class Results(WorkerTest):
    def test_plain_and_async_tasks_give_results(self):
        self.work("-q", "plain", "-j", "2")
        self.assertEqual(tasks.add.put(1, b=2).result(WAIT), 3)
        self.assertEqual(tasks.echo.put({"é": [None]}).result(WAIT), {"é": [None]})
        jobs = tasks.add.put_many([(n,) for n in range(100)])
        self.assertEqual(self.client.results(jobs, WAIT), list(range(1, 101)))

    def test_async_tasks_run_at_once_and_each_has_its_own_job(self):
        jobs = tasks.crowd.put_many([()] * 50)
        self.work("-q", "async")
        self.assertEqual(self.client.results(jobs, WAIT), [job.id for job in jobs])

    def test_drain_waits_for_what_one_queue_puts_in_another(self):
        job = tasks.relay.put(4)
        self.assertEqual(self.work("-q", "plain", "-q", "async", "--drain").wait(WAIT), 0)
        self.assertEqual(self.client.result(job.result(WAIT), WAIT), 5)

    def test_a_schedule_is_stored_once_and_does_not_hold_up_a_drain(self):
        worker = self.work("-q", "beat")
        self.started()
        schedule = self.client.job("beat.beat")
        worker.kill()
        self.client.pause(schedule)
        self.client.cancel(*(job["id"] for job in self.client.list() if job["id"] != schedule.id
                             and job["state"] in ("waiting", "queued", "running")))
        self.assertEqual(self.work("-q", "beat", "--drain").wait(WAIT), 0)
        self.assertEqual(self.client.job("beat.beat"), schedule)


class Failures(WorkerTest):
    def test_a_failure_keeps_its_traceback(self):
        self.work("-q", "plain")
        failure = self.failure(tasks.misbehave.put("divide"))
        self.assertEqual(failure.reason, "ZeroDivisionError: division by zero")
        self.assertIn("return 1 / 0", failure.traceback)
        self.assertNotIn("worker.py", failure.traceback)
        self.assertIn("in misbehave", self.failure(tasks.misbehave.put("long")).traceback)

    def test_an_attempt_follows_a_retry_an_exit_and_a_death(self):
        self.work("-q", "plain")
        self.assertEqual(tasks.misbehave.options(backoff="1h").put("retry").result(WAIT), "second")
        for how in "exit", "die":
            self.assertEqual(tasks.misbehave.put(how).result(WAIT), "second")

    def test_what_no_retry_can_mend_fails_alone_and_at_once(self):
        self.work("-q", "plain")
        for message, cause in [
                ('{"task": "misbehave", "args": ["permanent"]}', "no address"),
                ('{"task": "misbehave", "args": ["result"]}', "result is not JSON"),
                ('{"task": "missing"}', "unknown task 'missing'"),
                ('{"task": "add"}', "add(): missing a required argument"),
                ('{"task": "add", "args": 1}', "must be an array"),
                ("[1]", "several tasks"),
                ("{", "not JSON")]:
            self.phasectl("put", "plain", message, "--backoff", "1h", "--name", "bad")
            self.assertIn(cause, self.failure(self.client.job("bad")).reason)
        self.assertEqual(tasks.add.put(1).result(WAIT), 2)


class Stopping(WorkerTest):
    def test_a_plain_task_is_stopped_at_its_timeout_and_cleans_up(self):
        self.work("-q", "plain")
        job, following = tasks.sleep.options(timeout=1).put(), tasks.add.put(1)
        self.assertEqual(self.failure(job).state, "timeout")
        self.assertEqual(following.result(WAIT), 2)
        self.assertTrue((self.here / "cleaned").exists())

    def test_a_task_that_cannot_be_stopped_costs_the_next_nothing(self):
        self.work("-q", "plain")
        job = tasks.stuck.options(timeout=1).put()
        self.assertEqual(tasks.add.options(timeout=3, retry=0).put(1).result(WAIT), 2)
        self.assertEqual(self.failure(job).state, "timeout")

    def test_an_async_task_is_cancelled_at_its_timeout(self):
        self.work("-q", "async")
        job = tasks.nap.options(timeout=1).put()
        self.started()
        self.assertEqual(self.failure(job).state, "timeout")

    def test_a_task_that_holds_the_gil_keeps_its_lease(self):
        self.work("-q", "gil")
        self.assertEqual(self.client.put("gil", 2, retry=0).result(WAIT), 0)

    def test_term_finishes_the_job_in_hand(self):
        worker, job = self.work("-q", "plain"), tasks.gate.put()
        self.started()
        worker.terminate()
        (self.here / "go").write_text("done")
        self.assertEqual(worker.wait(WAIT), 0)
        self.assertEqual(job.result(WAIT), "done")

    def test_a_second_signal_kills(self):
        worker, job = self.work("-q", "plain"), tasks.gate.put()
        self.started()
        worker.send_signal(signal.SIGINT)
        worker.terminate()
        self.assertIn(worker.wait(WAIT), (128 + signal.SIGINT, 128 + signal.SIGTERM))
        self.failure(job)

    def test_workers_end_with_a_killed_command(self):
        worker, job = self.work("-q", "plain"), tasks.gate.put()
        self.started()
        worker.kill()
        self.failure(job)

    def test_a_task_shows_progress_and_outlives_the_daemon(self):
        self.work("-q", "plain")
        job = tasks.gate.put()
        self.started()
        deadline = time.monotonic() + WAIT
        while job.show().get("progress") != 0.5:
            self.assertLess(time.monotonic(), deadline)
        self.client.shutdown()
        (self.here / "go").write_text("done")
        self.assertEqual(self.client.result(job, WAIT), "done")


class Mistakes(unittest.TestCase):
    def test_a_bad_call_is_refused_before_it_is_stored(self):
        self.assertRaisesRegex(TypeError, "missing a required", tasks.add.put)
        self.assertRaisesRegex(TypeError, "not JSON", tasks.add.put, {1})
        self.assertRaises(ValueError, tasks.add.put, float("nan"))
        self.assertRaisesRegex(TypeError, "item 1: .* tuple", tasks.add.put_many, [(1,), "ab"])
        self.assertRaisesRegex(RuntimeError, "worker", phased.current)

    def test_a_bad_task_is_refused_where_it_is_declared(self):
        app = phased.App()
        app.task(lease=5)(tasks.add.function)
        for keywords, cause in [({"name": "add"}, "already has"), ({"lease": 6}, "disagree"),
                                ({"concurrency": 2}, "plain task"), ({"timeout": "soon"}, "soon"),
                                ({"cron": "@daily"}, "missing a required")]:
            with self.assertRaisesRegex((TypeError, ValueError), cause):
                app.task(**keywords)(tasks.echo.function)

    def test_the_command_names_a_mistake(self):
        for arguments, cause in [(["absent"], "no module absent"), (["os:sep"], "no phased.App"),
                                 (["sample_tasks", "-q", "x"], "no queue x"),
                                 (["sample_tasks", "-j0"], "from 1")]:
            ran = subprocess.run([sys.executable, "-Bm", "phased", *arguments], text=True,
                                 capture_output=True, cwd=Path(__file__).parent)
            self.assertEqual(ran.returncode, 2)
            self.assertIn(cause, ran.stderr)
