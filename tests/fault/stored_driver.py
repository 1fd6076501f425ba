"""Gives the same seeded requests to the daemon and to the model, and compares them after each.

A command stands at a gate with its signals blocked. So it ends only when the test says so, also
after a cancel, and /proc shows what it has been sent.
"""

import copy
import json
import os
import select
import signal
import subprocess
import time
from collections import Counter, deque
from contextlib import closing
from pathlib import Path

from harness import BUILD, PATIENCE, Client, pb
from stored import StoredTest, lines
from stored_model import LIVE, PARENTS, Model, Queue, Refused

COMMAND = ('mkfifo gates/$$; echo "$PHASE_JOB $PHASE_ATTEMPT $$ $0 $PHASE_SLOT $DEVICE" >>begun; '
           'exec env --block-signal=TERM,USR1 grep -q ok gates/$$')
HOOK = 'echo "$PHASE_ENDED_JOB $PHASE_RESULT {}" >>told'
QUEUES = {"narrow": (1, ()), "wide": (3, ()), "gpu": (3, ("a", "b", "c"))}
FILED = {"setup": "once", "db": "always", "web": "on-failure", "report": "once", "tidy": "schedule"}
REFUSED = 125


def options_of(form):
    """As in a jobs file."""
    return {key: HOOK.format(value) if key.startswith("on-") else value
            for key, value in form.items() if key != "tag" and value is not None}


def words_of(form):
    words = [f"--unset={key}" for key, value in form.items() if value is None]
    for key, value in options_of(form).items():
        words += [f"--{key}={each}" for each in (value if key in PARENTS else [value])]
    return words


def argv_of(form):
    return ["sh", "-c", COMMAND, form["tag"]]


def inspect(pid):
    """Whether it is stopped, and the signals that it has. None unless it stands at its gate."""
    try:
        status = dict(line.split(":\t", 1) for line in lines(f"/proc/{pid}/status") if "\t" in line)
    except OSError:
        return None
    if status.get("Name") != "grep":
        return None
    pending = int(status["ShdPnd"], 16)
    return status["State"][0] == "T", {name for name in ("TERM", "USR1")
                                       if pending & 1 << signal.Signals[f"SIG{name}"] - 1}


def is_stopping_service(job):
    """`start` and `restart` would wait for its end."""
    return job.cancelling and "restart" in job.form


class Driver(StoredTest):
    def begin(self, rng):
        self.rng, self.model = rng, Model()
        self.history, self.tags = [], 0
        self.pids, self.slots, self.arrivals = {}, {}, 0
        self.keeper_is_stopped = False
        self.entries, self.lately = {}, deque(maxlen=3)
        os.mkdir("gates")
        self.daemon = self.start_daemon()
        self.make_queues()

    def make_queues(self):
        for name, (limit, devices) in (QUEUES | {"mail": (1, ())}).items():
            setting = f"--assign=DEVICE={','.join(devices)}" if devices else f"--limit={limit}"
            self.phasectl("queue", name, setting)
            self.model.store.queues[name] = Queue(limit, devices)

    # Comparing

    def call(self, **job):
        with closing(Client(self.socket)) as client:
            client.hello()
            client.submit({"id": 1, **job}, tell_idle=True)
            return client.events_until("idle")

    def listing(self):
        return [record for event in self.call(list_jobs={"runs": True}) for record in event.records]

    def take_arrivals(self):
        for line in lines("begun")[self.arrivals:]:
            self.arrivals += 1
            number, attempt, pid, tag, slot, devices = line.split(" ")
            key = int(number), int(attempt)
            process = self.model.processes.get(key)
            self.assertTrue(process and key not in self.pids, f"this must not start: {line}")
            self.assertEqual((tag, devices), (process.tag, ",".join(process.devices)), line)
            self.pids[key], self.slots[key] = int(pid), int(slot)

    def expected(self):
        facts = {"told": self.model.told}
        for job in self.model.jobs.values():
            if job.kind == "schedule":
                facts[job.id] = job.live or job.state, job.total_runs, job.paused and not job.runs
                continue
            is_running = job.state == "running"
            facts[job.id] = job.state, job.attempts + is_running, job.paused
            if is_running and not self.keeper_is_stopped:
                facts["pid", job.id] = self.pids.get((job.id, job.attempts + 1), "any")
                facts["devices", job.id] = ",".join(job.devices)
        if self.keeper_is_stopped:
            return facts | {"told": None}
        return facts | {key: (process.paused, process.signals)
                        for key, process in self.model.processes.items()}

    def observed(self):
        self.assertIsNone(self.daemon.poll(), "the daemon has died")
        facts = {}
        for record in self.listing():
            state = pb.State.Name(record.state).removeprefix("STATE_").lower()
            job = self.model.jobs.get(record.id)
            if record.hook_of:
                if state != "ok" and not (self.model.disk_is_full or self.keeper_is_stopped):
                    facts["hook", record.id] = state
            elif record.kind == "schedule":
                is_idle = not (job and job.runs)
                facts[record.id] = state in LIVE or state, record.runs, record.paused and is_idle
            else:
                facts[record.id] = state, record.attempt, record.paused
                if state == "running" and not self.keeper_is_stopped:
                    facts["pid", record.id] = record.pid
                    facts["devices", record.id] = record.assigned.decode().removeprefix("DEVICE=")
        self.take_arrivals()
        told = Counter(lines("told"))
        self.assertEqual(told - self.model.told, {}, "these hooks must not run")
        if self.keeper_is_stopped:
            return facts | {"told": None}
        return facts | {"told": told} | {key: inspect(pid) for key, pid in self.pids.items()}

    def await_equal(self, observe, expect):
        """The daemon is never ahead of the model, so time alone cannot make them differ."""
        deadline, pause = time.monotonic() + PATIENCE / 2, 0.0005
        while (observed := observe()) != (expected := expect()):
            if time.monotonic() > deadline:
                self.fail("\n".join(
                    f"{key}: {observed.get(key)}, in place of {expected.get(key)}; "
                    f"{self.model.jobs.get(key, '')}"
                    for key in observed | expected if observed.get(key) != expected.get(key)))
            time.sleep(pause)
            pause = min(2 * pause, 0.02)

    def compare(self):
        signal.alarm(PATIENCE)
        self.model.settle()
        self.pids = {key: pid for key, pid in self.pids.items() if key in self.model.processes}
        self.await_equal(self.observed, self.expected)
        slots = [(job.queue, self.slots[job.id, job.attempts + 1]) for job in self.model.live_jobs()
                 if job.state == "running" and (job.id, job.attempts + 1) in self.pids]
        self.assertEqual(len(slots), len(set(slots)), f"two commands share a slot: {slots}")

    # Requests

    def request(self, words, change):
        """Runs phasectl, and then `change` with its output. They must agree on a refusal."""
        words = [str(word) for word in words]
        result = subprocess.run([BUILD / "phasectl", *words], capture_output=True, text=True,
                                stdin=subprocess.DEVNULL, check=False)
        said = " ".join(words).replace(COMMAND, "...").replace(HOOK.split("{")[0], "")
        self.history.append(f"{said} -> {(result.stdout + result.stderr).strip()}")
        is_unstored = self.model.disk_is_full and "not yet on disk" in result.stderr
        accepted = result.returncode == 0 or is_unstored

        def output():
            self.assertTrue(accepted, "it must be accepted")
            return result.stdout
        try:
            change(output)
        except Refused:
            self.assertEqual((result.returncode, is_unstored), (REFUSED, False), "must be refused")
            return False
        output()
        return True

    def pick(self, suits=lambda job: True, likely=lambda job: job.live):
        """Mostly a job that the request is meant for."""
        jobs = [job for job in self.model.jobs.values() if suits(job)]
        if self.rng.random() < 0.9:
            jobs = [job for job in jobs if likely(job)]
        if self.rng.random() < 0.5:  # faults hide where several things happen to one job
            jobs = [job for job in jobs if job.id in self.lately] or jobs
        if not jobs:
            return None
        job = self.rng.choice(jobs)
        self.lately.append(job.id)
        return job

    def tag(self):
        self.tags += 1
        return f"t{self.tags}"

    def some(self, chance, **options):
        return {key.replace("_", "-"): value for key, value in options.items()
                if self.rng.random() < chance}

    def some_parents(self, besides=()):
        parent = self.pick(lambda job: job.id not in besides,
                           lambda job: job.live or job.state == "ok")
        return {self.rng.choice(PARENTS): [parent.id]} if parent else {}

    def message_form(self):
        return {"tag": self.tag(), "queue": "mail", "priority": self.rng.choice([0, 0, 1]),
                "retry": self.rng.choice([0, 0, 1]), "backoff": "1h",
                **self.some(0.5, on_failure=self.tag(), on_success=self.tag())}

    def command_form(self, sort, queue=None):
        queue = queue or self.rng.choice(list(QUEUES))
        form = self.message_form() | {
            "queue": queue, "slots": min(self.rng.choice([1, 1, 2, 2, 3]), QUEUES[queue][0]),
            "backoff": self.rng.choice(["0s", "1h"]), "grace": "1h"}
        if sort == "schedule":
            return form | {"on": form["tag"],
                           "overlap": self.rng.choice(["skip", "queue", "allow"])}
        if sort == "once":
            return form | self.some(0.1, **{"in": "1h"})
        del form["retry"]
        if self.rng.random() < 0.5:
            del form["queue"]
            form["slots"] = 1
        return form | {"restart": sort}

    def add_command(self, queue=None):
        sort = self.rng.choice(["once"] * 7 + ["always", "on-failure", "schedule"])
        form = self.command_form(sort, queue)
        form |= self.some_parents() if self.rng.random() < 0.3 else {}
        kind = "schedule" if sort == "schedule" else "exec"
        self.request(["add", *words_of(form), "--", *argv_of(form)],
                     lambda output: self.model.add(kind, form, lambda: int(output())))

    def put(self):
        form = self.message_form()
        kind = "schedule" if self.rng.random() < 0.15 else "message"
        form |= {"every": "1h"} if kind == "schedule" else self.some_parents()
        self.request(["put", *words_of(form), form["tag"]],
                     lambda output: self.model.add(kind, form, lambda: int(output())))

    def put_with_token(self):
        token, tokens = b"%d" % self.rng.randrange(4), self.model.store.tokens
        [event] = self.call(put={"queue": "mail", "messages": [token], "retry": 0, "token": token})
        self.history.append(f"put with the token {token} -> {event.job} {event.error.message}")
        if token not in tokens and not self.model.disk_is_full:
            tokens[token] = event.job
            self.model.add("message", {"queue": "mail", "priority": 0, "retry": 0},
                           lambda: event.job)
        self.assertEqual(event.job, tokens.get(token, 0))

    def work_messages(self):
        """A worker that holds one message at a time, until none is queued."""
        if not self.model.line("mail", "message"):
            return
        worker = self.rng.getrandbits(63) + 1
        with closing(Client(self.socket)) as client:
            client.hello()
            client.submit({"id": 1, "work": {"queue": "mail", "worker": worker,
                                             "lease_ns": 3600 * 10**9}})
            while line := self.model.line("mail", "message"):
                deliveries, succeeds = client.expect("event").deliveries, self.rng.random() < 0.6
                self.history.append(f"work {deliveries.jobs}, {'well' if succeeds else 'badly'}")
                self.assertEqual(deliveries.jobs, [line[0].id])
                self.call(settle={"worker": worker, "jobs": deliveries.jobs,
                                  "leases": deliveries.leases,
                                  "verdict": pb.VERDICT_COMPLETE if succeeds else pb.VERDICT_FAIL})
                self.model.work(line[0], succeeds)
                self.model.settle()
                self.await_commands()
            client.submit({"cancel": {"ids": [1]}})
            self.assertEqual(client.expect("event").status, pb.STATUS_CANCELLED)

    def await_commands(self):
        self.await_equal(lambda: self.take_arrivals() or dict.fromkeys(self.pids, "begun"),
                         lambda: dict.fromkeys(self.model.processes, "begun"))

    def edit(self):
        job = self.pick(lambda job: job.kind != "message", lambda job: not job.schedule
                        and (job.live or self.rng.random() < 0.2))
        if not job:
            return
        other = self.command_form("once")
        changes = self.some(0.4, **{key: other[key] for key in ("queue", "slots", "priority")})
        changes |= self.some(0.2, on_failure=self.tag()) | {"tag": other["tag"]}
        if job.kind == "exec" and "restart" not in job.form:
            changes |= self.some(0.15, retry=2, **{"in": None if "in" in job.form else "1h"})
        if not job.name and self.rng.random() < 0.3:
            changes |= self.some_parents(besides=job.parents)
        self.request(["edit", job.id, *words_of(changes), "--", *argv_of(changes)],
                     lambda _: self.model.edit(job, changes))

    def steer(self, verb, jobs, *options, **arguments):
        """It acts on all of the jobs, or on none."""
        numbers = list(dict.fromkeys(job.id for job in jobs if job))

        def act(model):
            for number in numbers:
                getattr(model, verb)(model.jobs[number], **arguments)

        def change(_):
            if len(numbers) > 1:
                act(copy.deepcopy(self.model))
            act(self.model)
        if numbers:
            self.request([verb, *options, *numbers], change)

    def pick_some(self, *suits, **likely):
        return [self.pick(*suits, **likely) for _ in range(self.rng.choice([1, 1, 1, 3]))]

    def cancel(self):
        self.steer("cancel", self.pick_some())

    def pause(self):
        self.steer("pause", self.pick_some(likely=lambda job: job.live and job.kind != "message"),
                   *self.rng.choice([[], ["--until=1h"]]))

    def resume(self):
        self.steer("resume", self.pick_some(likely=lambda job: job.paused))

    def restart_some(self):
        jobs = self.pick_some(
            lambda job: not job.runs and not is_stopping_service(job),
            likely=lambda job: (job.has_begun and job.kind == "exec") or "restart" in job.form)
        # The model acts on one after the other, and to bring one back may bring back the next.
        ended = [job for job in jobs if job and not job.live]
        self.steer("restart", [job for job in jobs if job and job.live] + ended[:1])

    def kill(self):
        job = self.pick(lambda job: not job.runs, lambda job: job.state == "running")
        name = self.rng.choice(["KILL", "USR1"])
        self.steer("kill", [job], f"--signal={name}", signal=name)

    def retry(self):
        def has_its_schedule(job):
            schedule = self.model.jobs.get(job.schedule)
            return not schedule or (schedule.live and not schedule.cancelling)
        self.steer("retry", [self.pick(lambda job: has_its_schedule(job) and not job.cancelling,
                                       lambda job: not job.live)])

    def remove(self):
        self.steer("remove", [self.pick(
            lambda job: not job.name and job.kind != "schedule" and not job.cancelling,
            lambda job: not job.live)])

    def last_run_of(self, schedule):
        """Once the daemon has as many runs as the model."""
        def record():
            return self.call(manage={"action": pb.ACTION_SHOW,
                                     "jobs": [str(schedule.id)]})[0].records[0]
        self.await_equal(lambda: {"runs": record().runs}, lambda: {"runs": schedule.total_runs})
        return record().last_run

    def start(self):
        def is_likely(job):
            return (job.state in LIVE[:2] and job.kind != "message") or "restart" in job.form
        if job := self.pick(lambda job: not is_stopping_service(job), is_likely):
            self.request(["start", job.id], lambda output: self.model.start(
                job, lambda: int(output() or self.last_run_of(job))))

    def fire(self):
        if job := self.pick(lambda job: job.kind == "schedule" and "on" in job.form and job.live):
            self.request(["emit", job.form["on"]],
                         lambda _: self.model.fire(job, lambda: self.last_run_of(job)))

    def set_queue(self):
        name, limit, hook = self.rng.choice(list(QUEUES)), self.rng.randint(1, 4), self.tag()
        devices = tuple(self.rng.sample("abcd", limit))
        choices = [("--pause", {"paused": True}), *[("--resume", {"paused": False})] * 3,
                   (f"--limit={limit}", {"limit": limit}),
                   (f"--on-failure={HOOK.format(hook)}", {"on_failure": hook})]
        if name == "gpu":
            choices += [(f"--assign=DEVICE={','.join(devices)}",
                         {"limit": limit, "devices": devices})]
        word, settings = self.rng.choice(choices)
        self.request(["queue", name, word], lambda _: self.model.set_queue(name, **settings))

    def change_entries(self):
        entries = {}
        for name, sort in FILED.items():
            form = self.entries.get(name)
            if self.rng.random() < 0.3:
                form = self.command_form(sort) if self.rng.random() < 0.7 else None
                if form and sort == "schedule":
                    form |= {"on": "tidy", "overlap": "queue"}
                if form and self.rng.random() < 0.5:
                    form["after"] = [self.rng.choice(["setup", "web"])]
            if form:
                entries[name] = form | {"after": [parent for parent in form.get("after", [])
                                                  if parent in entries]}
        self.entries = entries

    def apply(self):
        self.change_entries()
        entries, limits = dict(self.entries), self.some(0.4, wide=self.rng.randint(1, 4))
        if self.rng.random() < 0.15:
            entries["faulty"] = self.command_form("once") | self.rng.choice(
                [{"after": ["nowhere"]}, {"slots": 9}])
        jobs = {name: {key: value for key, value in options_of(form).items() if value != []}
                | {"run": argv_of(form)} for name, form in entries.items()}
        Path("jobs.yaml").write_text(json.dumps(
            {"jobs": jobs, "queues": {name: {"limit": limit} for name, limit in limits.items()}}))
        self.history.append(f"jobs.yaml: {entries} {limits}")

        def check_plan(output):
            verbs = self.model.plan(entries, limits)[0]
            self.assertCountEqual(output().splitlines(),
                                  [f"{verb} {name}" for name, verb in verbs.items()])

        def change(output):
            if not self.model.disk_is_full:
                check_plan(output)
            self.model.apply(entries, limits, lambda name: max(
                record.id for record in self.listing()
                if record.name == name and not record.schedule))

        if self.request(["apply", "jobs.yaml"], change):
            self.compare()
            self.request(["apply", "--dry-run", "jobs.yaml"], check_plan)
            # What is left to do is to try again a service or a schedule that was skipped at once.
            for name in self.model.plan(entries, limits)[0]:
                self.assertEqual(self.model.named(name).state, "skipped")

    def open_gate(self, attempt, succeeds):
        self.history.append(f"{attempt} exits {'well' if succeeds else 'badly'}")
        pid = self.pids.pop(attempt)
        with os.fdopen(os.pidfd_open(pid)) as process:
            Path(f"gates/{pid}").write_text("ok\n" if succeeds else "")
            os.unlink(f"gates/{pid}")
            select.select([process], [], [])
        self.model.exit(attempt, "ok" if succeeds else "failed")

    def let_one_exit(self):
        attempts = [key for key in sorted(self.pids) if not self.model.processes[key].paused]
        if self.rng.random() < 0.5:
            attempts = [key for key in attempts if key[0] in self.lately] or attempts
        if attempts:
            self.open_gate(self.rng.choice(attempts), self.rng.random() < 0.55)

    def finish_one(self):
        self.let_one_exit()
        self.model.take_results()
