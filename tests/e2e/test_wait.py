"""phasectl wait with each trigger, and with very many jobs."""

import json
import os
import pty
import socket
import subprocess
import time

from harness import BUILD, DaemonTest


class Wait(DaemonTest):
    def start(self, *arguments, **options):
        """A wait whose job has started."""
        process = self.spawn(BUILD / "phasectl", "wait", *arguments, **options)
        client = self.connect()
        while client.status().jobs == 0:
            self.assertIsNone(process.poll())
        client.submit({"immediate": {}})
        client.expect("event")
        return process

    def assert_ends(self, process, output):
        self.assertEqual(process.communicate(), (output, ""))
        self.assertEqual(process.returncode, 0)

    def change_until_it_ends(self, process, *paths):
        while process.poll() is None:
            for path in paths:
                (self.work / path).write_text("x")
            time.sleep(0.02)

    def test_in(self):
        start = time.monotonic()
        self.assertEqual(self.phasectl("wait", "--in", "30ms").stdout, "")
        self.assertGreaterEqual(time.monotonic() - start, 0.03)

    def test_every(self):
        self.assertEqual(self.phasectl("wait", "--every", "0").stdout, "1\n")
        self.assertEqual(self.phasectl("wait", "--every", "0", "--count", "3").stdout, "1\n2\n3\n")

    def test_on(self):
        process = self.start("--on", "e", "--count", "3")
        for data in (["a b"], [], ["line\n"], ["too late"]):
            self.phasectl("emit", "e", *data)
        self.assert_ends(process, "a b\n\nline\n")

    def test_follow_prints_each_firing_as_it_happens(self):
        process = self.start("--on", "e", "--follow")
        for data in ("one", "two", "\x1b[2J"):
            self.phasectl("emit", "e", data)
            self.assertEqual(process.stdout.readline(), data + "\n")

    def test_a_terminal_gets_no_control_characters(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        process = self.start("--on", "e", stdout=terminal)
        self.phasectl("emit", "e", "\x1b[2J")
        self.assertEqual(process.wait(), 0)
        self.assertRegex(os.read(screen, 100), rb"^\\\w+\[2J")

    def test_pid(self):
        other = self.spawn("cat")
        process = self.start("--pid", str(other.pid))
        self.assertIsNone(process.poll())
        other.kill()
        self.assert_ends(process, "")

    def test_watch_sees_all_below_a_directory(self):
        (self.work / "src/deep").mkdir(parents=True)
        process = self.spawn(BUILD / "phasectl", "wait", "--debounce", "1ms", "--watch", "src")
        self.change_until_it_ends(process, "src/deep/a b")
        self.assert_ends(process, "src/deep/a b\n")

    def test_watch_can_leave_out_subdirectories(self):
        (self.work / "src/deep").mkdir(parents=True)
        process = self.spawn(BUILD / "phasectl", "wait", "--watch", "src", "--no-recursive",
                             "--count", "6")
        self.change_until_it_ends(process, "src/deep/unseen", "src/top")
        self.assert_ends(process, "src/top\n" * 6)

    def test_port_keeps_trying(self):
        server = self.enterContext(socket.socket())
        server.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{server.getsockname()[1]}"
        self.phasectl("wait", "--port", address, "--timeout", "50ms", status=124)
        process = self.start("--port", address)
        server.listen()
        self.assert_ends(process, "")

    def test_timeout(self):
        result = self.phasectl("wait", "--on", "e", "--timeout", "1ms", status=124)
        self.assertEqual((result.stdout, result.stderr), ("", "phasectl: timed out\n"))
        result = self.phasectl("wait", "--json", "--in", "1h", "--timeout", "1ms", status=124)
        self.assertEqual(json.loads(result.stdout)["status"], "timeout")

    def test_a_lost_daemon(self):
        process = self.start("--on", "e")
        self.phasectl("shutdown")
        self.assertEqual((process.wait(), self.daemon.wait()), (125, 0))

    def test_bad_usage(self):
        for arguments, cause in {
            "": "needs a trigger",
            "--in 1h30": "--in: \"1h30\" is ambiguous",
            "--in 1 --on e": "only one trigger",
            "--in 1 --follow": "--in fires once",
            "--pid 1 --count 2": "--pid fires once",
            "--on e --follow --count 2": "takes no --count",
            "--on e --count 0": "--count needs a whole number",
            "--pid -1": "--pid needs a whole number",
            "--pid 12x": "--pid needs a whole number",
            "--on e --debounce 1": "--debounce needs --watch",
            "--on=": "--on is empty",
            "--on e --timeout 0": "longer than zero",
        }.items():
            with self.subTest(arguments):
                self.assertIn(cause, self.phasectl("wait", *arguments.split(), status=125).stderr)

    def test_very_many_jobs(self):
        self.phasectl("queue", "default", "--pause")
        ids = self.phasectl("add", "--each", "-", "true", input="x\n" * 1000).stdout.split()
        self.phasectl("wait", "--timeout", "50ms", *ids, status=124)
        self.assertIn("no job 1001", self.phasectl("wait", *ids, "1001", status=125).stderr)

        waiting = self.spawn(BUILD / "phasectl", "wait", "--json", *ids, stderr=subprocess.DEVNULL)
        self.phasectl("cancel", ids[-1])
        self.assertEqual(json.loads(waiting.stdout.readline())["id"], 1000)
        self.phasectl("cancel", "--all")
        self.assertEqual(sorted(json.loads(line)["id"] for line in waiting.stdout),
                         list(range(1, 1000)))
        self.assertEqual(waiting.wait(), 1)
