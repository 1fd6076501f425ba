"""kill -9 of producers, workers and the daemon at random moments, while messages flow.

CRASH_ROUNDS makes it longer, and CRASH_SEED picks other moments and victims.
"""

import os
import random
import signal
import subprocess
import time
from collections import defaultdict
from pathlib import Path

from harness import BUILD, PATIENCE, stop
from stored import lines
from workers import WorkersTest

ROUNDS = 3 * int(os.environ.get("CRASH_ROUNDS", "12"))
SEED = int(os.environ.get("CRASH_SEED", "1"))
WORKERS = PRODUCERS = 3
POLICY = ["--retry", "1000", "--backoff", "0"]

# A message is "TOKEN SECONDS FAILURES". Its result names the one run that completed it.
SCRIPT = """read -r token seconds failures; echo $token $PHASE_ATTEMPT $$ >>runs
[ $seconds = 0 ] || sleep $seconds
echo $token $PHASE_ATTEMPT $$; [ $PHASE_ATTEMPT -gt $failures ]"""


class Crash(WorkersTest):
    def setUp(self):
        super().setUp()
        self.random = random.Random(SEED)
        self.acknowledged = {}  # the message, by id
        self.completed = {}  # the record in which each was first seen `ok`
        self.batches = []
        self.producers = []
        self.workers = []
        self.lease = "30s"

    def start_worker(self):
        return self.worker("-j", "2", "--lease", self.lease, "-c", SCRIPT,
                           stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def start_producer(self):
        pick, name = self.random.choice, f"batch{len(self.batches)}"
        batch = [f"{name}.{i} {pick([0, 0, 0.03])} {pick([0, 0, 0, 1])}"
                 for i in range(pick([1, 1, 3, 10]))]
        Path(name).write_text("\n".join(batch))
        self.batches.append(batch)
        return self.spawn(BUILD / "phasectl", "put", "q", "--each", name, *POLICY,
                          start_new_session=True), batch

    def collect_producers(self):
        for producer, batch in self.producers:
            output, errors = producer.communicate()
            self.assertIn(producer.returncode, (0, 125, -signal.SIGKILL), errors)
            for word, message in zip(output.split("\n")[:-1], batch):
                self.assertNotIn(int(word), self.acknowledged, "an id was reused")
                self.acknowledged[int(word)] = message
        self.producers = []

    def kill_producer(self):
        """Its whole group: were it exiting, LeakSanitizer's helper would report the loss of it."""
        os.killpg(self.random.choice(self.producers)[0].pid, signal.SIGKILL)

    def kill_worker(self):
        victim = self.workers.pop(self.random.randrange(WORKERS))
        self.assertEqual(stop(victim), -signal.SIGKILL, "it had ended by itself")
        self.workers.append(self.start_worker())

    def kill_daemon(self):
        """Whoever finds none starts the next, so that several race to do it."""
        os.kill(self.connect_on_demand(), signal.SIGKILL)
        self.daemon.wait()

    def connect_on_demand(self):
        self.phasectl("queue")
        client = self.connect(hello=False)
        pid = client.hello().pid
        client.close()
        return pid

    def note_completions(self):
        """What a user has once seen completed never changes."""
        records = self.records()
        for number, record in self.completed.items():
            self.assertEqual(records.get(number), record, "completed twice")
        self.completed = {number: each for number, each in records.items() if each["state"] == "ok"}
        return records

    def survive(self, *killers):
        self.workers = [self.start_worker() for _ in range(WORKERS)]
        for _ in range(ROUNDS):
            signal.alarm(PATIENCE)
            self.producers = [self.start_producer() for _ in range(PRODUCERS)]
            for kill in self.random.sample(killers, self.random.randint(1, len(killers))):
                time.sleep(self.random.choice([0, 0.003, 0.04]) * self.random.random())
                kill()
            self.collect_producers()
            self.note_completions()

        self.wait("--queue", "q")
        for worker in self.workers:  # the latest may not have come as far as catching it
            self.assertIn(stop(worker, signal.SIGTERM), (0, -signal.SIGTERM))
        self.assertEqual(self.commands(), [])
        return self.note_completions()

    def check(self, records):
        self.assertEqual(self.acknowledged.keys() - records.keys(), set(), "lost")
        self.assertGreater(len(self.acknowledged), 0)
        runs = defaultdict(list)
        for line in lines("runs"):
            runs[line.split()[0]].append(line)

        stored = {}
        for number, record in records.items():
            signal.alarm(PATIENCE)
            result = self.log(number).strip()
            token, attempt, _ = result.split()
            self.assertEqual((record["state"], record["attempt"]), ("ok", int(attempt)))
            self.assertIn(result, runs[token])
            self.assertEqual(max(int(run.split()[1]) for run in runs[token]), int(attempt),
                             "delivered after its completion")
            self.assertEqual(stored.setdefault(token, number), number, "stored twice")
        for number, message in self.acknowledged.items():
            self.assertEqual(stored[message.split()[0]], number)
        for batch in self.batches:
            self.assertEqual(len({message.split()[0] in stored for message in batch}), 1,
                             "half a batch")

    def test_the_daemon_alone_costs_no_attempt(self):
        records = self.survive(self.kill_daemon)
        self.check(records)
        for number, message in self.acknowledged.items():
            self.assertEqual(records[number]["attempt"], 1 + int(message.split()[2]), message)

    def test_producers_workers_and_the_daemon(self):
        self.lease = "2s"  # which frees the messages of a worker whose death no daemon saw
        self.check(self.survive(self.kill_producer, self.kill_worker, self.kill_daemon))
