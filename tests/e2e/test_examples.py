"""The programs of client/examples/."""

import os
import sys
from pathlib import Path

from harness import BUILD, ROOT, DaemonTest

SOURCES = ROOT / "client" / "examples"


class Examples(DaemonTest):
    def output_of(self, name):
        return self.run_program(BUILD / "examples" / name).stdout

    def python_client(self, path, **options):
        environment = os.environ | {"PYTHONPATH": str(BUILD / "generated" / "python")}
        return self.run_program(sys.executable, SOURCES / "client.py", path, env=environment,
                                **options)

    def test_hello(self):
        size = os.path.getsize("/etc/passwd")
        self.assertEqual(self.output_of("hello"), f"read {size} bytes\nfirst\nsoon\ntimeout\n")

    def test_hello_is_the_program_in_the_manual(self):
        _, program = (SOURCES / "hello.c").read_text().split("\n", 1)
        self.assertIn(f"```c\n{program}```", (ROOT / "docs" / "library.md").read_text())

    def test_inside_libuv(self):
        self.assertEqual(self.output_of("inside_libuv"), "libuv\nphase\n" * 3)

    def test_inside_sd_event(self):
        self.assertEqual(self.output_of("inside_sd_event"), "sd-event\nphase\n" * 3)

    def test_python_client(self):
        Path("f").write_text("abc")
        self.assertEqual(self.python_client("f").stdout, "read 3 bytes\nfirst\nsoon\ntimeout\n")

    def test_python_client_reports_a_failure(self):
        self.assertIn("cannot read missing", self.python_client("missing", status=1).stderr)
