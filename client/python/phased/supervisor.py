"""Keeps worker processes running, and passes signals on to them."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from .worker import ENDING_SIGNALS, Exit

FIRST_BACKOFF, LONGEST_BACKOFF = 0.1, 5.0
IDLE_CHECK = 0.05


@dataclass(eq=False)
class Slot:
    """A place for one worker process."""

    queue: str
    process: subprocess.Popen[bytes] | None = None
    start: float = 0.0  # of the process, past or planned, by the monotonic clock
    backoff: float = 0.0

    def kill(self) -> int:
        """Ends the process and whatever its tasks have started, and returns its status."""
        assert self.process
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        status, self.process = self.process.wait(), None
        return status

    def has_exited(self) -> bool:
        """Leaves it unreaped, so that no other process group can get its number."""
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return bool(self.process and os.waitid(os.P_PID, self.process.pid, flags))


class Supervisor:
    """`command` runs a worker for the queue it is given. `idle` says that all can finish."""

    def __init__(self, queues: Sequence[str], command: Callable[[str], list[str]],
                 idle: Callable[[], bool] | None) -> None:
        self.slots = [Slot(queue) for queue in queues]
        self.command, self.idle = command, idle
        self.finishing = self.signalled = False
        self.status = 0

    def finish(self) -> None:
        self.finishing = True
        self.slots = [slot for slot in self.slots if slot.process]
        for slot in self.slots:
            assert slot.process
            os.kill(slot.process.pid, signal.SIGTERM)

    def reap(self, slot: Slot) -> None:
        status, now = slot.kill(), time.monotonic()
        expected = status in (Exit.FINISHED, Exit.RETIRED, Exit.REFUSED)
        if not expected and not (self.finishing and status == -signal.SIGTERM):
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            print(f"phased: a worker of queue {slot.queue} died: {how}", file=sys.stderr)
        if status == Exit.REFUSED:
            self.status = 1
            self.finish()
        elif self.finishing:
            self.slots.remove(slot)
        elif expected or now - slot.start > LONGEST_BACKOFF:
            slot.start, slot.backoff = now, 0.0
        else:
            slot.backoff = min(max(2 * slot.backoff, FIRST_BACKOFF), LONGEST_BACKOFF)
            slot.start = now + slot.backoff

    def start_due(self) -> float | None:
        """Returns how long the caller may wait."""
        waits = [IDLE_CHECK] if self.idle else []
        for slot in self.slots:
            if slot.process:
                continue
            wait = slot.start - time.monotonic()
            if wait > 0:
                waits.append(wait)
            else:
                slot.process = subprocess.Popen(self.command(slot.queue), start_new_session=True,
                                                stdin=subprocess.DEVNULL)
                slot.start = time.monotonic()
        return min(waits, default=None)

    def supervise(self, signals: int) -> int:
        while self.slots:
            if select.select([signals], [], [], self.start_due())[0]:
                for number in os.read(signals, 256):
                    if number not in ENDING_SIGNALS:
                        continue
                    if self.signalled:
                        return 128 + number
                    self.signalled = True
                    self.finish()
            for slot in list(self.slots):
                if slot.has_exited():
                    self.reap(slot)
            if self.idle and not self.finishing and self.idle():
                self.finish()
        return self.status

    def run(self) -> int:
        signals, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        signal.set_wakeup_fd(writer)
        for number in (*ENDING_SIGNALS, signal.SIGCHLD):
            # nohup's wish stands.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda number, frame: None)
        try:
            return self.supervise(signals)
        finally:
            for slot in self.slots:
                if slot.process:
                    slot.kill()
