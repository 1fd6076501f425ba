"""A scratch state folder, a real daemon in it, and two ways in: phasectl and the raw protocol."""

import json
import os
import select
import signal
import socket
import struct
import subprocess
import tempfile
import time
import unittest
from contextlib import suppress
from pathlib import Path

import phase_pb2 as pb

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["TEST_BUILD"])
PHASES = ["timers", "pending", "prepare", "poll", "check", "close"]
PATIENCE = 120  # seconds; only there to end a hang


def job(name, kind, *, then=None, catch=None, final=None, unref=None, timeout=None, **fields):
    """A step of a plan: job("ring", "timer", after="1s", then=[...])."""
    step = {"name": name, kind: fields, "then": then, "catch": catch, "finally": final,
            "unref": unref, "timeout": timeout}
    return {key: value for key, value in step.items() if value is not None}


def cancel(name):
    return {"cancel": {"name": name}}


def names(events):
    return [event["name"] for event in events if event["status"] == "ok"]


def outline(events):
    """Each event as "name@phase", with ":status" or ":CODE" after the name unless it is ok."""
    def outcome(event):
        status = event["error"]["code"] if event["status"] == "error" else event["status"]
        return "" if status == "ok" else f":{status}"
    return " ".join(f"{event['name']}{outcome(event)}@{event['phase']}" for event in events)


def check_invariants(events):
    """What holds for all the events of one connection that ran to its end."""
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1)), events
    places = [(event["iteration"], PHASES.index(event["phase"])) for event in events]
    assert places == sorted(places), f"the loop went back: {events}"
    ended = set()
    for event in events:
        assert event["id"] not in ended, f"an event after the last: {event}"
        if event["last"]:
            ended.add(event["id"])
    assert ended == {event["id"] for event in events}, f"a job has no last event: {events}"


def stop(process, number=signal.SIGKILL):
    # SIGCONT goes first: later, it could undo the stop by which LeakSanitizer inspects an exit.
    process.send_signal(signal.SIGCONT)
    process.send_signal(number)
    with process:
        try:
            return process.wait(PATIENCE)
        finally:
            process.kill()


def until(condition):
    """Polls for what has no event to wait on, and gives the condition's first true value."""
    while not (value := condition()):
        time.sleep(0.01)
    return value


def processes(matches):
    """The living processes whose folder in /proc matches."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(folder.name) != os.getpid() and matches(folder):
                found.append(int(folder.name))
    return found


def send_signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def frame(**body):
    message = pb.Request(**body).SerializeToString()
    return struct.pack("<I", len(message)) + message


class Client:
    """Speaks the protocol with nothing but phase.proto. Messages are given as dicts."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.stream = self.socket.makefile("rb")

    def close(self):
        self.stream.close()
        self.socket.close()

    def write(self, data):
        try:
            self.socket.sendall(data)
        except ConnectionError:
            pass  # the next receive() tells why

    def send(self, **body):
        self.write(frame(**body))

    def submit(self, *jobs, **submit):
        self.write(b"".join(frame(job=each) for each in jobs) + frame(submit=submit))

    def receive(self):
        """The next reply, or None at the end of the stream."""
        try:
            header = self.stream.read(4)
        except ConnectionResetError:
            return None
        if not header:
            return None
        return pb.Reply.FromString(self.stream.read(struct.unpack("<I", header)[0]))

    def expect(self, body):
        reply = self.receive()
        assert reply and reply.WhichOneof("body") == body, f"expected {body}, got {reply}"
        return getattr(reply, body)

    def events_until(self, body):
        events = []
        while (reply := self.receive()) and reply.HasField("event"):
            events.append(reply.event)
        assert reply and reply.WhichOneof("body") == body, f"expected {body}, got {reply}"
        return events

    def hello(self, answers=False):
        self.send(hello={"version": pb.VERSION_1, "answers": answers})
        return self.expect("welcome")

    def status(self):
        self.send(status={})
        return self.expect("status")


class ScratchTest(unittest.TestCase):
    """Runs in an empty working directory, with a state folder that has no daemon yet."""

    maxDiff = None

    def setUp(self):
        signal.signal(signal.SIGALRM, lambda *_: self.fail(f"hung for {PATIENCE} s"))
        signal.alarm(PATIENCE)
        self.addCleanup(signal.alarm, 0)

        scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.state = scratch / "state"
        self.socket = self.state / "socket"
        self.work = scratch / "work"
        self.work.mkdir()
        os.chdir(self.work)
        os.environ["PHASE_STATE_DIR"] = str(self.state)
        self.addCleanup(os.chdir, ROOT)
        self.addCleanup(self.end_commands)
        self.addCleanup(self.stop_demanded_daemon)

    def keepers(self):
        return processes(lambda folder: (folder / "cmdline").read_bytes().split(b"\0")[1:]
                         == [bytes(self.state), b""])

    def commands(self):
        """All that runs in the test's working directory, which includes its clients."""
        return processes(lambda folder: (folder / "cwd").readlink().is_relative_to(self.work))

    def end_commands(self):
        """The keeper must then exit by itself, which is when a sanitizer reports its leaks."""
        signal.alarm(PATIENCE)
        try:
            until(lambda: send_signal(self.commands(), signal.SIGKILL)
                  or not self.commands() + self.keepers())
        finally:
            send_signal(self.keepers(), signal.SIGKILL)

    def stop_demanded_daemon(self):
        """Waits for its end, because that is when a sanitizer reports leaks."""
        try:
            client = Client(self.socket)
        except OSError:
            return
        process = os.pidfd_open(client.hello().pid)
        client.close()
        signal.pidfd_send_signal(process, signal.SIGTERM)
        select.select([process], [], [])
        os.close(process)

    def spawn(self, *command, **options):
        """A process that does not outlive the test."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(command, text=True, **pipes | options)
        self.addCleanup(stop, process)
        return process

    def start_daemon(self, *wrapper, **options):
        """A daemon in the foreground. It must stop cleanly, unless the test has waited for it."""
        daemon = self.spawn(*wrapper, BUILD / "phased", cwd="/", **options)
        self.assertIn("ready at", daemon.stderr.readline())

        def stop_cleanly():
            if daemon.returncode is None:
                self.assertEqual(stop(daemon, signal.SIGTERM), 0)
        self.addCleanup(stop_cleanly)
        return daemon

    def run_program(self, *command, status=0, **options):
        result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=PATIENCE,
                                check=False, **options)
        self.assertEqual(result.returncode, status, result.stderr or result.stdout)
        return result

    def phasectl(self, *arguments, **options):
        return self.run_program(BUILD / "phasectl", *arguments, **options)

    def run_plan(self, plan, **options):
        output = self.phasectl("submit", "--json", "-", input=json.dumps(plan), **options).stdout
        events = [json.loads(line) for line in output.split("\n")[:-1]]
        check_invariants(events)
        return events

    def submit(self, *jobs, **options):
        return self.run_plan({"jobs": jobs}, **options)

    def start_plan(self, *jobs):
        """A phasectl whose jobs have all started. Its further events are on its stdout."""
        process = self.spawn(BUILD / "phasectl", "submit", "--json", "-")
        json.dump({"jobs": [job("started", "tick"), *jobs]}, process.stdin)
        process.stdin.close()
        self.assertEqual(json.loads(process.stdout.readline())["name"], "started")
        return process

    def connect(self, hello=True, answers=False):
        client = Client(self.socket)
        self.addCleanup(client.close)
        if hello:
            client.hello(answers)
        return client

    def assert_serves(self):
        events = self.submit(job("a", "timer", after="1ms", then=[job("b", "stat", path=".")]))
        self.assertEqual(names(events), ["a", "b"])


class DaemonTest(ScratchTest):
    def setUp(self):
        super().setUp()
        self.daemon = self.start_daemon()
