"""What a newer client sends, and this daemon or keeper does not know, is refused."""

import struct
from pathlib import Path

from harness import Client, pb, stop
from stored import StoredDaemonTest

NEW_FIELD = b"\xf8\x3f\x01"  # field 1023, with the value 1


def newer(message):
    message.MergeFromString(NEW_FIELD)
    return message


def framed(data):
    return struct.pack("<I", len(data)) + data


def field(number, data):
    """For keeper.proto, which has no Python module. `data` is short."""
    assert len(data) < 128
    return bytes([number << 3 | 2, len(data)]) + data


def touch(**fields):
    return pb.Exec(argv=[b"/usr/bin/touch", b"ran"], **fields)


def trigger():
    return framed(pb.Job(timer=newer(pb.Timer(after_ns=0))).SerializeToString())


class Daemon(StoredDaemonTest):
    def introduced(self):
        client = self.connect()
        client.send(caller={"directory": bytes(self.work)})
        return client

    def assert_names(self, text, place):
        self.assertIn(f"{place} is unknown; restart the daemon", text)
        self.assertEqual(self.records(), {})

    def test_a_job_is_refused_and_the_connection_goes_on(self):
        client = self.introduced()
        for job, place in [
                (newer(pb.Job(exec=touch())), "field 1023 of Job"),
                (newer(pb.Job()), "field 1023 of Job"),
                (pb.Job(exec=newer(touch())), "field 1023 of Exec"),
                (pb.Job(tick=newer(pb.Empty())), "field 1023 of Empty"),
                (pb.Job(exec=touch(trigger=trigger())), "field 1023 of Timer"),
                (pb.Job(exec=touch(overlap=99)), "99 of Exec.overlap"),
                (pb.Job(list_jobs={"states": [pb.STATE_OK, 99]}), "99 of Listing.states")]:
            with self.subTest(place):
                client.submit({"exec": touch()}, job)
                refusal = client.expect("refusal")
                self.assertEqual(refusal.step, 2)
                self.assert_names(refusal.cause, place)

    def test_a_job_with_an_id_fails_alone(self):
        client = self.introduced()
        client.submit({"id": 1, "put": newer(pb.Put(messages=[b"x"]))})
        self.assert_names(client.expect("event").error.message, "field 1023 of Put")

    def test_a_plan_with_such_a_step_is_not_stored(self):
        client = self.introduced()
        for step, place in [(pb.Job(exec=newer(touch())), "Exec"),
                            (pb.Job(exec=touch(trigger=trigger())), "Timer")]:
            steps = framed(pb.Job(tick={}).SerializeToString()) + framed(step.SerializeToString())
            client.submit({"detach": {"steps": steps}})
            event = client.expect("event")
            self.assertEqual(event.step, 2)
            self.assert_names(event.error.message, f"field 1023 of {place}")

    def test_any_other_request_ends_the_connection(self):
        for request, place in [
                (newer(pb.Request()), "Request"),
                (newer(pb.Request(job={"tick": {}})), "Request"),
                (pb.Request(caller=newer(pb.Caller())), "Caller"),
                (pb.Request(caller={"process": newer(pb.ProcessSettings())}), "ProcessSettings"),
                (pb.Request(submit={"drain": 99}), "Submit.drain"),
                (pb.Request(shutdown=newer(pb.Empty())), "Empty")]:
            with self.subTest(place):
                client = self.connect()
                client.write(framed(request.SerializeToString()))
                self.assert_names(client.expect("fatal").message, place)

    def test_so_does_a_hello(self):
        client = self.connect(hello=False)
        client.send(hello=newer(pb.Hello(version=pb.VERSION_1)))
        self.assert_names(client.expect("fatal").message, "Hello")


class Keeper(StoredDaemonTest):
    """The test takes the daemon's place, at a keeper that stays for its running command."""

    ATTEMPT = field(1, b"\x08\x63\x10\x01")  # job 99, number 1
    UNSTARTED = b"\x28\x02"  # Run.ending

    def setUp(self):
        super().setUp()
        gate = self.gate()
        self.add("-c", gate.script)
        gate.reached()
        stop(self.daemon)
        self.keeper = Client(self.state / "keeper")
        self.addCleanup(self.keeper.close)

    def replies(self):
        while header := self.keeper.stream.read(4):
            yield self.keeper.stream.read(struct.unpack("<I", header)[0])

    def assert_unstarted(self, in_caller, in_start):
        caller = pb.Caller(directory=bytes(self.work)).SerializeToString() + in_caller
        start = (self.ATTEMPT + field(3, b"/usr/bin/touch") + field(3, b"ran") + field(4, caller)
                 + in_start)
        self.keeper.write(framed(field(1, start)))
        self.assertIn(self.UNSTARTED, next(run for run in self.replies() if self.ATTEMPT in run))
        self.assertFalse(Path("ran").exists())

    def test_a_start_fails(self):
        self.assert_unstarted(b"", NEW_FIELD)

    def test_so_does_one_with_a_newer_caller(self):
        self.assert_unstarted(NEW_FIELD, b"")

    def test_another_request_ends_the_connection(self):
        self.keeper.write(framed(NEW_FIELD))
        self.assertFalse(any(self.ATTEMPT in reply for reply in self.replies()))
