"""The manual's examples, run for real, and its links.

A block's language says what happens to it:

    sh       runs, and must succeed
    console  the same, and must print what it shows, apart from spacing and times
    json     if it is a plan, is saved as plan.json and submitted
    bash     would change the machine, and never runs

A page's blocks run in order, in one folder and on one daemon. Meanwhile a source file is saved again
and again, and a database listens. A block that ends with "# until Ctrl-C" is ended once it has
started a program for the second time.
"""

import os
import re
import signal
import socket
import subprocess
import unittest
from contextlib import suppress
from pathlib import Path

from harness import BUILD, ROOT, until
from stored import StoredTest, lines

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
ABOUT_THE_CODE = {"adding-a-kind", "design", "performance", "testing"}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

STAND_INS = ["bin/make", "bin/flac", "bin/srun", "bin/squeue", "bin/scancel", "backup.sh",
             "deploy.sh", "migrate.sh", "release.sh", "report.sh", "server", "train.sh"]
FORBIDDEN = ["apt", "apt-get", "crontab", "dpkg", "loginctl", "sudo", "systemctl"]


def examples(page):
    return [(language, text) for language, text in BLOCK.findall(page.read_text())
            if language in ("sh", "console") or (language == "json" and '{"jobs"' in text)]


def steady(output):
    return [re.sub(r"\d+\.\d{6}s", "TIME", line).split() for line in output.splitlines()]


def write_program(path, script):
    Path(path).write_text(f"#!/bin/sh\n{script}\n")
    Path(path).chmod(0o755)


class Examples(StoredTest):
    def setUp(self):
        super().setUp()
        self.calls, self.output = self.work.with_name("calls"), self.work.with_name("output")
        for folder in "bin", "build", "src":
            os.mkdir(folder)
        for name in "app.conf", "a.wav", "b c.wav":
            Path(name).touch()
        os.symlink(BUILD / "examples", "build/examples")
        for path in STAND_INS:
            write_program(path, f"echo {path} >>'{self.calls}'")
        for name in FORBIDDEN:
            write_program(f"bin/{name}", f"echo an example may not run {name} >&2; exit 1")
        self.environment = os.environ | {"PATH": f"{self.work}/bin:{os.environ['PATH']}"}
        self.database = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.daemon = self.start_daemon()

    def localize(self, text):
        return text.replace("localhost:5432", f"127.0.0.1:{self.database.getsockname()[1]}")

    def run_script(self, script):
        """Gives both of its streams as one text."""
        endless = script.endswith("# until Ctrl-C\n")
        self.calls.write_text("")
        with open(self.output, "w") as output:
            shell = self.spawn("bash", "-e", "-o", "pipefail", "-c", self.localize(script),
                               stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                               env=self.environment, start_new_session=True)
        while shell.poll() is None and not (endless and len(lines(self.calls)) >= 2):
            Path("src/main.c").write_text("int main(void) {}\n")
            with suppress(subprocess.TimeoutExpired):
                shell.wait(0.2)

        self.assertEqual(shell.returncode, None if endless else 0, self.output.read_text())
        with suppress(ProcessLookupError):  # also for what it has left in the background
            os.killpg(shell.pid, signal.SIGTERM)
        shell.wait()
        return self.output.read_text()

    def run_transcript(self, text):
        typed = re.compile(r"^[$>] (.*\n)", re.MULTILINE)
        output = self.run_script("".join(typed.findall(text)))
        self.assertEqual(steady(output), steady(typed.sub("", text)))

    def run_commands(self, text):
        """What it has stored may wait for its trigger, but must not fail."""
        earlier = self.records()
        self.run_script(text)
        until(lambda: not {"queued", "running"} & set(self.states()))
        for job in self.records().values():
            if job["id"] not in earlier:
                self.assertIn(job["state"], ("ok", "waiting", "queued", "running", "cancelled"), job)

    def run_example_plan(self, text):
        Path("plan.json").write_text(self.localize(text))
        self.run_script("phasectl submit plan.json")

    def run_page(self, page):
        ways = {"sh": self.run_commands, "console": self.run_transcript,
                "json": self.run_example_plan}
        for language, text in examples(page):
            try:
                ways[language](text)
            except AssertionError as error:
                error.add_note(f"in this example:\n{text}")
                raise


for each in PAGES:
    if each.stem not in ABOUT_THE_CODE and examples(each):
        setattr(Examples, f"test_{each.stem}", lambda self, page=each: self.run_page(page))


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Text(unittest.TestCase):
    def test_each_link_and_anchor_resolves(self):
        for page in PAGES:
            for link in links(page):
                if "://" in link:
                    continue
                with self.subTest(page=page.name, link=link):
                    path, _, anchor = link.partition("#")
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_readme_lists_each_page(self):
        pages = {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
        self.assertEqual(pages - set(links(ROOT / "README.md")), set())

    def test_each_call_that_is_named_is_in_the_header(self):
        declared = set(re.findall(r"\bphase_\w+", (ROOT / "client/include/phase.h").read_text()))
        for page in PAGES:
            if page.stem not in ABOUT_THE_CODE:
                named = set(re.findall(r"\bphase_\w+(?=[`(])", page.read_text()))
                self.assertEqual(named - declared, set(), page.name)
