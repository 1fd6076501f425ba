import json
import signal
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import phased
import test_recorded
from support import DaemonTest


def seconds(text):
    return int(text.removesuffix("ms")) / 1000


def run_plan(plan):
    events = []
    started = defaultdict(list)

    def begin(step, then):
        timer = step.get("timer", {})
        if "every" in timer:
            return loop.every(seconds(timer["every"]), then).count(timer.get("count", 0))
        if timer:
            return loop.after(seconds(timer["after"]), then)
        if "read" in step:
            return loop.read(step["read"]["path"], lambda data: then())
        [kind] = {"immediate", "tick", "microtask"} & step.keys()
        return getattr(loop, kind)(then)

    def start(step):
        def fire(branch):
            status = "ok" if branch == "then" else "error"
            events.append({"name": step["name"], "status": status, "missed": pending.missed})
            start_all(step.get(branch, []))

        pending = begin(step, lambda: fire("then"))
        pending.catch(lambda error: fire("catch"))
        pending.finally_(lambda: start_all(step.get("finally", [])))
        started[step["name"]].append(pending)

    def start_all(steps):
        for step in steps:
            if "cancel" in step:
                for pending in started[step["cancel"]["name"]]:
                    pending.cancel()
            else:
                start(step)

    with phased.Loop(drain_by_phase=plan.get("drain") == "phase") as loop:
        start_all(plan["jobs"])
        loop.run()
    return events


class Order(DaemonTest):
    def test_the_recorded_cases_run_in_the_order_of_node(self):
        files = sorted(Path(test_recorded.__file__).parent.glob("*.jsonl"))
        cases = [json.loads(line) for file in files for line in file.read_text().splitlines()]
        self.assertTrue(cases)
        with ThreadPoolExecutor(16) as pool:
            orders = [pool.submit(test_recorded.order_of, run_plan, case) for case in cases]
        for case, order in zip(cases, orders):
            with self.subTest(case["case"]):
                self.assertEqual(order.result(), case["order"])


class Calls(DaemonTest):
    def setUp(self):
        super().setUp()
        self.loop = self.enterContext(phased.Loop())
        self.seen = []

    def test_an_exception_comes_out_of_run_and_the_other_jobs_stay(self):
        self.loop.immediate(lambda: 1 / 0)
        self.loop.immediate(self.loop.after, 0, self.seen.append, "later")
        self.assertRaises(ZeroDivisionError, self.loop.run)
        self.loop.run()
        self.assertEqual(self.seen, ["later"])

    def test_a_failure_with_no_catch_is_raised(self):
        self.loop.read(self.folder / "absent", self.seen.append)
        self.assertRaisesRegex(phased.Error, "absent", self.loop.run)

    def test_a_timeout_is_caught(self):
        self.loop.on("never", self.seen.append).timeout(0.01).catch(self.seen.append)
        self.loop.run()
        self.assertEqual([type(error) for error in self.seen], [TimeoutError])

    def test_events_carry_json(self):
        self.loop.on("news", self.seen.append).count(1)
        self.loop.emit("news", {"a": [1, None]})
        self.loop.run()
        self.assertEqual(self.seen, [{"a": [1, None]}])

    def test_a_watch_sees_a_write(self):
        path = self.folder / "watched"
        self.loop.watch(path, lambda *change: self.seen.append(change)).count(1)
        self.loop.immediate(self.loop.write, path, b"x")
        self.loop.run()
        self.assertEqual(self.seen, [(str(path), "created")])

    def test_stop_and_unref(self):
        beats = self.loop.every(0.001, self.loop.stop)
        self.loop.run()
        beats.unref().finally_(lambda: self.seen.append("ended"))
        self.loop.run()
        self.assertEqual(self.seen, [])
        self.loop.close()
        self.assertEqual(self.seen, ["ended"])
        self.assertRaisesRegex(ValueError, "closed", self.loop.tick, print)

    def test_a_callback_cannot_run_or_close_its_loop(self):
        for call in (self.loop.run, self.loop.close):
            self.loop.tick(call)
            self.assertRaisesRegex(RuntimeError, "its own loop", self.loop.run)

    def test_another_thread_is_refused_while_a_callback_runs(self):
        with ThreadPoolExecutor(1) as pool:
            self.loop.tick(lambda: pool.submit(self.loop.tick, print).result())
            self.assertRaisesRegex(RuntimeError, "another thread", self.loop.run)

    def test_ctrl_c_interrupts_run(self):
        self.addCleanup(signal.signal, signal.SIGINT,
                        signal.signal(signal.SIGINT, signal.default_int_handler))
        self.loop.on("never", print)
        self.loop.immediate(threading.Timer(
            0.05, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start)
        self.assertRaises(KeyboardInterrupt, self.loop.run)
