"""The tasks of a program, by queue."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar, overload

from .client import Client
from .task import Task
from .values import Duration, nanoseconds

P = ParamSpec("P")
R = TypeVar("R")

DEFAULT_CONCURRENCY = 10


@dataclass
class Queue:
    """What a worker of one queue needs to know."""

    name: str
    tasks: dict[str, Task[..., Any]] = field(default_factory=dict)
    schedules: list[Task[..., Any]] = field(default_factory=list)
    concurrency: int | None = None
    lease_ns: int | None = None

    @property
    def is_async(self) -> bool:
        return all(task.is_async for task in self.tasks.values())

    @property
    def window(self) -> int:
        return self.concurrency or (DEFAULT_CONCURRENCY if self.is_async else 1)

    def add(self, task: Task[..., Any], concurrency: int | None, lease_ns: int | None) -> None:
        if task.name in self.tasks:
            raise ValueError(f"queue {self.name} already has a task named {task.name}: "
                             "give one of them another name=")
        concurrency = self._agree("concurrency", self.concurrency, concurrency)
        lease_ns = self._agree("lease", self.lease_ns, lease_ns)
        if concurrency and concurrency > 1 and not (task.is_async and self.is_async):
            raise ValueError(f"queue {self.name} has a plain task, so a process runs one task at "
                             "a time: leave concurrency= out, and use -j for more processes")
        self.tasks[task.name] = task
        self.concurrency, self.lease_ns = concurrency, lease_ns

    def _agree(self, setting: str, old: int | None, new: int | None) -> int | None:
        if new is not None and (not isinstance(new, int) or new <= 0):
            raise ValueError(f"the {setting} of queue {self.name} cannot be {new!r}")
        if old and new and old != new:
            raise ValueError(f"the tasks of queue {self.name} disagree on its {setting}")
        return new or old


class App:
    """A set of tasks. `python3 -m phased MODULE:APP` runs their jobs."""

    def __init__(self, client: Client | None = None) -> None:
        self.client = client or Client()
        self.queues: dict[str, Queue] = {}

    @overload
    def task(self, function: Callable[P, R], /) -> Task[P, R]: ...

    @overload
    def task(self, /, *, queue: str = ..., name: str | None = ..., retry: int | None = ...,
             backoff: Duration | None = ..., timeout: Duration | None = ...,
             priority: int | None = ..., cron: str | None = ..., every: Duration | None = ...,
             tz: str | None = ..., concurrency: int | None = ...,
             lease: Duration | None = ...) -> Callable[[Callable[P, R]], Task[P, R]]: ...

    def task(self, function: Callable[..., Any] | None = None, /, *, queue: str = "default",
             name: str | None = None, retry: int | None = None,
             backoff: Duration | None = None, timeout: Duration | None = None,
             priority: int | None = None, cron: str | None = None,
             every: Duration | None = None, tz: str | None = None,
             concurrency: int | None = None, lease: Duration | None = None) -> Any:
        """Makes a plain or an async function a task. docs/python.md describes the keywords."""
        given = {"retry": retry, "backoff": backoff, "timeout": timeout, "priority": priority}
        options = {key: value for key, value in given.items() if value is not None}
        lease_ns = None if lease is None else nanoseconds(lease)
        for duration in backoff, timeout:  # a mistake shows at import, not at the first put
            nanoseconds(duration or 0)
        scheduled = cron is not None or every is not None
        if tz is not None and not scheduled:
            raise ValueError("tz= is for a task with cron= or every=")

        def register(function: Callable[P, R]) -> Task[P, R]:
            if not callable(function):
                raise TypeError(f"a task is a function, not {function!r}; a queue is queue=NAME")
            task = Task(self.client, function, name or function.__name__, queue, options)
            if scheduled:
                task.check((), {})
            home = self.queues.get(queue, Queue(queue))
            home.add(task, concurrency, lease_ns)
            self.queues[queue] = home
            if scheduled:
                home.schedules.append(task.options(cron=cron, every=every, tz=tz, replace=True,
                                                   name=f"{queue}.{task.name}"))
            return task

        return register if function is None else register(function)
