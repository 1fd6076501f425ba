"""What phasectl does, as calls. Records are the dictionaries that `phasectl --json` prints."""

from __future__ import annotations

import builtins
import errno
import json
import os
import subprocess
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from ._native import NO_START, Event, Handle
from .errors import Error, JobFailed
from .requests import Pool, Start, with_options, with_setting, with_timeout
from .values import (Duration, Option, decode_or_text, encode, encode_each, nanoseconds,
                     option_texts)

T = TypeVar("T")
Record = dict[str, Any]
Path = str | os.PathLike[str]

# In the order of phase.h.
_STATES = ("waiting", "queued", "running", "ok", "failed", "timeout", "cancelled", "skipped",
           "interrupted")
_CANCEL, _RETRY, _REMOVE, _START, _PAUSE, _RESUME, _RESTART, _KILL = range(1, 9)
_LOGGED_PARTS = (2, 3, 5)  # output, errors and a result
_PLAN_EVENT = 6

_WAITS_AT_ONCE = 1000


class Job:
    """A stored job. `await job` gives its result."""

    __slots__ = ("client", "id")

    def __init__(self, client: Client, id: int) -> None:
        self.client = client
        self.id = id

    def __repr__(self) -> str:
        return f"<phased.Job {self.id}>"

    def __index__(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __await__(self) -> Generator[Any, None, Any]:
        return self.client.result_async(self).__await__()

    def result(self, timeout: Duration | None = None) -> Any:
        """Waits for the job's end. Raises JobFailed, or TimeoutError, which leaves the job be."""
        return self.client.result(self, timeout)

    def show(self) -> Record:
        return self.client.show(self)

    def cancel(self) -> None:
        self.client.cancel(self)

    def retry(self) -> None:
        self.client.retry(self)


Reference = Job | int | str  # a job, its id or its name


def _text(job: Reference) -> str:
    return job if isinstance(job, str) else str(job.__index__())


def _words(argv: Sequence[str]) -> Sequence[str]:
    if isinstance(argv, (str, bytes)):
        raise TypeError('a command is a list of words, such as ["sh", "-c", "..."]')
    return argv


def _input(item: Path | Sequence[Path]) -> bytes:
    values = [item] if isinstance(item, (str, bytes, os.PathLike)) else item
    encoded = [os.fsencode(value) for value in values]
    if not encoded or any(b"\0" in value for value in encoded):
        raise ValueError(f"an input is one or more values with no NUL, not {item!r}")
    return b"\0".join(encoded)


def _start_add(argv: Sequence[str]) -> Start:
    return with_setting(lambda handle, then: handle.exec(_words(argv), then), Handle.set_detached)


def _result_of(event: Event) -> Any:
    state = _STATES[event.state]
    if state != "ok":
        reason = event.errors.decode(errors="replace")
        if not reason and event.exit_code > 0:
            reason = f"exit status {event.exit_code}"
        raise JobFailed(event.job, state, reason, event.data.decode(errors="replace"))
    if event.cut:
        raise Error(errno.EMSGSIZE, f"only the first {len(event.data)} bytes of the result of job "
                                    f"{event.job} were kept: log() gives them")
    return decode_or_text(event.data) if event.data else None


def _start_wait(job: Reference, timeout: Duration | None) -> Start:
    text = _text(job)
    return with_timeout(lambda handle, then: handle.await_job(text, then), timeout)


def _put_options(options: dict[str, Option]) -> dict[str, Option]:
    """libphase delays a message only by a duration."""
    at = options.pop("at", None)
    if at is None:
        return options
    if not isinstance(at, datetime) or options.get("delay") is not None:
        raise TypeError("for a message, `at` is a datetime, and does not go with `delay`")
    return {**options, "delay": max(at.timestamp() - time.time(), 0)}


def _start_put(queue: str, data: object, options: dict[str, Option]) -> Start:
    message = encode(data)
    return with_options(lambda handle, then: handle.put(queue, message, then),
                        _put_options(options))


class Client:
    """Talks to the user's daemon. It is safe under threads and after a fork.

    The first call connects, and starts the daemon unless `start` is false. A call that loses the
    daemon waits for the next one for as long as `patience`. Keyword options are phasectl's long
    options, with `_` for `-` and `delay` for `--in`. A duration is seconds, or text such as "2m".
    """

    def __init__(self, *, start: bool = True, patience: Duration = 60) -> None:
        self._may_start = start
        self._pool = Pool(0 if start else NO_START, nanoseconds(patience))

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the idle connections. A later call connects again."""
        self._pool.close()

    def _records(self, start: Start) -> builtins.list[Record]:
        # In one document the records share their keys, which are most of their memory.
        texts = self._stream(start, lambda h, event: h.details())
        records: builtins.list[Record] = json.loads(f"[{','.join(texts)}]")
        return records

    def _stream(self, start: Start, pick: Callable[[Handle, Event], T | None]) -> Iterator[T]:
        picked: builtins.list[T | None] = []
        for _ in self._pool.steps([start], lambda h, event: picked.append(pick(h, event))):
            yield from filter(None, picked)
            picked.clear()

    def put(self, queue: str, data: object, /, **options: Option) -> Job:
        """Stores `data` as a JSON message. It is on disk when this returns."""
        return Job(self, self._pool.one(_start_put(queue, data, options)).job)

    async def put_async(self, queue: str, data: object, /, **options: Option) -> Job:
        return Job(self, (await self._pool.one_async(_start_put(queue, data, options))).job)

    def put_many(self, queue: str, items: Iterable[object], /,
                 **options: Option) -> builtins.list[Job]:
        """Stores a message for each item: all of them, or none."""
        messages = encode_each(items)
        if not messages:
            return []
        start = with_setting(lambda h, then: h.put(queue, b"", then),
                             lambda h, id: h.set_inputs(id, messages))
        return self._batch(with_options(start, _put_options(options)), len(messages))

    def _batch(self, start: Start, count: int) -> builtins.list[Job]:
        first = self._pool.one(start).job
        return [Job(self, id) for id in range(first, first + count)]

    def add(self, argv: Sequence[str], /, *, stdin: bytes = b"", **options: Option) -> Job:
        """Stores a command, or with `cron` and the like a schedule."""
        start = _start_add(argv)
        if stdin:
            start = with_setting(start, lambda h, id: h.set_stdin(id, stdin))
        return Job(self, self._pool.one(with_options(start, options)).job)

    def add_each(self, argv: Sequence[str], inputs: Iterable[Path | Sequence[Path]], /,
                 **options: Option) -> builtins.list[Job]:
        """Stores a command for each input, as `add --each` does: all of them, or none.

        An input takes the place of {}, or is appended. The values of a tuple are {1}, {2}...
        """
        if isinstance(inputs, (str, bytes)):
            raise TypeError("the inputs are a list, not one string")
        items = [_input(item) for item in inputs]
        if not items:
            return []
        start = with_setting(_start_add(argv), lambda h, id: h.set_inputs(id, items))
        return self._batch(with_options(start, options), len(items))

    def submit(self, plan: Mapping[str, Any] | Path) -> Job:
        """Stores a plan, or that of a JSON file, as `submit --detach` does. See plan_events()."""
        if not self._may_start:
            self.status()
        path, text = ("-", encode(plan)) if isinstance(plan, Mapping) else (plan, b"")
        # Only phasectl reads a plan's JSON: libphase takes it packed.
        done = subprocess.run(["phasectl", "submit", "--detach", "--", path], input=text,
                              capture_output=True)
        if done.returncode != 0:
            raise Error(errno.EINVAL, os.fsdecode(done.stderr).removeprefix("phasectl: ").strip())
        return Job(self, int(done.stdout))

    def plan_events(self, job: Reference) -> Iterator[Record]:
        """Yields a stored plan's events as they happen, from its first to its last."""
        texts = self._stream(lambda h, each: h.log(_text(job), 0, True, each),
                             lambda h, event: h.details() if event.part == _PLAN_EVENT else None)
        yield from map(json.loads, texts)

    def edit(self, job: Reference, argv: Sequence[str] | None = None, **options: Option) -> None:
        words = None if argv is None else _words(argv)
        self._pool.one(with_options(lambda h, then: h.edit(_text(job), words, then), options))

    def job(self, job: Reference) -> Job:
        """Finds a job by its id or its name."""
        return Job(self, int(self.show(job)["id"]))

    def result(self, job: Reference, timeout: Duration | None = None) -> Any:
        return _result_of(self._pool.one(_start_wait(job, timeout)))

    async def result_async(self, job: Reference, timeout: Duration | None = None) -> Any:
        return _result_of(await self._pool.one_async(_start_wait(job, timeout)))

    def results(self, jobs: Iterable[Reference],
                timeout: Duration | None = None) -> builtins.list[Any]:
        """Gives the results in the order of `jobs`, or raises as the first that failed does."""
        jobs = builtins.list(jobs)
        deadline = None if timeout is None else time.monotonic() + nanoseconds(timeout) / 1e9
        results: builtins.list[Any] = []
        while len(results) < len(jobs):
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            starts = [_start_wait(job, left)
                      for job in jobs[len(results):len(results) + _WAITS_AT_ONCE]]
            events: builtins.list[Event] = []
            self._pool.run(starts, lambda handle, event: events.append(event))
            results += map(_result_of, sorted(events, key=lambda event: event.id))
        return results

    def wait(self, job: Reference, timeout: Duration | None = None) -> Record:
        """Gives the job's record once it has ended, however it did."""
        return self._records(_start_wait(job, timeout))[0]

    def wait_queue(self, queue: str, timeout: Duration | None = None) -> None:
        """Returns when the queue has no job left."""
        self._pool.one(with_timeout(lambda h, then: h.await_queue(queue, then), timeout))

    def show(self, job: Reference) -> Record:
        return self._records(lambda h, then: h.show(_text(job), then))[0]

    def list(self, **options: Option) -> builtins.list[Record]:
        return self._records(with_options(lambda h, each: h.list(each), options))

    def log(self, job: Reference, attempt: int = 0) -> bytes:
        """Gives a command's output and errors, or a message's result: of the last attempt."""
        return b"".join(self._log(job, attempt, False))

    def follow(self, job: Reference) -> Iterator[bytes]:
        """Yields the log of each attempt in pieces as it is written, until the job has ended."""
        return self._log(job, 0, True)

    def _log(self, job: Reference, attempt: int, follow: bool) -> Iterator[bytes]:
        return self._stream(lambda h, each: h.log(_text(job), attempt, follow, each),
                            lambda h, event: event.data if event.part in _LOGGED_PARTS else None)

    def queues(self) -> builtins.list[Record]:
        return self._records(lambda h, each: h.queue(None, each))

    def queue(self, name: str, /, **options: Option) -> Record:
        """Gives a queue's settings and counts, after the changes that the options make."""
        return self._records(with_options(lambda h, each: h.queue(name, each), options))[0]

    def _manage(self, action: int, jobs: Sequence[Reference], options: dict[str, Option],
                until: datetime | None = None) -> None:
        chosen = any(option_texts(options))
        if jobs and chosen:
            raise TypeError(f"give jobs or options to choose by, not both: {', '.join(options)}")
        if not jobs and not chosen:  # an empty list of jobs must not stand for all of them
            return
        names = [_text(job) for job in jobs] or None
        start = with_options(lambda h, then: h.manage(action, names, then), options)
        if until is not None:
            end = round(until.timestamp() * 1e9)
            start = with_setting(start, lambda h, id: h.set_until(id, end))
        self._pool.one(start)

    def cancel(self, *jobs: Reference, **options: Option) -> None:
        """Like those below, it acts on `jobs`, or on those that `queue` and `state` choose."""
        self._manage(_CANCEL, jobs, options)

    def retry(self, *jobs: Reference, **options: Option) -> None:
        self._manage(_RETRY, jobs, options)

    def remove(self, *jobs: Reference, **options: Option) -> None:
        self._manage(_REMOVE, jobs, options)

    def pause(self, *jobs: Reference, until: datetime | None = None, **options: Option) -> None:
        self._manage(_PAUSE, jobs, options, until)

    def resume(self, *jobs: Reference, **options: Option) -> None:
        self._manage(_RESUME, jobs, options)

    def restart(self, *jobs: Reference, **options: Option) -> None:
        self._manage(_RESTART, jobs, options)

    def start(self, job: Reference) -> Job:
        """Starts a job now. For a schedule, it gives the new run."""
        return Job(self, self._pool.one(lambda h, then: h.manage(_START, [_text(job)], then)).job)

    def kill(self, job: Reference, signal: str | int = "TERM") -> None:
        text = signal if isinstance(signal, str) else str(int(signal))
        self._pool.one(with_setting(lambda h, then: h.manage(_KILL, [_text(job)], then),
                                    lambda h, id: h.set_signal(id, text)))

    def emit(self, event: str, data: object = None) -> int:
        """Sends JSON to those who listen, and says how many they are."""
        return self._pool.one(lambda h, then: h.emit(event, encode(data), then)).reached

    def events(self) -> Iterator[Record]:
        """Yields what `phasectl events` prints, from the first `next()` on."""
        texts = self._stream(lambda h, each: h.observe(each), lambda h, event: h.details())
        yield from map(json.loads, texts)

    def apply(self, path: Path, dry_run: bool = False) -> builtins.list[Record]:
        """Makes the daemon match a jobs file, and gives the changes."""
        return self._records(lambda h, each: h.apply(os.fspath(path), dry_run, each))

    def export(self) -> str:
        return self._pool.one(lambda h, then: h.export(then)).data.decode()

    def backup(self, directory: Path) -> None:
        self._pool.one(lambda h, then: h.backup(os.fspath(directory), then))

    def status(self) -> Record:
        return self._records(lambda h, then: h.daemon_status(then))[0]

    def shutdown(self) -> None:
        self._pool.one(lambda h, then: h.shutdown(then))
        self.close()
