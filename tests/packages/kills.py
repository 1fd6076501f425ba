"""One language puts and the other works, while workers and the daemon are killed at random."""

import json
import os
import random
import select
import signal
import sys
import time
import unittest
from pathlib import Path

from harness import until
from stored import StoredTest, lines

HERE = Path(__file__).resolve().parent
SEED = int(os.environ.get("SEED", 1))
ROUNDS = 12
BURST = 40  # messages in a round: half are put singly, and half in bulk

PYTHON_PRODUCER = [sys.executable, "-B", HERE / "tasks.py"]
PYTHON_WORKER = [sys.executable, "-B", "-m", "phased", "tasks:app", "-j", "2"]
NODE_PRODUCER = ["node", HERE / "tasks.js", "put"]
NODE_WORKER = ["node", HERE / "tasks.js", "work"]


class Kills(StoredTest):
    def start_worker(self, command):
        path = os.pathsep.join([str(HERE), *sys.path])
        return self.spawn(*command, env=os.environ | {"PYTHONPATH": path}, stderr=None)

    def demand_daemon(self):
        self.phasectl("queue", "squares", "--resume")

    def kill_daemon(self):
        daemon = os.pidfd_open(self.connect(hello=False).hello().pid)
        signal.pidfd_send_signal(daemon, signal.SIGKILL)
        select.select([daemon], [], [])
        os.close(daemon)
        self.demand_daemon()

    def produce_under_kills(self, producer_command, worker_command):
        """Gives each message's id and result, as the producer got them."""
        chance = random.Random(SEED)
        victims = ["daemon", "daemon", "worker"] * (ROUNDS // 3)
        chance.shuffle(victims)
        self.demand_daemon()
        workers = [self.start_worker(worker_command) for _ in range(2)]
        producer = self.spawn(*producer_command, stderr=None)

        for turn, victim in enumerate(victims):
            print(json.dumps(list(range(turn * BURST, (turn + 1) * BURST))), file=producer.stdin,
                  flush=True)
            self.assertEqual(producer.stdout.readline(), "putting\n")
            if victim == "daemon":
                time.sleep(chance.uniform(0, 0.01))  # only to vary where the kill falls
                self.kill_daemon()
            else:
                self.await_busy(workers).kill()
                workers.append(self.start_worker(worker_command))

        producer.stdin.close()
        answers = json.load(producer.stdout)
        self.assertEqual(producer.wait(), 0)
        for worker in workers:
            self.assertIsNone(worker.poll(), "a worker did not outlive the daemon")
        return answers

    def await_busy(self, workers):
        """Removes and gives the worker that has most lately begun a message."""
        def busy():
            by_pid = {worker.pid: worker for worker in workers}
            latest = (int(line.split()[1]) for line in reversed(lines("runs")))
            return next((by_pid[pid] for pid in latest if pid in by_pid), None)
        worker = until(busy)
        workers.remove(worker)
        return worker

    def check(self, producer_command, worker_command):
        answers = self.produce_under_kills(producer_command, worker_command)
        self.assertEqual([result["square"] for _, result in answers],
                         [number**2 for number in range(ROUNDS * BURST)])

        states = {job: record["state"] for job, record in self.records().items()}
        self.assertEqual(len(states), len(answers), "a put was lost or stored twice")
        self.assertEqual(states, {job: "ok" for job, _ in answers})

        last_runs = {int(number): run for number, _, run in map(str.split, lines("runs"))}
        self.assertEqual(last_runs, dict(enumerate(result["run"] for _, result in answers)),
                         "a message ran again after the run that completed it")

    def test_python_puts_and_node_works(self):
        self.check(PYTHON_PRODUCER, NODE_WORKER)

    def test_node_puts_and_python_works(self):
        self.check(NODE_PRODUCER, PYTHON_WORKER)


if __name__ == "__main__":
    unittest.main()
