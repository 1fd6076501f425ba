"""A function that can be put in a queue."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

from .client import Client, Job
from .values import Option

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class Task(Generic[P, R]):
    """Made by App.task(). Calling it runs the function here and now."""

    def __init__(self, client: Client, function: Callable[P, R], name: str, queue: str,
                 options: Mapping[str, Option]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.name = name
        self.queue = queue
        self.is_async = inspect.iscoroutinefunction(function)
        self._client = client
        self._options = options
        self._signature = inspect.signature(function, follow_wrapped=False)
        self._fitting_counts: set[int] = set()  # of positional arguments, as binding is slow

    def __repr__(self) -> str:
        return f"<phased.Task {self.name} of queue {self.queue}>"

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def check(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """Raises TypeError if the function does not take those arguments."""
        if not kwargs and len(args) in self._fitting_counts:
            return
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        if not kwargs:
            self._fitting_counts.add(len(args))

    def _message(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        self.check(args, kwargs)
        if kwargs:
            return {"task": self.name, "args": args, "kwargs": kwargs}
        return {"task": self.name, "args": args}

    def options(self, **options: Option) -> Task[P, R]:
        """The same task, whose puts have these options of `phasectl put` too."""
        task = copy.copy(self)
        task.queue = options.pop("queue", self.queue)
        task._options = {**self._options, **options}
        return task

    def put(self, /, *args: P.args, **kwargs: P.kwargs) -> Job:
        """Stores a call for a worker to make. It is on disk when this returns."""
        return self._client.put(self.queue, self._message(args, kwargs), **self._options)

    async def put_async(self, /, *args: P.args, **kwargs: P.kwargs) -> Job:
        message = self._message(args, kwargs)
        return await self._client.put_async(self.queue, message, **self._options)

    def put_many(self, calls: Iterable[tuple[Any, ...] | list[Any]]) -> list[Job]:
        """Stores a call for each tuple of arguments: all of them, or none."""
        messages: list[dict[str, Any]] = []
        for args in calls:
            try:
                if not isinstance(args, (tuple, list)):
                    raise TypeError(f"a call is a tuple of arguments, such as ({args!r},)")
                messages.append(self._message(args, {}))
            except TypeError as error:
                raise TypeError(f"item {len(messages)}: {error}") from None
        return self._client.put_many(self.queue, messages, **self._options)
