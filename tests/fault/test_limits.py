"""Limits from both sides, and greedy clients, against a daemon with a cap on memory and time."""

import json
import os
import resource
import select
import socket
import struct
import unittest
from pathlib import Path

from harness import BUILD, ScratchTest, frame, job, pb, until
from limits import LIMITS

MIB, GIB = 2**20, 2**30
HOUR = {"timer": {"after_ns": 3600 * 10**9}}
TICK = {"tick": {}}
SANITIZED = b"__asan_init" in (BUILD / "phased").read_bytes()
large = unittest.skipIf(SANITIZED, "too large for the sanitizers")


def padded(size, **request):
    """A frame whose message has exactly that size, thanks to a Caller that the request replaces."""
    def header(tag, length):
        return tag + bytes(length >> shift & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21))

    message = pb.Request(**request).SerializeToString()
    padding = size - len(message) - 10
    caller = header(b"\x12", padding + 5) + header(b"\x0a", padding) + bytes(padding)
    return struct.pack("<I", size) + caller + message


class CappedTest(ScratchTest):
    def start(self, memory=GIB // 2):
        """A sanitizer needs more address space than any cap would leave."""
        cap = [] if SANITIZED else [f"--data={memory}"]
        self.daemon = self.start_daemon("prlimit", "--cpu=60", *cap)
        self.bystander = self.connect()
        self.bystander.submit(HOUR)

    def assert_ended(self, client, code, words):
        while not (reply := client.receive()).HasField("fatal"):
            pass
        self.assertEqual(reply.fatal.code, code)
        self.assertIn(words, reply.fatal.message)
        self.assertIsNone(client.receive())

    def tearDown(self):
        self.assertEqual(self.bystander.status().pid, self.daemon.pid)
        self.assert_serves()


class BothSides(CappedTest):
    def test_a_frame(self):
        self.start()
        client = self.connect()
        client.write(padded(LIMITS["FRAME"], status={}))
        client.expect("status")
        client.write(struct.pack("<I", LIMITS["FRAME"] + 1))
        self.assert_ended(client, "EMSGSIZE", str(LIMITS["FRAME"]))

    def test_the_fields_of_a_job(self):
        self.start()
        client = self.connect()
        for name, describe in {
            "PAYLOAD": lambda size: {"payloads": bytes(size), **TICK},
            "NAME": lambda size: {"name": "n" * size, **TICK},
            "COPIES": lambda count: {"copies": count, "immediate": {}},
            "EVENT_DATA": lambda size: {"emit": {"event": "e", "data": bytes(size)}},
            "DURATION": lambda span: {"timeout_ns": span, **TICK},
            "PATH": lambda size: {"stat": {"path": b"/" * size}},
            "DATA": lambda size: {"read": {"path": b"/dev/null", "length": size}},
        }.items():
            with self.subTest(name):
                client.submit(describe(LIMITS[name]), tell_idle=True)
                self.assertEqual({event.status for event in client.events_until("idle")},
                                 {pb.STATUS_OK})
                client.submit(describe(LIMITS[name] + 1))
                client.expect("refusal")

    def test_the_depth_of_a_plan(self):
        def nested(depth):
            parents = '{"tick": {}, "then": [' * (depth - 1)
            return '{"jobs": [' + parents + '{"tick": {}}' + "]}" * depth

        self.start()
        deepest = LIMITS["PLAN_NESTING"] // 2 - 1
        output = self.phasectl("submit", "--json", "-", input=nested(deepest)).stdout
        self.assertEqual(output.count("\n"), deepest)
        for depth in (deepest + 1, 1_000_000):
            self.assertIn(f"limit of {LIMITS['PLAN_NESTING']} levels",
                          self.phasectl("submit", "-", input=nested(depth), status=125).stderr)

    @large
    def test_the_steps_of_a_plan(self):
        self.start(GIB)
        client = self.connect()
        unused = frame(job={"parent": 1, "list": pb.CONTINUATION_CATCH, **TICK})
        steps = frame(job=TICK) + unused * (LIMITS["PLAN_STEPS"] - 1)
        client.write(steps + frame(submit={"tell_idle": True}))
        self.assertEqual(len(client.events_until("idle")), 1)
        client.write(steps + frame(job=TICK) + frame(submit={}))
        self.assertEqual(client.expect("refusal").step, LIMITS["PLAN_STEPS"] + 1)

    @large
    def test_the_file_of_a_plan(self):
        self.start()
        plan = json.dumps({"jobs": [job("a", "tick")]})
        capped = ("prlimit", f"--data={GIB}", "--cpu=60", BUILD / "phasectl", "submit", "plan.json")
        Path("plan.json").write_text(plan.ljust(LIMITS["PLAN_FILE"]))
        self.run_program(*capped)
        os.truncate("plan.json", LIMITS["PLAN_FILE"] + 1)
        self.assertIn(f"{LIMITS['PLAN_FILE'] // MIB} MiB",
                      self.run_program(*capped, status=125).stderr)

    @large
    def test_the_jobs_of_a_client(self):
        self.start(LIMITS["CLIENT_MEMORY"] * 5 // 4)
        client = self.connect()
        timers = {"copies": 50_000, **HOUR}
        client.submit(*[timers] * 200)
        self.assertEqual(client.status().jobs, 10_000_001)
        client.submit(*[timers] * 2000)
        self.assert_ended(client, "EDQUOT", "the client's jobs")
        until(lambda: self.bystander.status().jobs == 1)

    def test_unread_replies(self):
        self.start()
        client = self.connect()
        for number in range(20):
            client.submit({"queue": {"name": str(number).ljust(1000, "q")}}, tell_idle=True)
            client.events_until("idle")
        fitting = LIMITS["CLIENT_OUTPUT"] // (client.status().ByteSize() + 100)

        client.write(frame(status={}) * fitting + frame(job=HOUR))
        until(lambda: self.bystander.status().jobs == 2)
        for _ in range(fitting):
            client.expect("status")
        client.write(frame(status={}) * fitting * 100)
        until(lambda: self.bystander.status().clients == 1)

    def test_connections(self):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if hard < LIMITS["CLIENTS"] + 100:
            self.start()
            self.skipTest("the hard limit on descriptors is too low")
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        self.start()
        others = [self.enterContext(socket.socket(socket.AF_UNIX))
                  for _ in range(LIMITS["CLIENTS"] - 2)]
        for other in others:
            other.connect(str(self.socket))
        self.assertEqual(self.connect().status().clients, LIMITS["CLIENTS"])
        self.assert_ended(self.connect(hello=False), "EUSERS", str(LIMITS["CLIENTS"]))
        for other in others:
            other.close()
        until(lambda: self.bystander.status().clients == 2)


@large
class Greed(CappedTest):
    """Each asks for more than the cap. A daemon that ran into that would say ENOMEM, or nothing."""

    def test_callers_that_jobs_keep_alive(self):
        self.start(LIMITS["CLIENT_MEMORY"] * 5 // 4)
        client = self.connect()
        pair = frame(caller={"environment": [bytes(8 * MIB)]}) + frame(job=HOUR) + frame(submit={})
        for _ in range(2 * LIMITS["CLIENT_MEMORY"] // len(pair)):
            client.write(pair)
        self.assert_ended(client, "EDQUOT", "the client's jobs")

    def crowd(self, request, size, answers=False):
        """Sends a request that takes `size` on many connections, and gives those that are ended."""
        self.start(LIMITS["CLIENTS_MEMORY"] * 3 // 2)
        fitting = LIMITS["CLIENTS_MEMORY"] // size
        clients = [self.connect(answers=answers) for _ in range(2 * fitting)]
        for client in clients:
            client.write(request)
        until(lambda: self.bystander.status().clients <= 1 + fitting + 2)
        self.assertGreater(self.bystander.status().clients, fitting // 3)
        hangups = select.poll()
        for client in clients:
            hangups.register(client.socket, select.POLLHUP)
        ended = dict(hangups.poll())
        return [client for client in clients if client.socket.fileno() in ended]

    def test_half_sent_frames_on_many_connections(self):
        for client in self.crowd(padded(LIMITS["FRAME"], status={})[:-1], LIMITS["FRAME"]):
            self.assert_ended(client, "EDQUOT", "the clients together")

    def test_results_that_wait_on_many_connections(self):
        with open("file", "wb") as file:
            file.truncate(16 * MIB)
        reads = frame(job={"read": {"path": bytes(self.work / "file")}}) * 4
        request = reads + frame(job=TICK) + frame(submit={})  # the tick's Turn stays unanswered
        for client in self.crowd(request, 64 * MIB, answers=True):
            self.assert_ended(client, "EDQUOT", "the clients together")
