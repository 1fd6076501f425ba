"""idle, prepare, frame, pid and signal."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

from harness import BUILD, DaemonTest, ScratchTest, cancel, job, names, outline

FRAME = 1e9 / 60


def next_event(plan):
    return json.loads(plan.stdout.readline())


class Places(DaemonTest):
    def test_idle_and_then_prepare_come_between_timers_and_poll(self):
        events = self.submit(job("timer", "timer", after=0, then=[
            job("now", "immediate"), job("emit", "emit", event="e"),
            job("prepare", "prepare"), job("idle", "idle", then=[job("again", "idle")])]))
        self.assertEqual(outline(events), "timer@timers idle@prepare prepare@prepare emit@poll "
                                          "now@check again@prepare")


class Frames(DaemonTest):
    def test_waiting_frames_run_together_after_the_immediates(self):
        events = self.submit(job("spin", "timer", every=0, then=[job("now", "immediate")]),
                             job("a", "frame"), job("b", "frame", then=[cancel("spin")]))
        iteration = next(event["iteration"] for event in events if event["name"] == "a")
        self.assertEqual(outline(event for event in events if event["iteration"] == iteration),
                         "spin@timers now@check a@check b@check spin:cancelled@close")

    def test_a_job_joins_a_frame_that_is_due(self):
        client = self.connect(answers=True)
        client.submit({"id": 1, "frame": {}}, {"id": 2, "emit": {"event": "e"}})
        held = client.events_until("turn")
        time.sleep(0.05)  # a slow callback
        client.submit({"id": 3, "frame": {}}, answer=True)
        if list(held[0].ids) == [1]:
            self.skipTest("the frame fell within the submission's own iteration")
        self.assertEqual([list(event.ids) for event in client.events_until("turn")], [[1, 3]])

    def test_at_most_sixty_a_second(self):
        start = time.monotonic_ns()
        events = self.submit(job("a", "frame", count=7))
        self.assertGreaterEqual(time.monotonic_ns() - start, 6 * FRAME)
        self.assertEqual([event["last"] for event in events], [False] * 6 + [True])
        self.assertEqual(len({event["iteration"] for event in events}), 7)

    def test_a_frame_set_in_a_frame_joins_the_next(self):
        events = self.submit(job("a", "frame", count=2),
                             job("b", "frame", then=[job("c", "frame")]))
        self.assertEqual(names(events), ["a", "b", "a", "c"])
        self.assertEqual(events[2]["iteration"], events[3]["iteration"])

    def test_the_daemon_sleeps_while_nobody_waits(self):
        self.submit(job("a", "frame", count=2))
        client = self.connect()
        before = client.status().iterations
        time.sleep(0.3)  # 18 frames
        self.assertLess(client.status().iterations - before, 6)


class Pids(DaemonTest):
    def test_fires_when_the_process_ends(self):
        process = self.spawn("cat")
        plan = self.start_plan(job("end", "pid", pid=process.pid), job("alive", "frame"))
        self.assertEqual(next_event(plan)["name"], "alive")
        process.kill()
        self.assertEqual(outline([next_event(plan)]), "end@poll")

    def test_one_that_has_ended_fires_at_once(self):
        process = self.spawn("true")
        process.wait()
        self.assertEqual(outline(self.submit(job("end", "pid", pid=process.pid))), "end@poll")

    def test_a_thread_is_an_error(self):
        done = threading.Event()
        thread = threading.Thread(target=done.wait)
        thread.start()
        self.addCleanup(done.set)
        [event] = self.submit(job("end", "pid", pid=thread.native_id), status=1)
        self.assertIn("it is a thread", event["error"]["message"])

    def test_a_timeout_leaves_no_descriptor(self):
        events = self.submit(job("end", "pid", pid=os.getpid(), timeout="1ms"), status=1)
        self.assertEqual(outline(events), "end:timeout@close")
        listing = self.run_program("ls", "-l", f"/proc/{self.daemon.pid}/fd").stdout
        self.assertIn("eventpoll", listing)
        self.assertNotIn("pidfd", listing)


class ReusedPid(ScratchTest):
    # In a namespace of its own, where the next pid can be chosen. The daemon is stopped meanwhile,
    # so it cannot see the number unused.
    SCRIPT = """
import json, signal, subprocess as sp, sys
daemon = sp.Popen([sys.argv[1] + "/phased"], stderr=sp.PIPE)
daemon.stderr.readline()
first = sp.Popen(["sleep", "999"])
plan = sp.Popen([sys.argv[1] + "/phasectl", "submit", "--json", "-"], stdin=sp.PIPE, stdout=sp.PIPE)
plan.stdin.write(json.dumps({"jobs": [{"pid": {"pid": first.pid}}, {"tick": {}}]}).encode())
plan.stdin.close()
plan.stdout.readline()
daemon.send_signal(signal.SIGSTOP)
first.kill()
first.wait()
with open("/proc/sys/kernel/ns_last_pid", "w") as last:
    last.write(str(first.pid - 1))
second = sp.Popen(["sleep", "999"])
assert second.pid == first.pid
daemon.send_signal(signal.SIGCONT)
print(plan.stdout.readline().decode())
assert second.poll() is None
"""

    def test_fires_for_the_first_process(self):
        unshare = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
        if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode:
            self.skipTest("this user cannot make a pid namespace")
        output = self.run_program(*unshare, sys.executable, "-c", self.SCRIPT, BUILD).stdout
        event = json.loads(output)
        self.assertEqual((event["kind"], event["status"]), ("pid", "ok"))


class Signals(DaemonTest):
    def test_spellings(self):
        usr1 = int(signal.SIGUSR1)
        for number, spellings in {
            usr1: ["USR1", "SIGUSR1", "usr1", "SigUsr1", str(usr1), usr1, float(usr1)],
            signal.SIGRTMIN + 1: ["RTMIN+1", "sigrtmin+1"],
            signal.SIGRTMAX: ["RTMAX", "RTMAX-0"],
            signal.SIGIO: ["IO", "POLL"],
            signal.SIGHUP: ["HUP"],
        }.items():
            plan = self.start_plan(*(job(str(index), "signal", signal=spelling, count=1)
                                     for index, spelling in enumerate(spellings)))
            self.daemon.send_signal(number)
            self.assertEqual(outline(map(json.loads, plan.stdout)),
                             " ".join(f"{index}@poll" for index in range(len(spellings))))

    def test_repeats_until_its_count(self):
        plan = self.start_plan(job("usr2", "signal", signal="USR2", count=3))
        for last in (False, False, True):
            self.daemon.send_signal(signal.SIGUSR2)
            self.assertEqual(next_event(plan)["last"], last)
        self.daemon.send_signal(signal.SIGUSR2)
        self.assert_serves()


class Refusals(DaemonTest):
    def test_each_names_its_cause(self):
        unknown = ["", "SIG", "USR3", "SIG10", "-1", "0", "65", 10.5, "RTMIN+99", "RTMIN-1"]
        for step, cause in [
            *(({"signal": {"signal": name}}, "name or number") for name in unknown),
            ({"signal": {"signal": "term"}}, "stop the daemon"),
            ({"signal": {"signal": 2}}, "stop the daemon"),
            ({"signal": {"signal": "CHLD"}}, "own work"),
            ({"signal": {"signal": "PIPE"}}, "own work"),
            ({"signal": {"signal": "KILL"}}, "no process can catch"),
            ({"signal": {"signal": "SEGV"}}, "left to faults"),
            ({"signal": {"signal": "USR1", "count": 0}}, "at least 1"),
            ({"pid": {"pid": 0}}, "1 or more"),
            ({"pid": {"pid": -1}}, "1 or more"),
            ({"frame": {"count": 0}}, "at least 1"),
            ({"timer": {"every": "1s", "count": 0}}, "at least 1"),
            ({"listen": {"address": "door", "count": 0}}, "at least 1"),
            ({"connect": {"address": "door", "count": 0}}, "at least 1"),
            ({"on": {}}, "needs a name"),
            ({"on": {"event": "e", "count": 0}}, "at least 1"),
            ({"emit": {"event": "e" * 1025}}, "longer than 1024"),
            ({"emit": {"event": "e", "data": "x" * 65537}}, "larger than 64 KiB"),
            ({"observe": {}}, "unknown key"),
        ]:
            with self.subTest(cause=cause):
                plan = json.dumps({"jobs": [step]})
                self.assertIn(cause, self.phasectl("submit", "-", input=plan, status=125).stderr)
