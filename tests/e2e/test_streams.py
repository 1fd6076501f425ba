"""File jobs that wait, are too large, or are not collected."""

import os
import pty
import random
import time
import tty
from pathlib import Path

from harness import BUILD, DaemonTest, cancel, job, outline, pb

MIB = 1 << 20
MORE_THAN_THE_POOL = 40


def read(path, **fields):
    return {"read": {"path": os.fsencode(os.path.abspath(path)), **fields}}


def sparse(path, size):
    with open(path, "wb") as file:
        file.truncate(size)


class Streams(DaemonTest):
    def setUp(self):
        super().setUp()
        os.mkfifo("fifo")
        self.keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, self.keyboard)
        self.addCleanup(os.close, terminal)
        tty.setraw(terminal)
        self.terminal = os.ttyname(terminal)

    def start(self, *jobs):
        """A client whose file jobs have all left the pool, since they run in order."""
        client = self.connect()
        client.submit(*jobs, {"stat": {"path": b"/"}})
        self.assertEqual(client.expect("event").kind, "stat")
        return client

    def open_descriptors(self):
        return sorted(os.listdir(f"/proc/{self.daemon.pid}/fd"))

    def test_silent_streams_do_not_use_up_the_pool(self):
        for _ in range(MORE_THAN_THE_POOL):
            self.start(read("fifo"), read(self.terminal))
        self.assert_serves()

    def test_a_silent_stream_can_be_cancelled(self):
        for path in ("fifo", self.terminal):
            events = self.submit(job("it", "read", path=path),
                                 job("later", "stat", path=".", then=[cancel("it")]))
            self.assertEqual(outline(events), "later@poll it:cancelled@close")

    def test_a_silent_stream_times_out(self):
        for path in ("fifo", self.terminal):
            events = self.submit(job("it", "read", path=path, timeout="20ms"), status=1)
            self.assertEqual(outline(events), "it:timeout@close")

    def test_a_fifo_is_read_to_its_end(self):
        client, data = self.start(read("fifo")), random.Random(1).randbytes(MIB)
        Path("fifo").write_bytes(data)
        self.assertEqual(client.expect("event").data, data)

    def test_a_terminal_is_read_up_to_a_length(self):
        client = self.start(read(self.terminal, length=3))
        os.write(self.keyboard, b"abcdef")
        self.assertEqual(client.expect("event").data, b"abc")

    def test_a_write_waits_for_room_in_a_fifo(self):
        data = random.Random(2).randbytes(MIB)
        with open("fifo", "rb", opener=lambda path, _: os.open(path, os.O_NONBLOCK)) as reader:
            client = self.start({"write": {"path": bytes(self.work / "fifo"), "data": data}})
            os.set_blocking(reader.fileno(), True)
            self.assertEqual(reader.read(), data)
        self.assertEqual(client.expect("event").written, MIB)

    def test_a_write_fails_when_its_reader_goes(self):
        reader = os.open("fifo", os.O_NONBLOCK)
        client = self.start({"write": {"path": bytes(self.work / "fifo"), "data": bytes(MIB)}})
        os.close(reader)
        self.assertEqual(client.expect("event").error.code, "EPIPE")

    def test_what_is_too_large_is_refused_with_the_limit(self):
        sparse("huge", 100 * 10**9)
        for path in ("/dev/zero", "huge"):
            (event,) = self.submit(job("it", "read", path=path), status=1)
            self.assertEqual(event["error"]["code"], "EFBIG")
            self.assertIn("64 MiB", event["error"]["message"])

    def test_large_results_keep_their_bytes_and_their_order(self):
        data = random.Random(3).randbytes(64 * MIB)
        Path("f").write_bytes(data)
        lengths = [5, MIB // 2 - 1, MIB // 2, 200_000, 5 * MIB, 1, 64 * MIB]
        client = self.connect()
        client.submit(*(read("f", length=length) | {"payloads": b"p" * 60_000}
                        for length in lengths))
        for length in lengths:
            event = client.expect("event")
            self.assertTrue(event.data == data[:length] and event.payloads == b"p" * 60_000, length)

    def test_results_that_nobody_collects_take_bounded_memory(self):
        if BUILD.name == "sanitize":
            self.skipTest("the sanitizer holds freed memory back")
        sparse("f", 30 * 10**6)
        client = self.connect()
        client.submit(*[read("f")] * 1000)
        client.stream.peek()
        self.wait_until_reading_stops()
        self.assertLess(self.figure("status", "VmHWM") * 1024, 256 * MIB)
        for _ in range(10):
            self.assertEqual(client.expect("event").status, pb.STATUS_OK)

    def figure(self, file, name):
        lines = Path(f"/proc/{self.daemon.pid}/{file}").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(name))

    def wait_until_reading_stops(self):
        before = None
        while before != (before := self.figure("io", "rchar")):
            time.sleep(0.3)

    def test_a_client_that_goes_leaves_nothing(self):
        observer = self.connect()
        before = self.open_descriptors()
        client = self.start(read("fifo") | {"timeout_ns": 10**15}, read(self.terminal),
                            {"timer": {"every_ns": 10**15}})
        self.assertEqual(len(self.open_descriptors()), len(before) + 3)
        client.close()
        while (status := observer.status()).clients > 1:
            pass
        self.assertEqual((status.jobs, self.open_descriptors()), (0, before))
        while "it_value: (0, 0)" not in self.timerfd_state():
            observer.status()

    def timerfd_state(self):
        process = Path(f"/proc/{self.daemon.pid}")
        return "".join((process / "fdinfo" / fd).read_text() for fd in self.open_descriptors()
                       if "timerfd" in os.readlink(process / "fd" / fd))
