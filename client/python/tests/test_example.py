"""The first example of docs/python.md, run as it is printed."""

import re
import subprocess
from pathlib import Path

from support import DaemonTest

PAGE = Path(__file__).parents[3] / "docs/python.md"


class Example(DaemonTest):
    def test_the_first_example(self):
        source, session = re.findall(r"^```(?:python|text)\n(.*?)^```", PAGE.read_text(),
                                     re.M | re.S)[:2]
        (self.folder / "tasks.py").write_text(source)
        work, put, *expected = (line.removeprefix("$ ") for line in session.splitlines())
        with subprocess.Popen("exec " + work.removesuffix("&"), shell=True,
                              cwd=self.folder) as worker:
            try:
                printed = subprocess.check_output(put, shell=True, cwd=self.folder, text=True,
                                                  timeout=60)
            finally:
                worker.terminate()
        self.assertEqual(printed.splitlines(), expected)
        self.assertEqual(worker.returncode, 0)
