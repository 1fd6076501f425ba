"""The Python examples of README.md and docs/python.md, run as they are printed.

A block that begins with "# NAME.py" is saved under that name. Each block is run, and must print
what its "# prints:" comments say. In a `text` block, a line that begins with "$ " is a command, and
the rest is its output.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from support import DaemonTest

ROOT = Path(__file__).parents[3]


def blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


SLOW_TASKS = """# tasks.py
import pathlib, time, phased
app = phased.App()

@app.task(queue="mail")
def send(to):
    pathlib.Path("begun").touch()
    time.sleep(6)  # longer than the default grace
    return to
"""


class Examples(DaemonTest):
    def setUp(self):
        super().setUp()
        (self.folder / "venv").symlink_to(sys.prefix)
        self.enterContext(mock.patch.dict(os.environ, HOME=str(self.folder)))
        self.addCleanup(self.stop_the_service)

    def stop_the_service(self):
        for job in self.client.list():
            if job["name"] == "workers":
                self.client.cancel(job["id"])
                self.client.wait(job["id"], timeout=60)

    def output_of(self, command):
        return subprocess.check_output(command, shell=isinstance(command, str), cwd=self.folder,
                                       text=True, timeout=60).splitlines()

    def start_worker(self, command):
        worker = self.enterContext(subprocess.Popen(f"exec {command}", shell=True, cwd=self.folder))
        self.addCleanup(worker.terminate)
        return worker

    def save(self, source):
        named = re.match(r"# (\w+\.py)\n", source)
        path = self.folder / (named[1] if named else "example.py")
        path.write_text(source)
        return path

    def run_source(self, source):
        self.assertEqual(self.output_of([sys.executable, self.save(source)]),
                         re.findall(r"# prints: (.*)", source), source)

    def run_session(self, session):
        printed = []
        for command in re.findall(r"^\$ (.*)", session, re.M):
            if command.endswith("&"):
                self.worker = self.start_worker(command.removesuffix("&"))
            else:
                printed += self.output_of(command)
        self.assertEqual(printed, re.findall(r"^(?!\$ ).+", session, re.M))

    def test_the_python_page(self):
        for language, text in blocks("docs/python.md", "python|text"):
            if language == "python":
                self.run_source(text)
            else:
                self.run_session(text)
        self.worker.terminate()
        self.assertEqual(self.worker.wait(), 0)

    def test_the_reports_do_what_their_comments_say(self):
        source, = (text for _, text in blocks("docs/python.md", "python")
                   if text.startswith("# reports.py"))
        self.save(source)
        (self.folder / "sales.csv").write_text("a,b\n")
        absent, photo, sales = self.client.put_many("reports", ["absent.csv", "a.jpg", "sales.csv"])
        self.start_worker("python3 -m phased reports")

        self.assertEqual(sales.result(timeout=60), 4)
        self.assertEqual((photo.show()["state"], photo.show()["attempt"]), ("failed", 1))
        self.assertEqual(absent.show()["state"], "waiting")
        self.client.start("default.nightly")
        self.client.wait_queue("default", timeout=60)
        self.assertEqual(len(self.client.list(queue="reports")), 4)
        self.phasectl("cancel", "default.nightly")

    def test_the_service_finishes_a_long_task_when_it_is_stopped(self):
        session, = (text for _, text in blocks("docs/python.md", "text") if "--grace" in text)
        self.save(SLOW_TASKS)
        self.run_session(session)
        job = self.client.put("mail", "a@example.com")
        deadline = time.monotonic() + 60
        while not (self.folder / "begun").exists():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)
        self.stop_the_service()
        self.assertEqual((job.show()["state"], job.show()["attempt"]), ("ok", 1))

    def test_the_readme(self):
        (_, source), = blocks("README.md", "python")
        path = self.save(source)
        self.start_worker("python3 -m phased tasks:app")
        self.assertEqual(self.output_of([sys.executable, path]), ["sent to a@example.com"])
