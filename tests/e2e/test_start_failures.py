"""The reason that a job gives when its program cannot run."""

import os
from pathlib import Path

from stored import StoredDaemonTest


class Reasons(StoredDaemonTest):
    def reason_of(self, *command, status=127, **options):
        return self.show(self.finish("--", *command, status=status, **options)).get("reason", "")

    def script(self, text):
        Path("script").write_bytes(text)
        Path("script").chmod(0o700)
        return "./script"

    def test_a_carriage_return_is_named(self):
        for line in b"#!/bin/sh", b"#! /bin/sh", b"#!/usr/bin/env sh":
            with self.subTest(line):
                reason = self.reason_of(self.script(line + b"\r\ntrue\r\n"))
                self.assertRegex(reason, r"\./script.*carriage return")

    def test_a_script_that_bears_one_is_not_blamed_for_it(self):
        script = self.script(b"#!/usr/bin/env -S sh -c 'exit $0' 3 \r\n")
        self.assertEqual(self.reason_of(script, status=3), "")

    def test_a_missing_interpreter_is_named(self):
        interpreter = self.work / ("long" * 10) / "python"
        self.script(b"#! %s -u\n" % bytes(interpreter))
        for name, path in ("./script", "/bin"), ("script", f"/none:{self.work}"), ("script", ":"):
            with self.subTest(path):
                reason = self.reason_of(name, env=os.environ | {"PATH": path})
                self.assertIn(f"interpreter {interpreter}: No such file", reason)

    def test_an_interpreter_that_cannot_be_executed_is_named(self):
        reason = self.reason_of(self.script(b"#!/etc/passwd\n"), status=126)
        self.assertIn("interpreter /etc/passwd: Permission denied", reason)

    def test_an_interpreter_whose_name_is_no_text(self):
        self.assertIn("interpreter /no", self.reason_of(self.script(b"#!/no\xff\x1b\n")))

    def test_a_missing_dynamic_loader_is_named(self):
        program = Path("/bin/true").read_bytes().replace(b"/ld-", b"/no-", 1)
        self.assertIn("dynamic loader", self.reason_of(self.script(program)))

    def test_a_shell_command_given_as_a_program(self):
        for name in "a.sh x >>log", "true;false", "a|b", "$HOME/run", "~/run", "DEBUG=1":
            with self.subTest(name):
                self.assertIn("-c", self.reason_of(name))
        self.assertEqual(self.reason_of("missing"), "cannot run missing: No such file or directory")

    def test_a_program_that_exits_with_127_has_run(self):
        self.assertEqual(self.reason_of("sh", "-c", "exit 127"), "")
