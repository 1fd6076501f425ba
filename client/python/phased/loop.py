"""Callbacks in the order of Node's event loop."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ._native import Event, Handle
from .requests import Callback, error_of
from .values import Duration, decode_or_text, encode, nanoseconds

Path = str | os.PathLike[str]

_CHANGES = ("missed", "created", "modified", "removed")  # in the order of phase.h


def _raise(event: Event) -> None:
    raise error_of(event)


def _plain(callback: Callable[..., object] | None, args: tuple[object, ...] = ()) -> Callback:
    if callback is None:
        return None
    function = callback
    return lambda event: function(*args)


class Pending:
    """A job of a Loop. Its methods return it, so that calls can be chained."""

    def __init__(self, handle: Handle, id: int) -> None:
        self._handle = handle
        self._id = id
        self.missed = 0  # of every(): the beats that passed unfired before the latest one
        handle.catch(id, _raise)

    def catch(self, callback: Callable[[OSError], object]) -> Pending:
        """Without this, run() raises the job's failure."""
        self._handle.catch(self._id, lambda event: callback(error_of(event)))
        return self

    def finally_(self, callback: Callable[[], object]) -> Pending:
        self._handle.finally_(self._id, _plain(callback))
        return self

    def timeout(self, timeout: Duration) -> Pending:
        """Like count(), it is for a job that was just started."""
        self._handle.set_timeout(self._id, nanoseconds(timeout))
        return self

    def count(self, firings: int) -> Pending:
        self._handle.set_count(self._id, firings)
        return self

    def unref(self) -> Pending:
        """The job no longer keeps run() from returning."""
        self._handle.unref(self._id)
        return self

    def ref(self) -> Pending:
        self._handle.ref(self._id)
        return self

    def cancel(self) -> None:
        self._handle.cancel(self._id)


class Loop:
    """It belongs to one process, and to one thread at a time. A duration is seconds or text.

    With `drain_by_phase`, ticks and microtasks run at the end of each phase, as in Node 10.
    """

    def __init__(self, *, drain_by_phase: bool = False) -> None:
        self._handle = Handle()
        self._stopped = False
        if drain_by_phase:
            self._handle.drain_by_phase()

    def __enter__(self) -> Loop:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the jobs that are left."""
        self._handle.close()

    def run(self) -> None:
        """Runs callbacks until no referenced job is left, or until stop().

        A callback's exception comes out of it once that phase has run. The other jobs stay, and
        it can be called again.
        """
        self._stopped = False
        while self._handle.dispatch() and not self._stopped:
            self._handle.wait()

    def stop(self) -> None:
        """From a callback: makes run() return."""
        self._stopped = True

    def _pending(self, id: int) -> Pending:
        return Pending(self._handle, id)

    def after(self, delay: Duration, callback: Callable[..., object], *args: object) -> Pending:
        return self._pending(self._handle.after(nanoseconds(delay), _plain(callback, args)))

    def every(self, period: Duration, callback: Callable[..., object], *args: object) -> Pending:
        def beat(event: Event) -> None:
            pending.missed = event.missed
            callback(*args)

        pending = self._pending(self._handle.every(nanoseconds(period), beat))
        return pending

    def at(self, time: str, callback: Callable[..., object], *args: object) -> Pending:
        return self._pending(self._handle.at(time, _plain(callback, args)))

    def cron(self, expression: str, callback: Callable[..., object], *args: object) -> Pending:
        return self._pending(self._handle.cron(expression, _plain(callback, args)))

    def immediate(self, callback: Callable[..., object], *args: object) -> Pending:
        return self._pending(self._handle.immediate(_plain(callback, args)))

    def tick(self, callback: Callable[..., object], *args: object) -> Pending:
        return self._pending(self._handle.tick(_plain(callback, args)))

    def microtask(self, callback: Callable[..., object], *args: object) -> Pending:
        return self._pending(self._handle.microtask(_plain(callback, args)))

    def read(self, path: Path, callback: Callable[[bytes], object]) -> Pending:
        return self._pending(self._handle.read(os.fspath(path), lambda event: callback(event.data)))

    def write(self, path: Path, data: bytes,
              callback: Callable[[], object] | None = None) -> Pending:
        """Replaces the file atomically."""
        return self._pending(self._handle.write(os.fspath(path), data, _plain(callback)))

    def watch(self, path: Path, callback: Callable[[str, str], object], *,
              recursive: bool = False, debounce: Duration | None = None) -> Pending:
        """`callback` gets a path, and "created", "modified" or "removed".

        With "missed", anything under the path may have changed.
        """
        def changed(event: Event) -> None:
            change = "missed" if event.missed_changes else _CHANGES[event.change]
            callback(event.path or os.fspath(path), change)

        quiet = None if debounce is None else nanoseconds(debounce)
        id = self._handle.watch(os.fspath(path), changed)
        if recursive:
            self._handle.set_recursive(id)
        if quiet is not None:
            self._handle.set_debounce(id, quiet)
        return self._pending(id)

    def on(self, event: str, callback: Callable[[Any], object]) -> Pending:
        """`callback` gets what any process emits: as JSON, or else as text."""
        return self._pending(
            self._handle.on(event, lambda heard: callback(decode_or_text(heard.data))))

    def emit(self, event: str, data: object = None) -> Pending:
        return self._pending(self._handle.emit(event, encode(data), None))
