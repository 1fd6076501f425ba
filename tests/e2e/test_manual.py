"""The manual's examples, run for real, and its links.

A block's language says what happens to it:

    sh       runs, and must succeed
    console  the same, and must print what it shows, apart from spacing and times
    json     is saved as plan.json and submitted
    yaml     is saved as jobs.yaml, and must pass `apply --dry-run`
    bash     would change the machine, and never runs
    text     is output or a drawing

A block in another language needs a test of its own, which RUN_ELSEWHERE names.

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
MOST_WORDS = 28_600
ABOUT_THE_CODE = {"adding-a-kind", "design", "performance", "testing"}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

RUN_HERE = {"sh", "console", "json", "yaml"}
RUN_ELSEWHERE = {
    ("docs/library.md", "c"): "tests/e2e/test_examples.py",
    ("docs/node.md", "js"): "client/node/test/manual.test.js",
    ("README.md", "js"): "client/node/test/manual.test.js",
    ("README.md", "python"): "client/python/tests/test_example.py",
    ("docs/python.md", "python"): "client/python/tests/test_example.py",
}
CHANGES_THE_MACHINE = re.compile(r"\b(sudo|systemctl|journalctl|make|pip|npm)\b")
SOURCES = ["Makefile", "*.md", "client", "common", "daemon", "debian", "docs", "proto", "systemd",
           "tests"]

STAND_INS = ["bin/make", "bin/flac", "bin/logger", "bin/ocrmypdf", "bin/srun", "bin/squeue",
             "bin/scancel", "backup.sh", "deploy.sh", "migrate.sh", "release.sh", "report.sh",
             "server", "train.sh"]
FORBIDDEN = ["apt", "apt-get", "dpkg", "loginctl", "sudo", "systemctl"]


def examples(page):
    return [(language, text) for language, text in BLOCK.findall(page.read_text())
            if language in RUN_HERE]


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
        # Its job runs in the home directory, where there may be a real script of that name.
        write_program("bin/crontab", f"[ $1 = -l ] && echo '30 2 * * * {self.work}/backup.sh'")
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

    def check_jobs_file(self, text):
        Path("jobs.yaml").write_text(self.localize(text))
        self.run_script("phasectl apply --dry-run jobs.yaml")

    def run_page(self, page):
        ways = {"sh": self.run_commands, "console": self.run_transcript,
                "json": self.run_example_plan, "yaml": self.check_jobs_file}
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


def name_of(path):
    return str(path.relative_to(ROOT))


def source_files():
    for pattern in SOURCES:
        for top in ROOT.glob(pattern):
            for path in [top, *top.rglob("*")]:
                generated = {"build", "node_modules"} & set(path.relative_to(ROOT).parts)
                if path.is_file() and not generated:
                    yield path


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
        pages = {name_of(page) for page in PAGES[1:] if page.parent.name != "man"}
        self.assertEqual(pages - set(links(ROOT / "README.md")), set())

    def test_the_manual_stays_short(self):
        self.assertLessEqual(sum(len(page.read_text().split()) for page in PAGES), MOST_WORDS)

    def test_each_page_that_a_file_names_exists(self):
        for path in source_files():
            for page in re.findall(r"\bdocs/[\w/-]+\.md\b", path.read_text(errors="replace")):
                with self.subTest(file=name_of(path), page=page):
                    self.assertTrue((ROOT / page).exists())

    def test_each_example_is_run_by_a_test(self):
        for page in PAGES:
            if page.stem in ABOUT_THE_CODE:
                continue
            with self.subTest(page=name_of(page)):
                self.assertNotRegex(prose(page), r"\n\n {4}|(?m:^ *```)", "an indented block")
            for language, text in BLOCK.findall(page.read_text()):
                with self.subTest(page=name_of(page), block=text):
                    if language == "bash":
                        self.assertRegex(text, CHANGES_THE_MACHINE)
                    elif language not in RUN_HERE | {"text"}:
                        self.assertIn((name_of(page), language), RUN_ELSEWHERE)
                        test = ROOT / RUN_ELSEWHERE[name_of(page), language]
                        self.assertIn(page.name, test.read_text())

    def test_each_call_that_is_named_is_in_the_header(self):
        declared = set(re.findall(r"\bphase_\w+", (ROOT / "client/include/phase.h").read_text()))
        for page in PAGES:
            if page.stem not in ABOUT_THE_CODE:
                named = set(re.findall(r"\bphase_\w+(?=[`(])", page.read_text()))
                self.assertEqual(named - declared, set(), page.name)
