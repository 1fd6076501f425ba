"""What a task can use while it runs."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field

from . import _worker
from .values import Duration, nanoseconds


class Permanent(Exception):
    """Raised by a task to fail its job with no further attempt."""


class Retry(Exception):
    """Raised by a task to fail this attempt, and have the next one `after` that long."""

    def __init__(self, reason: str = "try again later", *, after: Duration) -> None:
        super().__init__(reason)
        self.delay_ns = nanoseconds(after)


class Stopped(BaseException):
    """Raised in a plain task whose job has timed out or was cancelled."""


@dataclass
class Attempt:
    """One run of a task: the id of its job, and which `attempt` it is, from 1."""

    id: int
    attempt: int
    queue: str
    _lease: int = field(repr=False)

    def progress(self, fraction: float) -> None:
        """Tells how far the task has come, from 0 to 1."""
        if not 0 <= fraction <= 1:
            raise ValueError(f"progress is from 0 to 1, not {fraction!r}")
        _worker.progress(self._lease, fraction)


running: ContextVar[Attempt] = ContextVar("phased.running")


def current() -> Attempt:
    """The attempt that the calling task is making."""
    try:
        return running.get()
    except LookupError:
        raise RuntimeError("phased.current() is for a task that a worker is running") from None
