"""What the manual says of stored jobs, as a program. It knows of no daemon.

A `Store` is what a backup holds. The rest of a `Model` is what outlives the daemon: the commands'
processes, the results that wait in the ledger, and the hooks that have run.
"""

from collections import Counter
from dataclasses import dataclass, field

LIVE = ("waiting", "queued", "running")
FAILURES = ("failed", "interrupted")
PARENTS = ("after", "after-any")


class Refused(Exception):
    """The request must fail, and change nothing."""


def require(condition):
    if not condition:
        raise Refused


@dataclass
class Queue:
    limit: int
    devices: tuple = ()
    paused: bool = False
    on_failure: str = ""


@dataclass
class Job:
    id: int
    form: dict  # long options, and a `tag` that its command or its hooks print
    kind: str = "exec"
    name: str = ""  # only the jobs file gives names
    schedule: int = 0
    replaces: int = 0
    state: str = "waiting"
    attempts: int = 0
    failures: int = 0
    paused: bool = False
    cancelling: bool = False
    restarting: bool = False
    forced: bool = False  # needs no room in its queue
    backs_off: bool = False
    failure_told: bool = False  # a service's, which has not recovered since
    triggered: bool = False  # a schedule: it listens
    runs: list = field(default_factory=list)  # the live ones, in their turns
    total_runs: int = 0
    last_run: int = 0
    queue: str = ""  # these three are the running attempt's
    slots: int = 0
    devices: tuple = ()

    @property
    def live(self):
        return self.state in LIVE

    @property
    def parents(self):
        return [] if self.schedule else [each for key in PARENTS for each in self.form.get(key, [])]

    @property
    def has_begun(self):
        if self.kind == "schedule":
            return self.triggered
        if self.kind == "message":
            return self.attempts > 0
        return self.state == "running" or self.failures > 0


@dataclass
class Process:
    tag: str
    devices: tuple
    paused: bool = False
    is_lost: bool = False  # its keeper has died
    signals: frozenset = frozenset()  # that it has been sent


@dataclass
class Store:
    queues: dict = field(default_factory=dict)
    jobs: dict = field(default_factory=dict)
    tokens: dict = field(default_factory=dict)
    hooks: list = field(default_factory=list)  # that have yet to run


class Model:
    """A request that makes a job takes `new_id`, a function that it calls once it is accepted."""

    def __init__(self):
        self.store = Store()
        self.processes = {}  # by job and attempt
        self.results = {}  # likewise
        self.told = Counter()
        self.disk_is_full = False

    @property
    def jobs(self):
        return self.store.jobs

    def live_jobs(self):
        return [job for job in self.jobs.values() if job.live]

    def is_live(self, number):
        return number in self.jobs and self.jobs[number].live

    def named(self, name):
        return max((job for job in self.jobs.values() if job.name == name),
                   key=lambda job: (job.live, job.id), default=None)

    def process_of(self, job):
        return self.processes[job.id, job.attempts + 1]

    def fits(self, form):
        queue = self.store.queues.get(form.get("queue"), Queue(1))
        return form.get("slots", 1) <= queue.limit

    # What happens by itself

    def end(self, job, state):
        job.state, job.failures, job.replaces = state, 0, 0
        job.paused = job.cancelling = job.restarting = job.forced = job.backs_off = False
        if job.schedule:
            self.jobs[job.schedule].runs.remove(job.id)
        job.failure_told = False
        self.add_hook(job, state)

    def add_hook(self, job, state):
        hook = job.form.get("on-success") if state == "ok" else None
        if state in FAILURES:
            queue = self.store.queues.get(job.form.get("queue"), Queue(1))
            hook = job.form.get("on-failure") or queue.on_failure
        if hook:
            self.store.hooks.append(f"{job.id} {state} {hook}")

    def awaits_parents(self, job):
        return not job.has_begun and any(map(self.is_live, job.parents))

    def has_broken_parent(self, job):
        return not job.has_begun and not job.schedule and any(
            self.jobs[parent].state not in (*LIVE, "ok")
            for parent in job.form.get("after", []) if parent in self.jobs)

    def awaits_its_turn(self, job):
        schedule = self.jobs.get(job.schedule)
        return schedule and schedule.form["overlap"] != "allow" and schedule.runs[0] != job.id

    def advance(self, job):
        job.state = "waiting"
        if self.is_live(job.replaces):
            return
        job.replaces = 0
        if job.cancelling:
            if not job.runs:
                self.end(job, "cancelled")
        elif self.has_broken_parent(job):
            self.end(job, "skipped")
        elif self.awaits_parents(job) or ("in" in job.form and not job.triggered):
            job.forced = False
        elif job.kind == "schedule":
            job.triggered = True
        elif job.paused:
            job.forced = False
        elif job.backs_off or self.awaits_its_turn(job):
            pass
        elif self.fits(job.form):
            job.state = "queued"
        else:
            self.end(job, "failed")

    def line(self, name, kind="exec"):
        return sorted((job for job in self.live_jobs() if job.state == "queued"
                       and job.kind == kind and job.form.get("queue", "") == name),
                      key=lambda job: (not job.forced, -job.form["priority"], job.id))

    def free_devices(self, queue):
        held = {device for job in self.live_jobs() if job.state == "running"
                for device in job.devices}
        return tuple(device for device in queue.devices if device not in held)

    def dispatch(self, name, queue):
        """None passes the first in line, so none starves."""
        for job in self.line(name):
            slots = job.form["slots"]
            used = sum(other.slots for other in self.live_jobs()
                       if other.state == "running" and other.queue == name)
            devices = self.free_devices(queue)[:slots]
            if not job.forced and (queue.paused or used + slots > queue.limit):
                return
            if queue.devices and len(devices) < slots:
                return
            job.state, job.queue, job.slots, job.devices = "running", name, slots, devices
            self.processes[job.id, job.attempts + 1] = Process(job.form["tag"], devices)

    def settle(self):
        before = None
        while before != (before := [(job.id, job.state) for job in self.live_jobs()]):
            for job in self.live_jobs():
                if job.state != "running":
                    self.advance(job)
        if self.disk_is_full:
            return
        for job in self.live_jobs():
            if job.state == "running" and (job.cancelling or job.restarting):
                self.stop(self.process_of(job))
        for name, queue in (self.store.queues | {"": Queue(10_000)}).items():
            self.dispatch(name, queue)
        self.told.update(self.store.hooks)
        self.store.hooks.clear()
        self.results.clear()

    # The end of an attempt

    def end_attempt(self, job, state):
        service = job.form.get("restart")
        goes_on = state in FAILURES or (state == "ok" and service == "always")
        keeps_its_place = job.form.get("queue", "") == job.queue and job.form["slots"] <= job.slots
        job.attempts += 1
        job.state, job.forced = "waiting", job.restarting and keeps_its_place
        if job.cancelling:
            self.end(job, "cancelled" if service and goes_on else state)
        elif job.restarting:
            job.restarting = job.failure_told = False
        elif goes_on and (service or job.failures < job.form["retry"]):
            job.failures += 1
            job.backs_off = job.form["backoff"] != "0s"
            if state == "ok":
                job.failure_told = False
            elif service and state != "interrupted" and not job.failure_told:
                job.failure_told = True
                self.add_hook(job, state)
        else:
            self.end(job, state)

    def exit(self, attempt, state):
        """The result is the keeper's, until `take_results`."""
        process = self.processes.pop(attempt)
        if process.is_lost:
            state = "interrupted"
        elif "TERM" in process.signals:
            state = "cancelled"
        self.results[attempt] = state

    def take_results(self):
        for (number, attempt), state in self.results.items():
            job = self.jobs.get(number)
            if job and job.state == "running" and attempt == job.attempts + 1:
                self.end_attempt(job, state)

    def work(self, job, succeeds):
        job.attempts += 1
        if succeeds or job.failures >= job.form["retry"]:
            self.end(job, "ok" if succeeds else "failed")
        else:
            job.failures += 1
            job.state, job.backs_off = "waiting", True

    def stop(self, process):
        process.signals |= {"TERM"}
        process.paused = False

    def lose_keeper(self):
        for process in self.processes.values():
            self.stop(process)
            process.is_lost = True

    def recover(self, ledger_is_lost=False):
        """A new daemon, whose store may be older than the ledger."""
        for job in self.live_jobs():
            job.runs.sort(key=lambda run: (self.jobs[run].state != "running", run))
        self.take_results()
        for (number, attempt), process in self.processes.items():
            job = self.jobs.get(number)
            known = job and job.attempts + (job.state == "running")
            if job and attempt > known:
                job.attempts = attempt
                self.stop(process)
        for job in self.live_jobs():
            if job.state != "running":
                continue
            process = self.processes.get((job.id, job.attempts + 1))
            if process:
                process.paused = job.paused and "TERM" not in process.signals
            elif ledger_is_lost:
                self.end_attempt(job, "interrupted")
            else:
                job.state, job.restarting = "waiting", False
                job.forced = job.forced and job.form.get("queue", "") == job.queue

    # Requests

    def check(self, form, former_parents=()):
        require(self.fits(form))
        require(all(self.jobs[parent].form.get("restart") != "always"
                    for parent in form.get("after", []) if parent not in former_parents))

    def insert(self, job):
        assert job.id not in self.jobs, f"the id of {self.jobs[job.id]} was given again"
        self.jobs[job.id] = job

    def add(self, kind, form, new_id):
        self.check(form)
        require(not self.disk_is_full)
        self.insert(Job(new_id(), form, kind))

    def add_run(self, schedule, new_id):
        schedule.total_runs += 1
        schedule.last_run = new_id()
        if "slots" not in schedule.form:
            self.insert(Job(schedule.last_run, schedule.form, "message"))
            return
        self.insert(Job(schedule.last_run, schedule.form, schedule=schedule.id))
        schedule.runs.append(schedule.last_run)

    def fire(self, schedule, new_id):
        is_skipped = schedule.runs and schedule.form["overlap"] == "skip"
        if schedule.triggered and not (schedule.paused or schedule.cancelling or is_skipped):
            self.add_run(schedule, new_id)

    def ancestors(self, numbers):
        found, pending = set(), list(numbers)
        while pending:
            if (number := pending.pop()) not in found and number in self.jobs:
                found.add(number)
                pending += self.jobs[number].parents
        return found

    def change(self, job, form):
        if ("in" in form) != ("in" in job.form):
            job.triggered = False
        if job.state != "running" and form.get("queue") != job.form.get("queue"):
            job.forced = False
        job.form = form

    def edit(self, job, changes):
        require(job.kind != "message" and not job.schedule and not job.cancelling)
        require("slots" in job.form)
        form = job.form | changes
        form |= {key: job.form.get(key, []) + changes[key] for key in PARENTS if key in changes}
        self.check(form, job.parents)
        require(job.id not in self.ancestors(Job(0, form).parents))
        self.change(job, {key: value for key, value in form.items() if value is not None})

    def cancel(self, job, even_unstored=True):
        job.cancelling = job.live
        for run in job.runs:
            if not self.jobs[run].cancelling:
                self.cancel(self.jobs[run], even_unstored)
        if job.state == "running" and even_unstored:
            self.stop(self.process_of(job))

    def revive(self, job):
        job.state = "waiting"
        job.triggered = job.triggered and job.kind != "schedule"
        if job.schedule:
            self.jobs[job.schedule].runs.append(job.id)
        for other in list(self.jobs.values()):
            if other.state == "skipped" and job.id in other.form.get("after", []) and (
                    not other.name or self.named(other.name) is other):
                self.revive(other)

    def retry(self, job):
        require(not job.live and not (job.name and self.named(job.name).live))
        self.revive(job)

    def remove(self, job):
        require(not job.live and not any(job.id in other.parents for other in self.live_jobs()))
        del self.jobs[job.id]

    def check_steerable(self, job):
        require(job.live and job.kind != "message" and not job.cancelling)

    def pause(self, job):
        self.check_steerable(job)
        job.paused = True
        if job.state == "running":
            self.process_of(job).paused = "TERM" not in self.process_of(job).signals

    def resume(self, job):
        self.check_steerable(job)
        job.paused = False
        if job.state == "running":
            self.process_of(job).paused = False

    def start_anew(self, job):
        """Whether it is a service that has ended, which then comes back."""
        if job.live or "restart" not in job.form:
            return False
        require(not self.has_broken_parent(job))
        self.retry(job)
        return True

    def start(self, job, new_id):
        if self.start_anew(job):
            return
        self.check_steerable(job)
        require(job.state != "running" and not self.awaits_parents(job) and not job.replaces)
        if job.kind == "schedule":
            self.add_run(job, new_id)
            self.jobs[job.last_run].forced = "slots" in job.form
            return
        queue = self.store.queues.get(job.form.get("queue"), Queue(1))
        require(not queue.devices or len(self.free_devices(queue)) >= job.form["slots"])
        job.paused = job.backs_off = False
        job.forced = job.triggered = True

    def restart(self, job):
        if self.start_anew(job):
            return
        self.check_steerable(job)
        require(job.state == "running" or job.failures > 0)
        job.backs_off = False
        if job.state == "running":
            self.resume(job)
            job.restarting = True

    def kill(self, job, signal):
        require(job.state == "running")
        if signal == "KILL":
            self.exit((job.id, job.attempts + 1), "failed")
            self.take_results()
        else:
            self.process_of(job).signals |= {signal}

    def check_limit(self, name, limit, spared=()):
        require(limit >= self.store.queues[name].limit or not any(
            job.form.get("queue") == name and job.form.get("slots", 1) > limit
            for job in self.live_jobs() if job.id not in spared))

    def set_queue(self, name, **settings):
        queue = self.store.queues[name]
        if "limit" in settings:
            self.check_limit(name, settings["limit"])
            require(settings["limit"] <= len(settings.get("devices", queue.devices))
                    or not queue.devices)
        vars(queue).update(settings)

    # The jobs file, whose `after` has names, and only of jobs above

    def differs(self, job, wanted):
        parents = [self.jobs[number] for number in job.parents]
        unnamed = [parent for parent in parents if parent.name not in wanted.get("after", [])]
        return (job.form | {"after": None} != wanted | {"after": None}
                or len(parents) - len(unnamed) < len(wanted.get("after", []))
                or any(parent.live or job.state == "skipped" for parent in unnamed))

    def plan_entry(self, name, wanted, has_new_parent):
        """The verb that is printed, and whether it becomes a new job."""
        job = self.named(name)
        if not job:
            return "add", True
        if self.differs(job, wanted):
            return "update", not job.live or job.cancelling
        if job.live and not job.cancelling:
            return None, False
        if "restart" in wanted or "on" in wanted:
            comes_back = job.state != "ok"
        elif job.attempts > 0 or job.state == "running":
            comes_back = False
        elif job.state == "skipped":
            comes_back = has_new_parent
        else:
            comes_back = job.state == "cancelled" or job.cancelling
        return "add" if comes_back else None, comes_back

    def plan(self, entries, limits):
        """The verb for each name that has one, and the names that get new jobs."""
        verbs, new = {}, set()
        for name, wanted in entries.items():
            parents = set(wanted.get("after", []))
            queue = wanted.get("queue")
            require(parents <= set(entries))
            require(wanted["slots"] <= limits[queue] if queue in limits else self.fits(wanted))
            verbs[name], is_new = self.plan_entry(name, wanted, bool(parents & new))
            if is_new:
                new.add(name)
        filed = [job for job in self.live_jobs() if job.name and not job.cancelling]
        verbs |= {job.name: "remove" for job in filed if job.name not in entries}
        for queue, limit in limits.items():
            self.check_limit(queue, limit, spared={job.id for job in filed})
        return {name: verb for name, verb in verbs.items() if verb}, new

    def apply(self, entries, limits, new_id):
        verbs, new = self.plan(entries, limits)
        for name, limit in limits.items():
            vars(self.store.queues[name]).update(limit=limit, on_failure="")
        for name, wanted in entries.items():
            job, parents = self.named(name), wanted.get("after", [])
            form = wanted | {"after": [self.named(parent).id for parent in parents]}
            if name in new:
                self.insert(Job(new_id(name), form, "schedule" if "on" in form else "exec", name,
                                replaces=job.id if job and job.live else 0))
            elif name in verbs:
                self.change(job, form)
                if "restart" in form and job.has_begun:
                    self.restart(job)
                    job.failures = 0
            elif job.live and not job.cancelling and new & set(parents):
                self.change(job, form)
        for name in verbs.keys() - entries.keys():
            self.cancel(self.named(name), even_unstored=False)
