"""Many clients make seeded random requests of every kind, and a model checks what comes back."""

import os
import random
import signal
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from harness import Client, frame, pb, until
from stored import StoredDaemonTest, lines

SEED = int(os.environ.get("MODEL_SEED", 1))
SESSIONS = int(os.environ.get("MODEL_SESSIONS", 120))
AT_ONCE = 12
MS, HOUR = 10**6, 3600 * 10**9
ID_GAP = 2**20  # leaves room for the ids that the daemon gives to steps
QUEUES = {"one": 1, "three": 3}
ENDLESS = {"idle", "prepare", "observe", "trace"}  # they fire faster than Python reads
LISTS = [pb.CONTINUATION_THEN, pb.CONTINUATION_CATCH, pb.CONTINUATION_FINALLY]

# Takes one of as many locks as its queue has slots. The kernel frees that however the command ends.
COMMAND = b"""
queue=$1; shift
exec 9>>$queue.search; flock 9 || exit
for slot; do
    exec 8>>$queue.$slot; flock -n -E 75 8
    case $? in 0) exec 9>&-; echo $queue >>ran; exec sleep 0.02;; 75) ;; *) exit;; esac
done
echo $queue >>overfull
"""


class Requests:
    """Makes the description of a job of any kind. Clients share names, so that they meet."""

    def __init__(self, rng, worker):
        self.rng, self.worker = rng, worker

    def name(self, stem):
        return f"{stem}{self.rng.randrange(3)}"

    def delay(self):
        return self.rng.choice([0, 1, MS, 5 * MS, HOUR])

    def stored_job(self):
        return str(self.rng.randint(1, 60))

    def path(self):
        return self.rng.choice([self.name("files/"), "files/no/file", "files", "fifo"]).encode()

    def timer(self):
        return self.rng.choice([{"after_ns": self.delay()}, {"cron": "0 0 1 1 *"},
                                {"every_ns": self.delay(), "count": self.rng.randint(1, 3)}])

    def command(self):
        queue = self.rng.choice(list(QUEUES))
        slots = [b"%d" % slot for slot in range(QUEUES[queue])]
        return {"argv": [b"sh", b"-c", COMMAND, b"sh", queue.encode(), *slots], "queue": queue,
                "priority": self.rng.randrange(3)}

    def stored_command(self):
        return self.command() | self.rng.choice([
            {}, {"detach": True}, {"detach": True, "after_any": [self.stored_job()]},
            {"timeout_ns": 5 * MS, "retry": 1, "backoff_ns": MS},
            {"name": self.name("job"), "replace": True, "priority": self.rng.randrange(99)},
            {"trigger": self.framed({"on": {"event": self.name("event")}}), "repeats": True}])

    @staticmethod
    def framed(job):
        packed = pb.Job(**job).SerializeToString()
        return len(packed).to_bytes(4, "little") + packed

    def for_plans(self):
        """The kinds that are always valid as a step."""
        return dict.fromkeys(["immediate", "tick", "microtask", "idle", "prepare"], dict) | {
            "timer": self.timer,
            "frame": lambda: {"count": 2},
            "read": lambda: {"path": self.path()},
            "write": lambda: {"path": self.path(), "append": self.rng.random() < 0.8,
                              "data": b"x" * self.rng.choice([1, 70_000])},
            "stat": lambda: {"path": self.path()},
            "watch": lambda: {"path": self.path(), "recursive": self.rng.random() < 0.5,
                              "debounce_ns": self.rng.choice([0, MS])},
            "connect": lambda: {"address": self.name("./socket").encode(),
                                "retry": self.rng.random() < 0.7},
            "listen": lambda: {"address": self.name("./socket").encode()},
            "pid": lambda: {"pid": os.getpid()},
            "signal": lambda: {"signal": "WINCH"},
            "on": lambda: {"event": self.name("event")},
            "emit": lambda: {"event": self.name("event"), "data": b"news"},
            "exec": self.command,
        }

    def for_ids(self):
        return self.for_plans() | dict.fromkeys(["observe", "trace", "list_jobs"], dict) | {
            "exec": self.stored_command,
            "listen": lambda: {"address": self.name("./socket").encode(),
                               "offers": self.rng.random() < 0.5},
            "accept": lambda: {"listener": ID_GAP, "connection": 1},
            "ready": lambda: {"readable": True, "writable": self.rng.random() < 0.5, "count": 2},
            "await": lambda: self.rng.choice([{"job": self.stored_job()}, {"queue": "one"}]),
            "manage": lambda: {"jobs": [self.stored_job()], "action": self.rng.choice(
                [pb.ACTION_SHOW, pb.ACTION_CANCEL, pb.ACTION_RETRY, pb.ACTION_START,
                 pb.ACTION_RESUME, pb.ACTION_RESTART, pb.ACTION_KILL])},
            "queue": lambda: {"name": self.rng.choice([*QUEUES, "mail"]),
                              "paused": self.rng.random() < 0.1},
            "detach": lambda: {"steps": self.framed({"timer": self.timer()})
                               + self.framed({"parent": 1, "exec": self.command()})},
            "history": lambda: {"job": self.stored_job(), "follow": True},
            "put": lambda: {"queue": "mail", "messages": [b"letter"] * self.rng.randint(1, 4),
                            "delay_ns": self.delay(), "backoff_ns": MS},
            "work": lambda: {"queue": "mail", "worker": self.worker, "window": 2,
                             "lease_ns": self.rng.choice([10 * MS, HOUR])},
            "settle": lambda: {"worker": self.worker, "jobs": [1], "leases": [1]},
            "edit": lambda: {"job": self.rng.randint(1, 20), "exec": self.command()},
            "apply": lambda: {"jobs_file": b"/jobs.yaml", "jobs": self.framed(
                {"exec": self.command() | {"name": "applied", "detach": True}})},
            "backup": dict,
        }


class Model:
    """What one connection is owed, and what it may hear next."""

    def __init__(self):
        self.live = set()  # ids that the client chose, and that have had no last event
        self.ended = set()
        self.steps_owed = Counter()  # last events, by the step's name
        self.children = {}
        self.refusals_owed = 0
        self.place = (0, 0)
        self.seen = Counter()

    def hear(self, event):
        place = (event.iteration, event.phase)
        assert place >= self.place, f"the loop went back from {self.place}: {event}"
        self.place = place
        closed = event.status in (pb.STATUS_CANCELLED, pb.STATUS_TIMEOUT)
        assert not closed or event.phase == pb.PHASE_CLOSE or event.kind == "exec", event
        assert event.last or event.status == pb.STATUS_OK, event
        self.seen.update([event.kind, event.status])

        for number in event.ids:
            assert number not in self.ended, f"an event after the last: {event}"
            if event.name:
                self.hear_step(event)
            else:
                assert number in self.live, f"nobody asked for {event}"
            if event.last:
                self.live.discard(number)
                self.ended.add(number)

    def hear_step(self, event):
        assert self.steps_owed[event.name] > 0, f"nothing started {event}"
        self.steps_owed[event.name] -= event.last
        started = {pb.CONTINUATION_THEN: event.status == pb.STATUS_OK,
                   pb.CONTINUATION_CATCH: event.status in (pb.STATUS_ERROR, pb.STATUS_TIMEOUT),
                   pb.CONTINUATION_FINALLY: event.last}
        self.steps_owed.update(name for name, which in self.children[event.name] if started[which])

    def check_settled(self):
        owed = (self.live, +self.steps_owed, self.refusals_owed)
        assert not any(owed), f"idle, but still owed: {owed}"


class Session:
    """One connection, from its Hello to an orderly or an abrupt end."""

    def __init__(self, test, number):
        self.rng = random.Random(f"{SEED}/{number}")
        self.requests = Requests(self.rng, worker=number + 1)
        self.model = Model()
        self.daemon, self.client = test.daemon, Client(test.socket)
        self.answers = number % 2 == 1
        self.last_id = 0
        self.connections, self.stored = [], set()
        self.reactions = []  # jobs that go with the next submission
        self.leaving = False

    def send(self, job):
        if "ready" not in job:
            self.client.send(job=job)
            return
        with closing((pair := socket.socketpair())[0]), closing(pair[1]):
            socket.send_fds(self.client.socket, [frame(job=job | {"descriptors": 1})],
                            [pair[0].fileno()])

    def send_with_id(self, job):
        self.last_id += ID_GAP
        self.model.live.update(range(self.last_id, self.last_id + job.get("copies", 1)))
        self.send(job | {"id": self.last_id})
        return self.last_id

    def send_lone_job(self):
        kind, describe = self.rng.choice(list(self.requests.for_ids().items()))
        job = {kind: describe()}
        if kind in ENDLESS or self.rng.random() < 0.3:
            job["timeout_ns"] = self.rng.choice([1, MS // 4] + [30 * MS] * (kind not in ENDLESS))
        if kind in ("immediate", "timer") and self.rng.random() < 0.3:
            job["copies"] = self.rng.randint(2, 300)
        self.send_with_id(job)

    def send_plan(self):
        """Its steps end by themselves. One that can fire without end has no `then`."""
        names = [f"step{len(self.model.children) + i}" for i in range(self.rng.randint(1, 5))]
        kinds = self.requests.for_plans()
        lists = [LISTS]  # that each parent may have
        for index, name in enumerate(names):
            kind = self.rng.choice(list(kinds))
            parent = self.rng.randint(0, index) if kind not in ENDLESS else 0
            which = self.rng.choice(lists[parent])
            self.model.children[name] = []
            lists.append(LISTS[1:] if kind in ENDLESS | {"watch", "on"} else LISTS)
            if parent:
                self.model.children[names[parent - 1]].append((name, which))
            else:
                self.model.steps_owed[name] += 1
            self.send({"name": name, kind: kinds[kind](), "parent": parent, "list": which,
                       "timeout_ns": MS // 4 if kind in ENDLESS else self.rng.choice([1, 20 * MS])})
        if self.rng.random() < 0.4:
            self.send({"cancel": {"name": self.rng.choice(names)}, "list": pb.CONTINUATION_FINALLY,
                       "parent": self.rng.randint(0, len(names))})

    def send_cancel(self):
        known = sorted(self.model.live) + [self.last_id, self.last_id + ID_GAP // 2]
        self.send({"cancel": {"ids": self.rng.choices(known, k=3)}})

    def send_steer(self):
        self.send({"steer": {"id": self.rng.choice(self.connections or [ID_GAP]), "data": b"hello",
                             "action": self.rng.choice(pb.Steer.Action.values()),
                             "tell_drained": True}})

    def send_some(self):
        while self.reactions:
            self.send_with_id(self.reactions.pop())
        for _ in range(self.rng.randint(1, 5)):
            self.rng.choice([self.send_lone_job] * 6 + [self.send_cancel, self.send_steer])()

    def react(self, event):
        if event.type == pb.SOCKET_EVENT_CONNECTED and not event.name:
            self.connections.append(event.ids[0])
        if event.type == pb.SOCKET_EVENT_CONNECTION:
            self.reactions.append({"accept": {"listener": event.ids[0],
                                              "connection": event.connection}})
        if event.deliveries.jobs:
            self.reactions.append({"settle": {
                "worker": self.requests.worker, "jobs": event.deliveries.jobs,
                "leases": event.deliveries.leases,
                "verdict": self.rng.choice(pb.Verdict.values())}})
        if event.status == pb.STATUS_OK and event.added:
            self.stored.update(range(event.job, event.job + event.added))

    def answer(self):
        assert self.answers, "a Turn came for a client that does not answer"
        if self.rng.random() < 0.1:
            self.client.send(status={})
            while (reply := self.client.receive()).HasField("refusal"):
                self.model.refusals_owed -= 1
            assert reply.HasField("status"), f"this came while a Turn was open: {reply}"
        if not self.leaving and self.rng.random() < (0.8 if self.reactions else 0.1):
            self.send_some()
        self.client.submit(answer=True)

    def receive(self):
        reply = self.client.receive()
        body = reply and reply.WhichOneof("body")
        assert body in ("event", "turn", "refusal", "idle"), reply
        if body == "event":
            self.model.hear(reply.event)
            self.react(reply.event)
        elif body == "turn":
            self.answer()
        elif body == "refusal":
            assert reply.refusal.cause == "the job has no kind", reply
            self.model.refusals_owed -= 1
        return body

    def play_round(self):
        if self.rng.random() < 0.1:
            self.client.submit({"name": "refused", "tick": {}}, {})
            self.model.refusals_owed += 1
        if self.rng.random() < 0.4:
            self.send_plan()
            self.client.submit()
        if self.rng.random() < 0.1:
            self.daemon.send_signal(signal.SIGWINCH)
            self.client.send(renew={"worker": self.requests.worker})
        self.send_some()
        pause = self.send_with_id({"timer": {"after_ns": self.rng.choice([0, MS, 10 * MS])}})
        self.client.submit(drain=self.rng.choice(pb.Drain.values()))
        while pause in self.model.live:
            self.receive()

    def leave_in_order(self):
        self.leaving = True
        self.client.submit({"cancel": {"ids": [self.last_id, *self.model.live]}}, tell_idle=True)
        while self.receive() != "idle":
            pass
        self.model.check_settled()

    def leave_abruptly(self):
        self.send_some()
        ending = frame(submit={})
        self.client.write(ending[:self.rng.choice([0, 3, len(ending), len(ending)])])

    def run(self):
        with closing(self.client):
            self.client.hello(self.answers)
            self.client.send(caller={"directory": os.getcwdb(),
                                     "environment": [b"PATH=/usr/bin:/bin"]})
            for _ in range(self.rng.randint(1, 12)):
                self.play_round()
            self.rng.choice([self.leave_in_order] * 2 + [self.leave_abruptly])()
        return self


class ManyClients(StoredDaemonTest):
    def holdings(self):
        """The daemon's inotify watches, and the descriptors that jobs or clients could need."""
        held = Counter()
        for fd in Path(f"/proc/{self.daemon.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                target = os.readlink(fd)
                if target.startswith(("socket:", "pipe:", str(self.work))) or "pidfd" in target:
                    held[target] += 1
                details = (fd.parent / "../fdinfo" / fd.name).read_text()
                held["watches"] += details.count("inotify wd")
        return +held

    def cancel_stored_jobs(self):
        """Whether none was left."""
        live = [number for number, record in self.records().items()
                if record["state"] in ("waiting", "queued", "running")]
        if live:
            self.phasectl("cancel", *live)
        return not live

    def test_every_kind_is_among_the_requests(self):
        kinds = {field.name for field in pb.Job.DESCRIPTOR.oneofs_by_name["kind"].fields}
        self.assertEqual({*Requests(None, 1).for_ids(), "cancel", "steer"}, kinds)

    def test_they_get_what_the_model_owes_them_and_leave_nothing(self):
        observer = self.connect()
        self.finish("--", "true")  # which starts the keeper
        before = self.holdings()
        os.mkdir("files")
        os.mkfifo("fifo")
        for queue, limit in QUEUES.items():
            self.phasectl("queue", queue, "--limit", limit)

        pool = ThreadPoolExecutor(AT_ONCE)
        self.addCleanup(pool.shutdown, wait=False, cancel_futures=True)
        sessions = list(pool.map(lambda number: Session(self, number).run(), range(SESSIONS)))

        seen = sum((session.model.seen for session in sessions), Counter())
        self.assertEqual(set(seen), {*Requests(None, 1).for_ids(), *pb.Status.values()})
        until(lambda: observer.status().clients == 1)
        until(self.cancel_stored_jobs)
        self.assertLessEqual(set().union(*(session.stored for session in sessions)),
                             set(self.records()))
        self.assertEqual(set(lines("ran")), set(QUEUES))
        self.assertEqual(lines("overfull"), [])

        until(lambda: observer.status().jobs == 0)
        until(lambda: not self.commands())
        until(lambda: self.holdings().total() <= before.total())
        stored = observer.status().stored
        self.assertEqual((stored.waiting, stored.queued, stored.running), (0, 0, 0))
