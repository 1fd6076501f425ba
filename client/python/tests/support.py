"""Gives each test a daemon and a folder of its own."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import phased


class DaemonTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(mock.patch.dict(os.environ, PHASE_STATE_DIR=str(self.folder / "state")))
        os.environ.pop("PHASE_SOCKET", None)
        self.addCleanup(subprocess.run, ["phasectl", "shutdown"], capture_output=True, timeout=30)
        self.client = self.enterContext(phased.Client())

    def phasectl(self, *args):
        return subprocess.run(["phasectl", *map(str, args)], stdout=subprocess.PIPE, text=True,
                              check=True, timeout=30).stdout
