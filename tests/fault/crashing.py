"""What the crash tests share. CRASH_ROUNDS makes them longer, and CRASH_SEED varies them."""

import os
import signal
from contextlib import closing, suppress
from pathlib import Path

from harness import Client, pb, send_signal, stop
from stored import StoredTest

ROUNDS = int(os.environ.get("CRASH_ROUNDS", "12"))
SEED = int(os.environ.get("CRASH_SEED", "1"))
LIVE = {"waiting", "queued", "running"}

# Notes its shell, and a child in a session of its own.
TREE = "setsid sleep 999 & echo $$ $! >>trees; wait"


def states_of(tree):
    """The letters of ps for a line of "trees", without the processes that have ended."""
    states = []
    for pid in tree.split():
        with suppress(FileNotFoundError, ProcessLookupError):
            states.append(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0])
    return "".join(states).replace("Z", "")


def put_with_token(socket, queue, text, timeout=None):
    """The text is its own token. Gives the id, or None if there is an error or no answer."""
    with suppress(OSError), closing(Client(socket)) as client:
        client.socket.settimeout(timeout)
        client.send(hello={"version": pb.VERSION_1})
        data = text.encode()
        client.submit({"put": {"queue": queue, "messages": [data], "token": data}})
        while reply := client.receive():
            if reply.HasField("event"):
                return reply.event.job if reply.event.status == pb.STATUS_OK else None
    return None


class CrashTest(StoredTest):
    def crash(self, victims, power_cut):
        """The daemon is stopped first, so that it can neither see them die nor be replaced."""
        self.daemon.send_signal(signal.SIGSTOP)
        frozen = set()
        while fresh := set(victims()) - frozen:
            send_signal(fresh, signal.SIGSTOP)
            frozen |= fresh
        send_signal(frozen, signal.SIGKILL)
        if power_cut:  # at its worst: nothing is left of the one file that is written unsynced
            (self.state / "ledger").unlink(missing_ok=True)
        self.daemon.kill()
        stop(self.daemon)
