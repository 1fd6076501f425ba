"""No answer of a worker leaves its message running."""

import errno

import phase_pb2 as pb
from stored import StoredDaemonTest
from test_messages import Asking, Worker


class BadSettlements(Asking, StoredDaemonTest):
    def settle(self, deliveries, worker, **settle):
        client = self.connect()
        client.submit({"id": 1, "timeout_ns": 1, "settle": {
            "worker": worker.name, "jobs": [each.job for each in deliveries],
            "leases": [each.lease for each in deliveries]} | settle})
        return client.expect("event")

    def test_a_long_reason_is_cut_between_characters(self):
        worker = Worker(self)
        for given, kept in (("x" * 1025, "x" * 1024),
                            ("xx" + "\u20ac" * 999, "xx" + "\u20ac" * 340)):
            message, = self.put(b"a", retry=0)
            event = self.settle(worker.take(), worker, verdict=pb.VERDICT_FAIL, reason=given)
            self.assertEqual(event.status, pb.STATUS_OK)
            self.assertEqual(self.record(message).reason, kept)

    def test_a_refused_settlement_fails_the_attempt(self):
        worker = Worker(self)
        for cause, settle in (
            ("1 MiB", {"results": [bytes(2**20 + 1)]}), ("verdict", {"verdict": 9}),
            ("100 years", {"verdict": pb.VERDICT_FAIL, "retry_after_ns": 2**64 - 1}),
            ("`results`", {"results": [b"a", b"b"]}),
            ("exit code", {"verdict": pb.VERDICT_FAIL, "exit_code": 256}),
            ("exit code", {"verdict": pb.VERDICT_FAIL, "exit_code": -1}),
        ):
            message, = self.put(b"a", retry=0)
            error = self.settle(worker.take(), worker, **settle).error
            self.assertEqual(error.number, errno.EINVAL)
            self.assertIn(cause, error.message)
            self.wait(message, status=1)
            self.assertIn(cause, self.record(message).reason)

    def test_a_large_result_fails_only_its_own_message(self):
        messages = self.put(b"a", b"b", retry=0)
        worker = Worker(self, window=2)
        self.settle(worker.take(2), worker, results=[bytes(2**20 + 1), b"fine"])
        self.assertEqual(self.states(*messages), ["failed", "ok"])
