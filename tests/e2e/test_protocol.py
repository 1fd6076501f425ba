"""The wire, as a client that knows only phase.proto sees it."""

import random
import socket
import struct

from harness import DaemonTest, frame, pb

HOUR = 3600 * 10**9
IMMEDIATE = {"immediate": {}}


class Conversation(DaemonTest):
    def test_frames_may_arrive_byte_by_byte(self):
        client = self.connect()
        for byte in frame(job={"name": "slow", **IMMEDIATE}) + frame(submit={}):
            client.write(bytes([byte]))
        self.assertEqual(client.expect("event").name, "slow")

    def test_a_refused_submission_starts_nothing(self):
        client = self.connect()
        for step in ({}, {"parent": 2, **IMMEDIATE}, {"parent": 9, **IMMEDIATE},
                     {"read": {"path": b"relative"}}, {"read": {"path": b"/a\0b"}},
                     {"timer": {"after_ns": 2**64 - 1}}, {"name": "n" * 2000, **IMMEDIATE}):
            with self.subTest(step):
                client.submit({"timer": {"after_ns": HOUR}}, step)
                self.assertEqual(client.expect("refusal").step, 2)
                self.assertEqual(client.status().jobs, 0)

    def test_an_invalid_job_with_an_id_fails_alone(self):
        client = self.connect()
        client.submit({"id": 1, "timer": {}}, {"id": 2, **IMMEDIATE}, tell_idle=True)
        self.assertEqual({event.ids[0]: event.status for event in client.events_until("idle")},
                         {1: pb.STATUS_ERROR, 2: pb.STATUS_OK})

    def test_bulk_timers_carry_their_payloads_back(self):
        client = self.connect()
        client.submit({"id": 10, "copies": 3, "payloads": b"aabbcc",
                       "timer": {"delays_ns": [3000, 1000, 2000]}}, tell_idle=True)
        events = client.events_until("idle")
        self.assertEqual([number for event in events for number in event.ids], [11, 12, 10])
        self.assertEqual(b"".join(event.payloads for event in events), b"bbccaa")

    def test_bulk_emits_need_data_for_each_copy(self):
        client = self.connect()
        client.submit({"id": 1, "on": {"event": "e", "count": 2}},
                      {"id": 2, "copies": 3, "emit": {"event": "e", "each": [b"lost", b"lost"]}},
                      {"id": 5, "copies": 2, "emit": {"event": "e", "each": [b"a", b"bc"]}},
                      tell_idle=True)
        events = client.events_until("idle")
        self.assertEqual([event.data for event in events if event.kind == "on"], [b"a", b"bc"])
        self.assertEqual([n for event in events if event.status for n in event.ids], [2, 3, 4])

    def test_later_phases_wait_for_the_answer(self):
        client = self.connect(answers=True)
        client.submit({"id": 1, "timer": {"after_ns": 0}}, {"id": 2, **IMMEDIATE})
        self.assertEqual([event.ids for event in client.events_until("turn")], [[2]])
        self.assert_serves()
        client.submit({"cancel": {"ids": [1]}}, answer=True)
        (event,) = client.events_until("turn")
        self.assertEqual((event.ids, event.status), ([1], pb.STATUS_CANCELLED))


class BadFrames(DaemonTest):
    def assert_fatal(self, data, hello=True):
        bystander = self.connect()
        client = self.connect(hello)
        client.write(data)
        error = client.expect("fatal")
        self.assertIsNone(client.receive())
        self.assertEqual(bystander.status().pid, self.daemon.pid)
        return error

    def test_malformed(self):
        self.assertEqual(self.assert_fatal(b"\3\0\0\0\xff\xff\xff").code, "EBADMSG")

    def test_oversized(self):
        self.assertEqual(self.assert_fatal(struct.pack("<I", 2**32 - 1)).code, "EMSGSIZE")

    def test_empty(self):
        self.assert_fatal(frame())

    def test_another_version(self):
        error = self.assert_fatal(frame(hello={"version": 99}), hello=False)
        self.assertIn("version", error.message)

    def test_hello_comes_first_and_once(self):
        self.assert_fatal(frame(status={}), hello=False)
        self.assert_fatal(frame(hello={"version": pb.VERSION_1}))

    def test_an_answer_without_a_turn(self):
        self.assert_fatal(frame(submit={"answer": True}))

    def test_half_sent(self):
        whole = frame(job={"name": "half", **IMMEDIATE})
        for size in (2, len(whole) - 1):
            client = self.connect()
            client.write(whole[:size])
            self.assert_serves()
            client.close()
        self.assert_serves()

    def test_damaged_conversations_cost_only_their_connection(self):
        rng = random.Random(1)
        whole = b"".join([
            frame(job={"name": "a", "timeout_ns": 5, "timer": {"every_ns": 9, "count": 2}}),
            frame(job={"parent": 1, "list": pb.CONTINUATION_FINALLY, "tick": {}}),
            frame(job={"parent": 1, "cancel": {"name": "a"}}),
            frame(submit={"drain": pb.DRAIN_PHASE}),
            frame(job={"id": 9, "copies": 2, "payloads": b"ab", "timer": {"delays_ns": [1, 2]}}),
            frame(job={"cancel": {"ids": [9], "withheld": True}}),
            frame(submit={"tell_idle": True})])
        for _ in range(500):
            damaged = bytearray(whole)
            damaged[rng.randrange(len(whole))] = rng.choice([0, 1, 2, 127, rng.randrange(256)])
            client = self.connect()
            client.write(damaged)
            client.socket.shutdown(socket.SHUT_WR)
            client.receive()
            client.close()
        self.assert_serves()
