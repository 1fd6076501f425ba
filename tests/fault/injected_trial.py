"""One scenario with one injected fault, and what must hold after any."""

import ctypes
import json
import mmap
import os
import select
import signal
import subprocess
import time
from collections import Counter, namedtuple
from contextlib import suppress

from crashing import LIVE
from harness import BUILD, PATIENCE, processes, send_signal
from stored import lines

FAULT_LASTS = 0.3  # seconds for which a request may wait on a lasting fault before that is lifted
SPIN = 3000  # more failed calls than any scenario makes without trying again in a loop

PROGRAMS = ["daemon", "keeper", "client"]
WAYS = "memory sqlite space sync files tasks short-write short-send signal".split()
HARMLESS = {"short-send", "signal"}  # these excuse no error
HANDLERS = {"letters": "tr a-z A-Z", "doomed": "cat; false"}  # by queue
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


def is_standing(record):
    """Whether it goes on until it is cancelled."""
    return record["kind"] == "schedule" or bool(record["restart"])


class Trial:
    """One scenario with one fault, or with none, in a folder of its own."""

    def __init__(self, folder, point):
        self.folder, self.point = folder, point
        self.daemon, self.children = None, []
        self.acknowledged = {}  # by id, the log that a job has if it ends ok
        self.checks = []  # the scenario's own, for when the fault is over and all has settled
        with open(folder / "board", "w+b") as file:
            file.truncate(ctypes.sizeof(Board))
            self.board = Board.from_buffer(mmap.mmap(file.fileno(), 0))
        self.environment = os.environ | {
            "PHASE_STATE_DIR": str(folder / "state"), "FAILING_CALLS": str(folder / "board"),
            "PATH": f"{folder}:{os.environ['PATH']}",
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

    def crash(self):
        """Before the fault is lifted, so that the daemon cannot make up for a failed commit."""
        daemon, self.daemon = self.daemon, None
        daemon.kill()
        daemon.wait()

    def until(self, condition, complaint):
        for _ in patiently(complaint):
            if condition():
                return
            time.sleep(0.01)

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

    def work(self, queue="letters"):
        self.ask("work", queue, "--drain", "--lease", "2s", "-c", HANDLERS[queue])

    def settle(self):
        """With the fault gone, each job and each hook comes to its end. Gives the records."""
        self.ask("queue", "default", "--resume")
        for _ in patiently("some jobs never end"):
            records = self.records()
            if any(each["name"] == "beat" and each["state"] in LIVE for each in records.values()):
                self.ask("cancel", "beat")
            live = {number: each for number, each in records.items()
                    if each["state"] in LIVE and not is_standing(each) and not each["paused"]}
            if not live:
                return records
            for queue in HANDLERS.keys() & {each["queue"] for each in live.values()}:
                self.work(queue)
            self.finish(self.spawn("phasectl", "wait", *live))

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

    def run(self, scenario):
        """Gives the counts of calls."""
        with suppress(Refused):
            scenario(self)
        calls = [list(row) for row in self.board.calls]
        self.lift()

        before = {}
        if self.daemon:
            with suppress(Refused):  # the daemon may yet have to notice that the fault has passed
                before = self.settle()
                for check in self.checks:
                    check(before)
            self.stop()
        self.ask("shutdown")  # a client starts a daemon in place of one that has exited
        self.start()
        records = self.settle()
        for number in before.keys() & self.acknowledged.keys():
            if not is_standing(before[number]):
                assert before[number]["state"] == records[number]["state"], (before, records)
        self.check(records)
        for check in self.checks:
            check(records)
        if any(each["state"] in LIVE for each in records.values()):
            self.ask("cancel", "--all")
            self.finish(self.spawn("phasectl", "wait", *records))
        self.stop()

        self.until(lambda: not self.board.keepers, "a keeper has crashed or does not exit")
        return calls

    def abandon(self):
        """Ends all that it has started, and tells where the first call failed."""
        mark = f"FAILING_CALLS={self.folder}/board".encode()
        send_signal(processes(lambda folder: mark in (folder / "environ").read_bytes()),
                    signal.SIGKILL)
        return (self.folder / "board").read_bytes()[ctypes.sizeof(Board):].decode()
