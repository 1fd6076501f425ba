"""Descriptors that a client passes with its jobs."""

import os
import resource
import socket

from harness import DaemonTest, frame


def ready(number, descriptors=1, **fields):
    return frame(job={"id": number, "descriptors": descriptors,
                      "ready": {"readable": True, "count": 1}, **fields})


class Descriptors(DaemonTest):
    def setUp(self):
        super().setUp()
        self.client = self.connect()
        self.reader, self.writer = self.pipe()

    def pipe(self):
        reader, writer = os.pipe()
        return self.enterContext(open(reader, "rb", 0)), self.enterContext(open(writer, "wb", 0))

    def send(self, data, *files):
        socket.send_fds(self.client.socket, [data], [file.fileno() for file in files])

    def assert_writer_is_closed(self):
        self.writer.close()
        self.assertEqual(self.reader.read(), b"")

    def assert_fatal(self, words):
        self.assertIn(words, self.client.expect("fatal").message)
        self.assert_writer_is_closed()
        self.assert_serves()

    def assert_fails_alone(self, code, words):
        self.client.submit()
        error = self.client.expect("event").error
        self.assertEqual(error.code, code)
        self.assertIn(words, error.message)
        self.assert_writer_is_closed()

    def assert_next_job_works(self):
        self.send(ready(9) + frame(submit={}), self.reader)
        event = self.client.expect("event")
        self.assertEqual((event.ids, event.kind, event.ready.hangup), ([9], "ready", True))

    def test_a_frame_may_come_in_pieces(self):
        first = ready(1)
        self.send(first[:1], self.writer)
        self.client.write(first[1:])
        self.send(ready(2) + frame(submit={}), self.reader)
        self.writer.write(b"x")
        self.assertEqual(self.client.expect("event").ids, [2])

    def test_unclaimed_ones_do_not_reach_the_next_job(self):
        self.send(frame(job={"id": 1, "immediate": {}}), self.writer)
        self.client.write(ready(2) + frame(submit={}))
        self.assert_fatal("no job claims")

    def test_more_than_the_job_says(self):
        self.send(ready(1) + ready(2), self.writer, self.writer)
        self.assert_fatal("`descriptors` 1, but 2 came")

    def test_none_where_the_job_says_one(self):
        self.client.write(ready(1))
        self.assert_fatal("`descriptors` 1, but 0 came")

    def test_they_cannot_pile_up(self):
        for byte in ready(1)[:3]:
            self.send(bytes([byte]), self.writer)
        self.assert_fatal("several sets")

    def test_beyond_the_limit(self):
        self.send(ready(1, 9), *[self.writer] * 9)
        self.assert_fails_alone("ETOOMANYREFS", "more than 8")
        self.assert_next_job_works()

    def test_a_kind_that_takes_none(self):
        self.send(frame(job={"id": 1, "descriptors": 1, "immediate": {}}), self.writer)
        self.assert_fails_alone("EINVAL", "number of descriptors")
        self.assert_next_job_works()

    def test_a_daemon_at_its_limit(self):
        usual = resource.prlimit(self.daemon.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self.daemon.pid, resource.RLIMIT_NOFILE, (1, usual[1]))
        self.send(ready(1), self.writer)
        self.assert_fails_alone("EMFILE", "limit of open files")
        resource.prlimit(self.daemon.pid, resource.RLIMIT_NOFILE, usual)
        self.assert_next_job_works()

    def test_a_connection_to_the_daemon_is_refused(self):
        self.send(ready(1), self.connect().socket)
        self.assert_fails_alone("ELOOP", "connection to the daemon")
        self.assert_next_job_works()

    def test_its_own_socket_does_not_keep_a_connection_alive(self):
        self.send(ready(1) + frame(submit={}), self.writer)
        self.send(ready(2)[:5], self.client.socket)
        self.client.close()
        self.assert_writer_is_closed()

    def test_a_refused_plan_closes_them(self):
        self.send(ready(0), self.writer)
        self.client.write(frame(job={"timer": {}}))
        self.send(ready(0) + frame(submit={}), self.writer)
        self.client.expect("refusal")
        self.assert_writer_is_closed()

    def test_a_step_closes_its_copy_before_its_plan_ends(self):
        self.send(ready(0, timeout_ns=1), self.writer)
        self.client.submit({"timer": {"after_ns": 10**15}})
        self.assert_writer_is_closed()
