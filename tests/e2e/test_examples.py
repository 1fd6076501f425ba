"""The programs of client/examples/, and the code that the manual quotes."""

import json
import os
import re
import sys
import unittest
from pathlib import Path

from harness import BUILD, ROOT, DaemonTest, job, outline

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

    def test_schedule(self):
        self.assertEqual(self.output_of("schedule"), "job 1\n")
        record = json.loads(self.run_program(BUILD / "phasectl", "show", "--json", "1").stdout)
        self.assertEqual((record["state"], record["argv"]), ("waiting", ["./backup.sh"]))
        self.assertIn("30 2 * * *", record["trigger"])

    def test_a_tick_comes_first(self):
        events = self.submit(job("soon", "immediate"), job("first", "tick"))
        self.assertEqual(outline(events), "first@poll soon@check")

    def test_inside_libuv(self):
        self.assertEqual(self.output_of("inside_libuv"), "libuv\nphase\n" * 3)

    def test_inside_sd_event(self):
        self.assertEqual(self.output_of("inside_sd_event"), "sd-event\nphase\n" * 3)

    def test_python_client(self):
        Path("f").write_text("abc")
        self.assertEqual(self.python_client("f").stdout, "read 3 bytes\nfirst\nsoon\ntimeout\n")

    def test_python_client_reports_a_failure(self):
        self.assertIn("cannot read missing", self.python_client("missing", status=1).stderr)


def quoted_code(page):
    return re.findall(r"^```(?:c|proto|python)\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)


class Manual(unittest.TestCase):
    def assert_quoted_from(self, page, *paths):
        sources = "".join((ROOT / path).read_text() for path in paths)
        self.assertNotEqual(quoted_code(page), [])
        self.assertEqual([code for code in quoted_code(page) if code not in sources], [])

    def test_the_library_page_has_whole_programs(self):
        programs = [(SOURCES / f"{name}.c").read_text().split("\n", 1)[1]
                    for name in ("hello", "schedule", "worker")]
        self.assertEqual(quoted_code("docs/library.md"), programs)

    def test_adding_a_kind_quotes_the_source(self):
        self.assert_quoted_from("docs/internals/adding-a-kind.md", "proto/phase.proto",
                                "daemon/kinds/files/stat.c", "client/lib/kinds/files.c")

    def test_the_testing_page_quotes_a_test(self):
        self.assert_quoted_from("docs/internals/testing.md", __file__)
