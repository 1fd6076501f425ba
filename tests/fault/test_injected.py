"""Fails the nth allocation or system call of the daemon, the keeper or a client.

INJECT=all tries every point in place of a sample, and INJECT_SEED picks another sample. Further
words narrow it, as in INJECT='all keeper memory', and a failure's title repeats that one trial.
"""

import ctypes
import itertools
import json
import mmap
import os
import random
import select
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from harness import BUILD, PATIENCE, job, processes, send_signal
from stored import lines

WORDS = set(os.environ.get("INJECT", "").split())
SEED = int(os.environ.get("INJECT_SEED", "1"))
SAMPLE = 30
AT_ONCE = 8  # most of a trial is waiting
FAULT_LASTS = 0.3  # seconds for which a request may wait on a lasting fault before that is lifted
SPIN = 3000  # more failed calls than any scenario makes without trying again in a loop

PROGRAMS = ["daemon", "keeper", "client"]
WAYS = "memory sqlite space sync files tasks short-write short-send signal".split()
HARMLESS = {"short-send", "signal"}  # these excuse no error
# Every sample has all of these, at which a plan could seem to succeed with some events missing.
ALWAYS = {("plan", "daemon", "memory", "once"), ("stored_plan", "daemon", "sync", "lasting")}
NOTE = "echo $PHASE_JOB.$PHASE_ATTEMPT >>ran; "


class Board(ctypes.Structure):
    """As in failing_calls.c."""
    _fields_ = [*((name, ctypes.c_uint64)
                  for name in ("program", "way", "first", "last", "failed", "keepers")),
                ("calls", ctypes.c_uint64 * len(WAYS) * len(PROGRAMS))]


Point = namedtuple("Point", "scenario program way span number")


class Refused(Exception):
    """A fault was reported as it should be, which ends the scenario."""


def patiently(complaint):
    """The rounds of a loop that must be left in time."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        yield
    raise AssertionError(complaint)


class Trial:
    """One scenario with one fault, or with none, in a folder of its own."""

    def __init__(self, folder, point):
        self.folder, self.point = folder, point
        self.daemon, self.children = None, []
        self.acknowledged = {}  # by id, the log that a job has if it ends ok
        with open(folder / "board", "w+b") as file:
            file.truncate(ctypes.sizeof(Board))
            self.board = Board.from_buffer(mmap.mmap(file.fileno(), 0))
        self.environment = os.environ | {
            "PHASE_STATE_DIR": str(folder / "state"), "FAILING_CALLS": str(folder / "board"),
            "LD_PRELOAD": str(BUILD / "tests/failing_calls.so"),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}

    def arm(self):
        """Calls count from here."""
        ctypes.memset(self.board.calls, 0, ctypes.sizeof(self.board.calls))
        if self.point.number:
            self.board.program = PROGRAMS.index(self.point.program)
            self.board.way = WAYS.index(self.point.way)
            self.board.first = self.point.number
            self.board.last = self.point.number if self.point.span == "once" else 2**63

    def lift(self):
        self.board.last = 0
        assert self.board.failed < SPIN, f"spun through {self.board.failed} failed calls"

    def excuse(self, complaint, what):
        assert self.board.failed and self.point.way not in HARMLESS, f"no cause: {what}"
        assert complaint, f"no message: {what}"

    def spawn(self, program, *arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.children.append(subprocess.Popen([BUILD / program, *map(str, arguments)], text=True,
                                              cwd=self.folder, env=self.environment, **pipes))
        return self.children[-1]

    def finish(self, process, given=None):
        """What waits for a fault to pass must not spin meanwhile, and must go on afterwards."""
        for _ in patiently(f"hung: {process.args}"):
            with suppress(subprocess.TimeoutExpired):
                output, errors = process.communicate(given, FAULT_LASTS)
                return subprocess.CompletedProcess(process.args, process.returncode, output, errors)
            given = None
            if self.board.failed:
                self.lift()

    def start(self):
        """With no memory, the daemon may serve without having said so."""
        self.daemon = self.spawn("phased")
        said = ""
        for _ in patiently("the daemon neither starts nor exits"):
            if select.select([self.daemon.stderr], [], [], FAULT_LASTS)[0]:
                said += (more := os.read(self.daemon.stderr.fileno(), 4096).decode())
                if "ready" in said:
                    return
                if not more:
                    self.stop(said)
                    raise Refused
            elif self.board.failed and (self.folder / "state/socket").exists():
                return

    def stop(self, said=""):
        daemon, self.daemon = self.daemon, None
        daemon.terminate()
        result = self.finish(daemon)
        assert result.returncode in (0, 1), f"crashed: {result}"
        if result.returncode:
            self.excuse(said + result.stderr, result)

    def ask(self, *arguments, given=None, expect=None):
        result = self.finish(self.spawn("phasectl", *arguments), given)
        if result.returncode:
            assert result.returncode in (1, 125, 126, 127), f"crashed: {result}"
            self.excuse(result.stderr or '"error"' in result.stdout, result)
            raise Refused(result)
        assert expect in (None, result.stdout), f"wrong result: {result}"
        return result.stdout

    def store(self, *arguments, log=None, given=None):
        number = int(self.ask(*arguments, given=given))
        assert number not in self.acknowledged, "an id was reused"
        self.acknowledged[number] = log
        return number

    def add(self, word, *policies, then=""):
        return self.store("add", *policies, "-c", f"{NOTE}echo {word}; {then}", log=f"{word}\n")

    def records(self):
        return {record["id"]: record
                for record in map(json.loads, self.ask("list", "--json", "--runs").splitlines())}

    def settle(self):
        """With the fault gone, each job comes to its end. Gives their records."""
        self.ask("queue", "default", "--resume")
        records = self.records()
        if "letters" in {record["queue"] for record in records.values()}:
            work(self)
        if "beat" in {record["name"] for record in records.values()}:
            self.ask("cancel", "beat")
        if records:
            self.finish(self.spawn("phasectl", "wait", *records))
        return self.records()

    def check(self, records):
        ran = Counter(lines(self.folder / "ran"))
        assert max(ran.values(), default=1) == 1, f"ran twice: {ran}"
        assert lines(self.folder / "appended") in ([], ["once"]), "written twice or in part"
        for number, log in self.acknowledged.items():
            assert number in records, f"job {number} is lost"
            record = records[number]
            if log is None:
                continue
            if record["state"] != "ok":
                self.excuse(record["reason"] or record["state"] == "interrupted", record)
                continue
            note = f"{number}.{record['attempt']}"
            assert record["kind"] == "message" or note in ran, f"never ran: {record}"
            with suppress(Refused):  # it may say that output is missing
                self.ask("log", number, expect=log)

    def run(self):
        """Gives the counts of calls."""
        with suppress(Refused):
            SCENARIOS[self.point.scenario](self)
        calls = [list(row) for row in self.board.calls]
        self.lift()

        before = {}
        if self.daemon:
            with suppress(Refused):  # the daemon may yet have to notice that the fault has passed
                before = self.settle()
            self.stop()
        self.ask("shutdown")  # a client starts a daemon in place of one that has exited
        self.start()
        records = self.settle()
        for number in before.keys() & self.acknowledged.keys():
            assert before[number]["state"] == records[number]["state"], (before, records)
        self.check(records)
        self.stop()

        for _ in patiently("a keeper has crashed or does not exit"):
            if not self.board.keepers:
                return calls
            time.sleep(0.01)

    def abandon(self):
        """Ends all that it has started, and tells where the first call failed."""
        mark = f"FAILING_CALLS={self.folder}/board".encode()
        send_signal(processes(lambda folder: mark in (folder / "environ").read_bytes()),
                    signal.SIGKILL)
        return (self.folder / "board").read_bytes()[ctypes.sizeof(Board):].decode()


# ---- Scenarios ----

FILES = [job("save", "write", path="saved", data="text", then=[
    job("add", "write", path="appended", data="once\n", append=True, then=[
        job("beat", "timer", every="1ms", count=2, final=[job("load", "read", path="saved")])])])]


def check_files(trial, output):
    events = [json.loads(line) for line in output.splitlines()]
    assert [event["name"] for event in events] == ["save", "add", "beat", "beat", "load"], events
    assert events[4]["data"] == "text" and lines(trial.folder / "appended") == ["once"], events


def work(trial):
    trial.ask("work", "letters", "--drain", "--lease", "2s", "--", "tr", "a-z", "A-Z")


def first_start(trial):
    trial.arm()
    trial.start()
    trial.stop()


def plan(trial):
    trial.start()
    trial.arm()
    check_files(trial, trial.ask("submit", "--json", "-", given=json.dumps({"jobs": FILES})))


def commands(trial):
    trial.start()
    trial.arm()
    first = trial.add("one", "--retry", 1, "--backoff", "1ms", then="[ $PHASE_ATTEMPT = 2 ]")
    second = trial.add("two", "--after", first)
    trial.ask("wait", second)
    trial.ask("log", second, expect="two\n")


def schedule(trial):
    trial.start()
    trial.arm()
    trial.store("add", "--name", "beat", "--every", "50ms", "--now", "-c", NOTE)
    trial.ask("wait", "beat")
    trial.ask("cancel", "beat")


def stored_plan(trial):
    jobs = [job("outer", "tick", then=FILES), job("command", "exec", argv=["sh", "-c", NOTE])]
    trial.start()
    trial.arm()
    number = trial.store("submit", "--detach", "-", given=json.dumps({"jobs": jobs}))
    trial.ask("wait", number)
    output = trial.ask("log", "--json", number).splitlines()
    others = [line for line in output if json.loads(line)["name"] not in ("outer", "command")]
    assert len(output) - len(others) == 2, output
    check_files(trial, "\n".join(others))


def messages(trial):
    trial.start()
    trial.arm()
    for word in "one", "two":
        trial.store("put", "letters", "--backoff", "1ms", word, log=word.upper())
    work(trial)


def restart(trial):
    trial.start()
    trial.ask("wait", trial.add("ended"))
    trial.ask("queue", "default", "--pause")
    last = trial.add("waiting", "--after", trial.add("queued"))
    trial.store("add", "--name", "beat", "--every", "1h", "-c", NOTE)
    trial.store("put", "letters", "kept", log="KEPT")
    trial.stop()
    trial.arm()
    trial.start()
    trial.ask("queue", "default", "--resume")
    trial.ask("wait", last)
    trial.stop()


SCENARIOS = {each.__name__: each for each in
             (first_start, plan, commands, schedule, stored_plan, messages, restart)}


def attempt(point):
    """Gives the counts of calls, whether one failed, and any complaint."""
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), point)
        try:
            return trial.run(), trial.board.failed > 0, None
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
                      if "all" in WORDS or place < SAMPLE or point[:-1] in ALWAYS]
            tally = Counter()
            for done, (_, reached, complaint) in enumerate(pool.map(attempt, chosen), 1):
                tally.update(reached=reached, wrong=bool(complaint))
                if done % 100 == 0 or done == len(chosen):
                    print(f"{done} of {len(points)} points: {dict(tally)}", file=sys.stderr)
        self.assertEqual(tally["wrong"], 0)
        self.assertGreater(tally["reached"], len(chosen) // 2, "the faults were not injected")
