"""Starting a daemon while the last one is still being torn down."""

import fcntl
import os
import socket

from harness import BUILD, ScratchTest


class DyingDaemon(ScratchTest):
    def test_one_that_takes_a_connection_and_never_answers_is_not_running(self):
        self.state.mkdir(0o700, exist_ok=True)
        lock = os.open(self.state, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.state / "socket"))
            listener.listen()
            starter = self.spawn(BUILD / "phased", "--background")
            listener.accept()[0].close()
        os.close(lock)
        self.assertEqual(starter.wait(), 0)
        self.phasectl("status")
