"""Fails the nth allocation or system call of the daemon, the keeper or a client.

INJECT=all tries every point in place of a sample, and INJECT_SEED picks another sample. Further
words narrow it, as in INJECT='all keeper memory', and a failure's title repeats that one trial.
"""

import itertools
import os
import random
import sys
import tempfile
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from injected_scenarios import SCENARIOS
from injected_trial import PROGRAMS, WAYS, Point, Trial

WORDS = set(os.environ.get("INJECT", "").split())
SEED = int(os.environ.get("INJECT_SEED", "1"))
SAMPLE = 45
AT_ONCE = 8  # most of a trial is waiting

# Every sample has all of these, at which a plan could seem to succeed with some events missing, and
# a change could take effect although its commit has failed.
ALWAYS = {("plan", "daemon", "memory", "once"), ("stored_plan", "daemon", "sync", "lasting"),
          ("apply_and_crash", "daemon", "sync", "lasting"),
          ("restart_and_crash", "daemon", "sync", "lasting")}
# And this, at which the keeper cannot find the tree that is to go on.
ALSO = Point("resume", "keeper", "files", "lasting", 1)


def attempt(point):
    """Gives the counts of calls, whether one failed, and any complaint."""
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), point)
        try:
            return trial.run(SCENARIOS[point.scenario]), trial.board.failed > 0, None
        except Exception as error:
            complaint = f"INJECT='{' '.join(map(str, point))}': {error!r}\n{trial.abandon()}"
            print(complaint, file=sys.stderr, flush=True)
            return None, True, complaint
        finally:
            for child in trial.children:
                with child:
                    child.kill()


def is_wanted(word, among):
    return word in WORDS or not WORDS & set(among)


class Injected(unittest.TestCase):
    def rows(self, pool):
        """The points of each scenario, program, way and span, counted in a run with no fault."""
        clean = [Point(name, None, None, None, 0)
                 for name in SCENARIOS if is_wanted(name, SCENARIOS)]
        numbers = [int(word) for word in WORDS if word.isdigit()]
        spans = ["once", "lasting"]
        for point, (calls, _, complaint) in zip(clean, pool.map(attempt, clean)):
            self.assertIsNone(complaint)
            for program, way, span in itertools.product(PROGRAMS, WAYS, spans):
                count = calls[PROGRAMS.index(program)][WAYS.index(way)]
                if (count and (way, span) != ("signal", "lasting") and is_wanted(way, WAYS)
                        and is_wanted(program, PROGRAMS) and is_wanted(span, spans)):
                    yield [Point(point.scenario, program, way, span, number)
                           for number in numbers or range(1, count + 1)]

    def test_a_failed_call_is_an_error_and_loses_nothing(self):
        shuffle = random.Random(SEED).shuffle
        with ThreadPoolExecutor(AT_ONCE) as pool:
            rows = list(self.rows(pool))
            for each in rows, *rows:
                shuffle(each)
            # One from each row in turn, or SQLite's allocations would crowd out all else.
            points = [point for turn in itertools.zip_longest(*rows) for point in turn if point]
            chosen = [point for place, point in enumerate(points)
                      if "all" in WORDS or place < SAMPLE or point[:-1] in ALWAYS
                      or point == ALSO]
            tally = Counter()
            for done, (_, reached, complaint) in enumerate(pool.map(attempt, chosen), 1):
                tally.update(reached=reached, wrong=bool(complaint))
                if done % 100 == 0 or done == len(chosen):
                    print(f"{done} of {len(points)} points: {dict(tally)}", file=sys.stderr)
        self.assertEqual(tally["wrong"], 0)
        self.assertGreater(tally["reached"], len(chosen) // 2, "the faults were not injected")
