"""No client can stall another, or leave anything behind."""

import json
import os
import signal
import time
from pathlib import Path

from harness import DaemonTest, ScratchTest, job, stop, until

HOUR = {"timer": {"after_ns": 3600 * 10**9}}


class Clients(DaemonTest):
    def test_a_stopped_client_delays_only_itself(self):
        plan = self.start_plan(job("beat", "timer", every="0ms", count=20_000))
        plan.send_signal(signal.SIGSTOP)
        self.assert_serves()
        plan.send_signal(signal.SIGCONT)
        self.assertEqual(len(plan.stdout.readlines()), 20_000)
        self.assertEqual(plan.wait(), 0)

    def test_a_client_that_never_reads_is_held_back(self):
        self.connect().submit({"name": "n" * 1000, "timer": {"every_ns": 0}})
        self.assert_serves()
        self.wait_until_asleep(self.connect())

    def test_a_client_that_goes_takes_its_jobs_along(self):
        observer, client = self.connect(), self.connect()
        client.submit(*[HOUR] * 100, {"tick": {}})
        client.expect("event")
        self.assertEqual(observer.status().jobs, 100)
        client.close()
        while (status := observer.status()).clients > 1:
            pass
        self.assertEqual(status.jobs, 0)

    def test_many_clients_each_get_their_own_events(self):
        clients = [self.connect() for _ in range(200)]
        for number, client in enumerate(clients):
            client.submit({"name": str(number), "timer": {"after_ns": 10**6}}, tell_idle=True)
        for number, client in enumerate(clients):
            self.assertEqual([event.name for event in client.events_until("idle")], [str(number)])

    def test_the_daemon_does_not_wake_while_idle(self):
        self.assert_serves()
        client = self.connect()
        client.submit(HOUR)
        self.wait_until_asleep(client)
        before = self.context_switches()
        time.sleep(1.2)  # the span that is observed
        self.assertEqual(self.context_switches(), before)

    def context_switches(self):
        lines = [line for task in os.scandir(f"/proc/{self.daemon.pid}/task")
                 for line in Path(task, "status").read_text().splitlines()]
        return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)

    def wait_until_asleep(self, client):
        """Until the loop turns only for the question itself, and has then stood still."""
        wait_until_resting(client)
        before = None
        while before != (before := self.context_switches()):
            time.sleep(0.2)


def wait_until_resting(client):
    while True:
        before = client.status().iterations
        time.sleep(0.1)
        if client.status().iterations - before <= 3:
            return


class Exhaustion(ScratchTest):
    def test_the_jobs_of_one_client_leave_descriptors_for_the_others(self):
        self.start_daemon("prlimit", "--nofile=256:256")
        os.mkfifo("silent")
        for step in (job("greedy", "pid", pid=os.getpid()), job("greedy", "read", path="silent"),
                     job("greedy", "listen", address="127.0.0.1:0")):
            greedy = self.start_plan(*[step] * 300)
            failure = next(event for event in map(json.loads, greedy.stdout) if "error" in event)
            self.assertEqual(failure["error"]["code"], "EMFILE")
            self.phasectl("wait", self.phasectl("add", "true").stdout.strip())
            stop(greedy)
            until(lambda: json.loads(self.phasectl("status", "--json").stdout)["jobs"] == 0)

    def test_clients_past_the_descriptor_limit_are_refused(self):
        self.start_daemon("prlimit", "--nofile=64:64")
        clients = [self.connect(hello=False) for _ in range(100)]
        for client in clients:
            client.send(hello={"version": 1})
        served = [client for client in clients
                  if (reply := client.receive()) and reply.HasField("welcome")]
        self.assertTrue(20 < len(served) < 64, len(served))
        self.assertNotEqual(self.phasectl("list", status=125).stderr, "")
        wait_until_resting(served[0])

        for client in clients[1:]:
            client.close()
        while served[0].status().clients > 1:
            pass
        self.assert_serves()
