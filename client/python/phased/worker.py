"""A worker process: it runs the tasks of one queue."""

from __future__ import annotations

import asyncio
import inspect
import os
import signal
import sys
import traceback
from collections.abc import Awaitable, Mapping
from enum import IntEnum
from types import FrameType
from typing import Any

from . import _worker
from .app import Queue
from .running import Attempt, Permanent, Retry, Stopped, running
from .task import Task
from .values import decode, encode

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_SIGNAL = signal.SIGRTMIN + 1
LONGEST_TRACEBACK = 60_000
CALL_KEYS = frozenset(("task", "args", "kwargs"))

Tasks = Mapping[str, Task[..., Any]]


class Exit(IntEnum):
    """How a worker process ends on purpose. A task that ends it is unlikely to use these."""

    FINISHED = 113
    RETIRED = 114
    REFUSED = 115


class BadMessage(Permanent):
    """No task of the queue can take the message."""


def parse(tasks: Tasks, data: bytes) -> tuple[Task[..., Any], list[Any], dict[str, Any]]:
    try:
        message = decode(data)
    except ValueError as error:
        raise BadMessage(f"the message is not JSON: {error}") from None
    if isinstance(message, dict) and message.keys() <= CALL_KEYS:
        name = message.get("task")
        args, kwargs = message.get("args", []), message.get("kwargs", {})
        if isinstance(name, str):
            if name not in tasks:
                raise BadMessage(f"unknown task {name!r}; the queue has {', '.join(tasks)}")
            if not isinstance(args, list) or not isinstance(kwargs, dict):
                raise BadMessage('"args" must be an array, and "kwargs" an object')
            return tasks[name], args, kwargs
    if len(tasks) > 1:
        raise BadMessage('the message must be {"task": NAME, "args": [...], "kwargs": {...}}, '
                         "as the queue has several tasks")
    return next(iter(tasks.values())), [message], {}


def call(tasks: Tasks, data: bytes) -> Any:
    task, args, kwargs = parse(tasks, data)
    try:
        return task.function(*args, **kwargs)
    except TypeError:
        try:
            task.check(args, kwargs)
        except TypeError as error:
            raise BadMessage(str(error)) from None
        raise


def complete(lease: int, value: object) -> None:
    try:
        result = encode(value)
    except (TypeError, ValueError) as error:
        raise Permanent(f"the task's result is not JSON: {error}") from None
    _worker.complete(lease, result)


def fail(attempt: Attempt, error: BaseException) -> None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    report = traceback.TracebackException(type(error), error, frames)
    text = "".join(report.format())
    if len(text) > LONGEST_TRACEBACK:
        text = f"{text[:LONGEST_TRACEBACK // 2]}\n[...]\n{text[-LONGEST_TRACEBACK // 2:]}"
    summary = next(line for line in report.format_exception_only() if not line.startswith(" "))
    reason = " ".join(summary.replace("\0", " ").split())
    print(f"phased: job {attempt.id}, attempt {attempt.attempt}, failed:\n{printable(text)}",
          end="", file=sys.stderr)
    _worker.fail(attempt._lease, reason.encode(errors="backslashreplace"),
                 text.encode(errors="backslashreplace"),
                 isinstance(error, Permanent), error.delay_ns if isinstance(error, Retry) else -1)


def printable(text: str) -> str:
    """An error may quote a message, whose control characters must not reach a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


class PlainWorker:
    """Runs one task at a time in the main thread, where a signal can stop it."""

    def __init__(self, queue: Queue) -> None:
        self.queue, self.tasks = queue.name, queue.tasks
        self.in_task = self.stopped = False
        self.loop: asyncio.AbstractEventLoop | None = None
        signal.signal(STOP_SIGNAL, self.stop)

    def stop(self, number: int, frame: FrameType | None) -> None:
        self.stopped = True
        if self.in_task:
            self.in_task = False
            raise Stopped("the job has timed out or was cancelled")

    def wait_for(self, awaitable: Awaitable[Any]) -> Any:
        if self.loop is None:
            self.loop = asyncio.new_event_loop()
        future = asyncio.ensure_future(awaitable, loop=self.loop)
        try:
            return self.loop.run_until_complete(future)
        finally:
            if future.cancel():
                self.loop.run_until_complete(asyncio.wait([future]))

    def attempt(self, attempt: Attempt, data: bytes) -> None:
        running.set(attempt)
        try:
            try:
                self.in_task = True
                if self.stopped:
                    raise Stopped("the job ended before its task began")
                value = call(self.tasks, data)
                if inspect.iscoroutine(value):
                    value = self.wait_for(value)
            finally:
                self.in_task = False
            complete(attempt._lease, value)
        except BaseException as error:
            fail(attempt, error)

    def run(self) -> None:
        ended = False
        while not ended:
            news, ended = _worker.take(True)
            for lease, job, number, data in news:
                if data is not None:
                    self.attempt(Attempt(job, number, self.queue, lease), data)


class AsyncWorker:
    """Runs many async tasks at once."""

    def __init__(self, queue: Queue) -> None:
        self.queue, self.tasks = queue.name, queue.tasks
        self.held: dict[int, asyncio.Task[None]] = {}

    async def attempt(self, attempt: Attempt, data: bytes) -> None:
        running.set(attempt)
        try:
            complete(attempt._lease, await call(self.tasks, data))
        except BaseException as error:
            fail(attempt, error)
        finally:
            del self.held[attempt._lease]

    def take(self, ended: asyncio.Event) -> None:
        loop = asyncio.get_running_loop()
        news, last = _worker.take(False)
        for lease, job, number, data in news:
            if data is None:
                # Behind the task's first step: one that is cancelled before it never runs.
                loop.call_soon(self.held[lease].cancel)
            else:
                attempt = Attempt(job, number, self.queue, lease)
                self.held[lease] = loop.create_task(self.attempt(attempt, data))
        if last:
            ended.set()

    async def run(self, fds: tuple[int, int]) -> None:
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        for fd in fds:
            loop.add_reader(fd, self.take, ended)
        self.take(ended)
        await ended.wait()
        for fd in fds:
            loop.remove_reader(fd)
        await asyncio.gather(*self.held.values())


def restore_signals() -> None:
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def work(queue: Queue) -> Exit:
    signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda number, frame: _worker.finish())
    os.register_at_fork(after_in_child=restore_signals)

    plain = None if queue.is_async else PlainWorker(queue)
    fds = _worker.start(queue.name, queue.window, queue.lease_ns or 0, STOP_SIGNAL if plain else 0)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
    if plain:
        plain.run()
    else:
        asyncio.run(AsyncWorker(queue).run(fds))

    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    error, retired = _worker.close()
    if error:
        print(f"phased: queue {queue.name}: {error}", file=sys.stderr)
        return Exit.REFUSED
    return Exit.RETIRED if retired else Exit.FINISHED
