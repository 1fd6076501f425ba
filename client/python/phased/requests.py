"""Runs a request to its end on a handle: blocking from any thread, or inside asyncio."""

import asyncio
import errno
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from ._native import UNORDERED, Event, Handle
from .errors import Error
from .values import Duration, Option, nanoseconds, option_texts

Callback = Callable[[Event], object] | None
# Starts a job of libphase with the given callback, and returns its id.
Start = Callable[[Handle, Callback], int]

MAX_IDLE_HANDLES = 16


def error_of(event: Event) -> OSError:
    if event.error == errno.ETIMEDOUT:
        return TimeoutError(event.error, event.message)
    return Error(event.error, event.message)


def with_options(start: Start, options: Mapping[str, Option]) -> Start:
    if not options:
        return start
    texts = list(option_texts(options))

    def start_with_options(handle: Handle, then: Callback) -> int:
        id = start(handle, then)
        with suppress(OSError):  # a bad option fails the job, whose event has the cause
            for name, text in texts:
                handle.set_option(id, name, text)
        return id
    return start_with_options


def with_setting(start: Start, setting: Callable[[Handle, int], object]) -> Start:
    def start_with_setting(handle: Handle, then: Callback) -> int:
        id = start(handle, then)
        setting(handle, id)
        return id
    return start_with_setting


def with_timeout(start: Start, timeout: Duration | None) -> Start:
    if timeout is None:
        return start
    limit = max(nanoseconds(timeout), 1)
    return with_setting(start, lambda handle, id: handle.set_timeout(id, limit))


def dispatch(handle: Handle) -> bool:
    try:
        return handle.dispatch()
    except OSError as error:
        if error.errno is None:  # a signal handler raised it
            raise
        raise Error(error.errno, error.strerror) from None


class Pool:
    """Each blocking request has a handle to itself, so threads never wait for each other."""

    def __init__(self, flags: int, patience: int) -> None:
        self._flags = flags | UNORDERED
        self._patience = patience
        self._pid = os.getpid()
        self._idle: list[Handle] = []
        self._shared: dict[asyncio.AbstractEventLoop, _Shared] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """A copy has no connections, so that a Job can be sent to another process."""
        return Pool, (self._flags, self._patience)

    def close(self) -> None:
        self._idle = []

    def _leave_parent(self) -> None:
        if self._pid != os.getpid():
            self._idle, self._shared = [], {}
            self._pid = os.getpid()

    def _take(self) -> Handle:
        self._leave_parent()
        try:
            while True:
                handle = self._idle.pop()
                if not handle.wait(0):  # an idle one hears only of its daemon's end
                    return handle
        except IndexError:
            handle = Handle(self._flags)
            handle.ride_through(self._patience)
            return handle

    def _give_back(self, handle: Handle) -> None:
        if len(self._idle) < MAX_IDLE_HANDLES:
            self._idle.append(handle)

    def run(self, starts: Sequence[Start], then: Callable[[Handle, Event], object]) -> None:
        """Calls `then` for each event, until all have ended or one has failed."""
        for _ in self.steps(starts, then):
            pass

    def steps(self, starts: Sequence[Start],
              then: Callable[[Handle, Event], object]) -> Iterator[None]:
        """The same, but it yields before each wait, and at the end."""
        handle = self._take()
        failures: list[Event] = []
        try:
            for start in starts:
                handle.catch(start(handle, lambda event: then(handle, event)), failures.append)
            while dispatch(handle) and not failures:
                yield
                handle.wait()
            yield
            if failures:
                raise error_of(failures[0])
        except BaseException:
            handle.close()
            raise
        self._give_back(handle)

    def one(self, start: Start) -> Event:
        events: list[Event] = []
        self.run([start], lambda handle, event: events.append(event))
        return events[0]

    async def one_async(self, start: Start) -> Event:
        self._leave_parent()
        loop = asyncio.get_running_loop()
        shared = self._shared.get(loop)
        if shared is None or shared.broken:
            shared = self._shared[loop] = _Shared(loop, self._take())
        shared.users += 1
        try:
            return await shared.request(start)
        finally:
            shared.users -= 1
            if shared.users == 0:
                if self._shared.get(loop) is shared:
                    del self._shared[loop]
                if shared.detach():
                    self._give_back(shared.handle)


class _Shared:
    """The handle that an asyncio loop's requests share while there are any."""

    def __init__(self, loop: asyncio.AbstractEventLoop, handle: Handle) -> None:
        self.loop = loop
        self.handle = handle
        self.users = 0
        self.broken = False
        self._busy = False
        loop.add_reader(handle.fileno(), self._dispatch)

    def _dispatch(self) -> None:
        try:
            self._busy = self.handle.dispatch()
        except OSError:  # each request has failed with it
            self.broken = True
            self.loop.remove_reader(self.handle.fileno())

    def detach(self) -> bool:
        """Says whether the handle can be used again."""
        self.loop.remove_reader(self.handle.fileno())
        if self._busy or self.broken:
            self.handle.close()
            return False
        return True

    async def request(self, start: Start) -> Event:
        future: asyncio.Future[Event] = self.loop.create_future()

        def settle(event: Event) -> None:
            if not future.done():
                future.set_result(event)

        self._busy = True
        id = start(self.handle, settle)
        self.handle.catch(id, settle)
        try:
            event = await future
        except asyncio.CancelledError:
            self.handle.cancel(id)
            raise
        if event.error:
            raise error_of(event)
        return event
