"""Messages and their leases, through the raw protocol."""

import os
import signal
from collections import namedtuple
from itertools import count

import phase_pb2 as pb
from harness import until
from stored import StoredDaemonTest, StoredTest

MS = 1_000_000
HOUR = 3_600_000 * MS
Delivery = namedtuple("Delivery", "job lease attempt data")


class Worker:
    """It sends no heartbeat unless the test says so."""

    names = count(1)

    def __init__(self, test, **work):
        self.test = test
        self.name = next(self.names)
        self.work = {"queue": "q", "worker": self.name, "lease_ns": HOUR} | work
        self.connect()

    def connect(self, received=0):
        self.client = self.test.connect()
        self.client.submit({"id": 1, "work": self.work | {"received": received}})
        self.inbox, self.revoked, self.ended = [], [], False
        self.hear()

    def hear(self):
        event = self.client.expect("event")
        assert event.status != pb.STATUS_ERROR, event
        self.ended = event.last
        self.revoked += event.revoked
        sent, at = event.deliveries, 0
        for job, lease, attempt, size in zip(sent.jobs, sent.leases, sent.attempts, sent.sizes):
            self.inbox.append(Delivery(job, lease, attempt, sent.data[at:at + size]))
            at += size + 1

    def hear_until(self, condition):
        while not condition():
            self.hear()

    def take(self, number=1):
        self.hear_until(lambda: len(self.inbox) >= number)
        taken, self.inbox = self.inbox[:number], self.inbox[number:]
        return taken

    def settle(self, deliveries, **settle):
        """Gives the places of those that were refused."""
        return list(self.test.ask(settle={
            "worker": self.name, "jobs": [each.job for each in deliveries],
            "leases": [each.lease for each in deliveries]} | settle).refused)

    def renew(self, **renew):
        self.client.send(renew={"worker": self.name} | renew)


class Asking:
    def ask(self, status=pb.STATUS_OK, **job):
        client = self.connect()
        client.submit({"id": 1} | job)
        event = client.expect("event")
        client.close()
        self.assertEqual(event.status, status, event)
        return event

    def put(self, *messages, **put):
        event = self.ask(put={"queue": "q", "messages": messages} | put)
        return list(range(event.job, event.job + event.added))

    def record(self, which):
        return self.ask(manage={"jobs": [str(which)]}).records[0]

    def outcome(self, which):
        return self.ask(**{"await": {"job": str(which)}}).records[0]


class MessagesTest(Asking, StoredDaemonTest):
    def test_order_is_by_priority_then_id_and_a_delay_holds_back(self):
        self.put(b"never", delay_ns=HOUR, priority=9)
        self.put(b"a", b"", b"c\0d")
        self.put(b"urgent", priority=1)
        worker = Worker(self, window=10)
        self.assertEqual([each.data for each in worker.take(4)], [b"urgent", b"a", b"", b"c\0d"])
        status = self.ask(queue={"name": "q"}).queues[0]
        self.assertEqual((status.waiting, status.queued, status.running), (1, 0, 4))
        self.put(b"later", delay_ns=20 * MS)
        self.assertEqual(worker.take()[0].data, b"later")

    def test_ids_are_shared_with_commands_and_never_reused(self):
        ids = self.put(*[b"x"] * 300)
        self.phasectl("cancel", *ids)
        self.phasectl("remove", *ids)
        self.restart()
        self.assertEqual(self.add("--", "true"), 301)
        self.assertEqual(list(self.records()), [301])

    def test_a_put_outlives_the_removal_of_those_with_its_policies(self):
        first, = self.put(b"a")
        self.phasectl("cancel", first)
        self.phasectl("remove", first)
        second, = self.put(b"b")
        self.restart()
        self.assertEqual(self.record(second).data, b"b")

    def test_results_are_kept_and_a_completion_counts_once(self):
        ids = self.put(b"a", b"b", b"c")
        worker = Worker(self, window=3)
        taken = worker.take(3)
        results = [b"\0\xff", b"", b"z" * 65536]
        self.assertEqual(worker.settle(taken, results=results), [])
        self.restart()
        self.assertEqual(worker.settle(taken, results=[b"other"] * 3), [])
        self.assertEqual(worker.settle(taken, verdict=pb.VERDICT_FAIL), [0, 1, 2])
        self.assertEqual([self.outcome(each).result for each in ids], results)
        self.assertEqual(self.record(ids[1]).attempt, 1)
        self.wait(*ids)
        self.wait("--queue", "q")

    def test_a_wait_ends_with_its_own_message(self):
        first, second = self.put(b"a", b"b")
        waiter = self.connect()
        waiter.submit({"await": {"job": str(first)}})
        worker = Worker(self)
        worker.settle(worker.take(), results=[b"done"])
        self.assertEqual(waiter.expect("event").records[0].result, b"done")
        self.assertEqual(self.states(first, second), ["ok", "running"])

    def test_a_failure_is_retried_three_times_and_then_kept(self):
        message, = self.put(b"a", backoff_ns=MS)
        worker = Worker(self)
        for attempt in (1, 2, 3, 4):
            taken = worker.take()
            self.assertEqual(taken[0].attempt, attempt)
            worker.settle(taken, verdict=pb.VERDICT_FAIL, exit_code=7, reason="no luck")
        self.wait(message, status=7)
        self.wait("--queue", "q", status=1)
        self.assertEqual(self.record(message).reason, "no luck")

    def test_a_worker_dies_under_retry_0(self):
        message, = self.put(b"a", retry=0)
        worker = Worker(self)
        worker.take()
        worker.client.close()
        self.assertEqual(self.outcome(message).state, pb.STATE_FAILED)
        self.restart()
        self.phasectl("retry", message)
        self.assertEqual(Worker(self).take()[0][2:], (2, b"a"))

    def test_a_lease_runs_out_and_the_old_worker_is_refused(self):
        self.put(b"a")
        slow = Worker(self, lease_ns=200 * MS)
        stale = slow.take()
        other = Worker(self)
        fresh = other.take()
        self.assertEqual(fresh[0].attempt, 2)
        slow.hear_until(lambda: slow.revoked)
        self.assertEqual(slow.revoked, [stale[0].lease])
        self.assertEqual(slow.settle(stale), [0])
        self.assertEqual(other.settle(fresh), [])
        self.assertEqual(slow.settle(stale), [0])

    def test_a_delivery_times_out(self):
        message, = self.put(b"a", timeout_ns=500 * MS, retry=0)
        worker = Worker(self)
        self.wait(message, status=124)
        self.assertEqual(worker.settle(worker.take()[-1:]), [0])

    def test_a_lease_outlives_the_daemon_and_a_lost_delivery_is_free(self):
        for number in (signal.SIGKILL, signal.SIGTERM):
            self.put(b"a", b"b", retry=0, queue=number.name)
            worker = Worker(self, window=2, queue=number.name)
            held, lost = worker.take(2)
            self.restart(number)
            other = Worker(self, window=2, queue=number.name)
            self.assertEqual(self.states(held.job, lost.job), ["running", "running"])
            worker.work["window"] = 1
            worker.connect(received=held.lease)
            self.assertEqual(other.take(), [lost._replace(lease=1)])
            self.assertEqual(worker.settle([held, lost]), [1])

    def test_a_worker_that_never_returns_uses_no_attempt(self):
        self.put(b"a", retry=0)
        Worker(self, lease_ns=2000 * MS).take()
        self.restart()
        self.assertEqual(Worker(self).take()[0].attempt, 1)

    def test_leaving_in_good_order_is_free(self):
        self.put(b"a", b"b", b"c", retry=0)
        worker = Worker(self, window=3)
        started, returned, _ = worker.take(3)
        worker.renew(finish=True, received=returned.lease)
        worker.settle([returned], verdict=pb.VERDICT_GIVE_BACK)
        worker.settle([started])
        worker.hear_until(lambda: worker.ended)
        self.assertEqual([each[2:] for each in Worker(self, window=3).take(2)],
                         [(1, b"b"), (1, b"c")])

    def test_workers_share_evenly(self):
        workers = [Worker(self, window=100) for _ in range(3)]
        ids = self.put(*[b"x"] * 30)
        self.assertEqual(sorted(each.job for worker in workers for each in worker.take(10)), ids)

    def test_a_drain_waits_for_what_others_hold(self):
        self.put(b"a")
        holder = Worker(self)
        holder.take()
        drainer = Worker(self, drain=True)
        holder.client.close()
        drainer.settle(drainer.take())
        drainer.hear_until(lambda: drainer.ended)

    def test_pause_cancel_and_remove(self):
        self.phasectl("queue", "q", "--pause")
        worker = Worker(self)
        first, second = self.put(b"a", b"b")
        self.assertEqual(self.record(first).reason, "the queue is paused")
        self.phasectl("queue", "q", "--resume")
        taken = worker.take()
        self.assertIn("has not ended", self.refused("remove", first))
        self.phasectl("cancel", first)
        self.assertEqual(worker.settle(taken), [0])
        self.phasectl("remove", first)
        self.assertIn("was removed", self.refused("show", first))
        self.assertEqual(list(self.records()), [second])

    def test_a_name_belongs_to_one_live_message(self):
        named = self.put(b"a", name="once")
        self.assertEqual(self.put(b"a", name="once"), named)
        self.ask(pb.STATUS_ERROR, put={"messages": [b"b"], "name": "once"})
        after = self.add("--after", "once", "--", "true")
        worker = Worker(self)
        worker.settle(worker.take())
        self.wait("once", after)

    def test_a_bad_put_stores_nothing(self):
        event = self.ask(pb.STATUS_ERROR, put={"messages": [b"a", bytes(2**20 + 1)]})
        self.assertIn("1 MiB", event.error.message)
        self.assertEqual(self.records(), {})


class ExpiryTest(Asking, StoredTest):
    def test_only_failed_messages_stay(self):
        self.daemon = self.start_daemon(env=os.environ | {"PHASE_KEEP_FOR": "1ms"})
        ids = self.put(b"a", b"b", b"c", retry=0) + self.put(b"d")
        worker = Worker(self, window=4)
        taken = worker.take(4)
        worker.settle([taken.pop(1)], verdict=pb.VERDICT_FAIL)
        worker.settle(taken)
        until(lambda: list(self.records()) == [ids[1]])
        self.restart()
        self.phasectl("retry", ids[1])
        self.assertEqual(Worker(self).take()[0].data, b"b")
