"""A real mount that hangs on demand, as one does whose server has gone."""

import ctypes
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, stop, until

CLONE_NEWNS = 0x20000


class HangingMount:
    """Shows the folder `files` at `path`.

    It moves the test to a private mount namespace, so make it before the daemon starts.
    """

    def __init__(self, test: unittest.TestCase) -> None:
        if not os.access("/dev/fuse", os.W_OK) or ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
            test.skipTest("needs /dev/fuse and the right to mount")
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)

        folder = Path(test.enterContext(tempfile.TemporaryDirectory()))
        self.path, self.files, self.switch = folder / "mount", folder / "files", folder / "hang"
        self.path.mkdir()
        self.files.mkdir()
        server = subprocess.Popen(
            [BUILD / "tests/hanging_mount", "-f", "-o", "max_threads=256", self.path], cwd=folder)
        test.addCleanup(subprocess.run, ["umount", "--lazy", self.path], check=False)
        test.addCleanup(stop, server)
        until(lambda: self.path.is_mount() or server.poll() is not None)
        test.assertIsNone(server.poll())

    def hang(self) -> None:
        self.switch.touch()

    def await_hung(self, count: int = 1) -> None:
        """Waits until that many calls hang. The kernel sends one look-up a folder at a time."""
        until(lambda: self.switch.stat().st_size >= count)

    def resume(self) -> None:
        self.switch.unlink()
