"""A daemon at its limit of descriptors or connections can still be looked at and stopped."""

import json
import resource
import socket

from harness import ScratchTest
from limits import LIMITS


class Full(ScratchTest):
    def check(self, daemon, cause):
        for _ in range(2 * LIMITS["SPARE_CLIENTS"]):
            self.assertEqual(json.loads(self.phasectl("status", "--json").stdout)["pid"],
                             daemon.pid)
            self.assertIn(cause, self.phasectl("add", "true", status=125).stderr)

        pretender = self.connect(hello=False)
        pretender.send(hello={"version": 1, "control": True})
        pretender.expect("welcome")
        pretender.submit({"immediate": {}})
        self.assertIn(cause, pretender.expect("fatal").message)

        self.phasectl("shutdown")
        self.assertEqual(daemon.wait(), 0)

    def connect_silently(self, count):
        for _ in range(count):
            self.enterContext(socket.socket(socket.AF_UNIX)).connect(str(self.socket))

    def test_of_descriptors(self):
        daemon = self.start_daemon("prlimit", "--nofile=64:64")
        self.connect_silently(200)
        self.check(daemon, "no descriptor left")

    def test_of_connections(self):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if hard < LIMITS["CLIENTS"] + 200:
            self.skipTest("the hard limit on descriptors is too low")
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        daemon = self.start_daemon()
        self.connect_silently(LIMITS["CLIENTS"] + 20)
        self.check(daemon, f"limit of {LIMITS['CLIENTS']} clients")
