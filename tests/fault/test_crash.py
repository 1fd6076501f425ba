"""kill -9 at random moments, while hundreds of commands are added and run.

CRASH_ROUNDS makes it longer, and CRASH_SEED picks other moments and commands.
"""

import random
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from crashing import LIVE, ROUNDS, SEED, CrashTest
from harness import BUILD, PATIENCE, until
from stored import lines

ADDS_IN_A_ROUND = 6

# An input is "TOKEN,SECONDS,STATUS". Some commands last, so that a kill meets them half way.
SCRIPT = """IFS=,; set -- $1; echo $1 >>started
echo out $1; [ $2 = 0 ] || sleep $2; echo err $1 >&2; exit $3"""


class Crash(CrashTest):
    def setUp(self):
        super().setUp()
        self.random = random.Random(SEED)
        self.acknowledged = {}  # the input, by job id
        self.daemon = self.start_daemon()
        self.phasectl("queue", "default", "--limit", 4)

    def draw_inputs(self, prefix):
        pick = self.random.choice
        return [f"{prefix}.{i},{pick([0, 0, 0, 0.02])},{pick([0, 0, 3])}"
                for i in range(pick([1, 1, 5, 20]))]

    def add_all(self, batches, first_is_in, halt):
        for inputs in batches:
            result = subprocess.run([BUILD / "phasectl", "add", "--each", "-", "-c", SCRIPT],
                                    input="\n".join(inputs), capture_output=True, text=True,
                                    check=False, cwd=self.work, timeout=PATIENCE)
            first_is_in.set()
            self.assertIn(result.returncode, (0, 125, -signal.SIGKILL), result.stderr)
            for word, given in zip(result.stdout.split("\n")[:-1], inputs):
                self.assertNotIn(int(word), self.acknowledged, "an id was reused")
                self.acknowledged[int(word)] = given
            if halt.is_set():
                return

    def survive(self, victims, power_cuts=False):
        """Gives every job's record, once all have ended."""
        with ThreadPoolExecutor(1) as pool:
            for turn in range(ROUNDS):
                signal.alarm(PATIENCE)
                batches = [self.draw_inputs(f"{turn}.{i}") for i in range(ADDS_IN_A_ROUND)]
                first_is_in, halt = Event(), Event()
                adding = pool.submit(self.add_all, batches, first_is_in, halt)
                first_is_in.wait()
                time.sleep(self.random.uniform(0, 0.08))
                halt.set()
                self.crash(victims, power_cuts and turn % 2)
                adding.result()
                self.stop_demanded_daemon()  # an add that came just too late has started one
                self.daemon = self.start_daemon()

        rest = [self.draw_inputs(f"rest.{i}") for i in range(ADDS_IN_A_ROUND)]
        self.add_all(rest, Event(), Event())
        until(lambda: not LIVE & set(self.states()))
        return self.records()

    def check(self, records, may_be_interrupted):
        starts = Counter(lines("started"))
        self.assertEqual([token for token, count in starts.items() if count > 1], [], "ran twice")
        self.assertEqual(self.acknowledged.keys() - records.keys(), set(), "lost")
        self.assertEqual(self.commands(), [])

        for number, given in self.acknowledged.items():
            signal.alarm(PATIENCE)
            token, _, status = given.split(",")
            record = records[number]
            self.assertEqual(record["argv"][-1], given)
            if may_be_interrupted and record["state"] == "interrupted":
                continue
            log = self.phasectl("log", number)
            self.assertEqual(
                (record["state"], record["exit_code"], starts[token], log.stdout, log.stderr),
                ("failed" if int(status) else "ok", int(status), 1, f"out {token}\n",
                 f"err {token}\n"), record)

    def test_daemon(self):
        self.check(self.survive(list), may_be_interrupted=False)

    def test_daemon_and_keeper(self):
        self.check(self.survive(self.keepers), may_be_interrupted=True)

    def test_everything_at_once(self):
        records = self.survive(lambda: self.keepers() + self.commands(), power_cuts=True)
        self.check(records, may_be_interrupted=True)
