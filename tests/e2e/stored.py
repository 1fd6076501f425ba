"""What the tests of stored jobs share."""

import json
import os
import signal
from pathlib import Path

from harness import ScratchTest, stop, until


def lines(path):
    return Path(path).read_text().splitlines() if Path(path).exists() else []


class Gate:
    """A FIFO at which a shell script stands until the test opens it."""

    def __init__(self, test, name):
        os.mkfifo(name)
        self.fd = os.open(name, os.O_RDWR)
        test.addCleanup(os.close, self.fd)
        self.arrivals = f"{name}.arrivals"
        self.script = f"echo $PHASE_JOB >>{self.arrivals}; read _ <{name}"

    def reached(self, count=1):
        """Waits for that many arrivals in all, and gives their job ids."""
        until(lambda: len(lines(self.arrivals)) >= count)
        return [int(line) for line in lines(self.arrivals)]

    def open(self, count=1):
        os.write(self.fd, b"\n" * count)


class StoredTest(ScratchTest):
    """A test starts `self.daemon` itself if it is not to be a plain one."""

    def gate(self, name="gate"):
        return Gate(self, name)

    def restart(self, number=signal.SIGKILL, **options):
        self.assertEqual(stop(self.daemon, number), -number if number == signal.SIGKILL else 0)
        self.daemon = self.start_daemon(**options)

    def phasectl(self, *arguments, **options):
        words = (str(word) if isinstance(word, int) else word for word in arguments)
        return super().phasectl(*words, **options)

    def add(self, *arguments, **options):
        return int(self.phasectl("add", *arguments, **options).stdout)

    def add_each(self, inputs, *arguments):
        output = self.phasectl("add", "--each", "-", *arguments,
                               input="".join(f"{each}\n" for each in inputs)).stdout
        return [int(word) for word in output.split()]

    def detach(self, *jobs, **plan):
        plan = json.dumps({"jobs": jobs, **plan})
        return int(self.phasectl("submit", "--detach", "-", input=plan).stdout)

    def plan_events(self, plan):
        output = self.phasectl("log", "--json", plan).stdout
        return [json.loads(line) for line in output.split("\n")[:-1]]

    def finish(self, *arguments, status=0, **options):
        """Adds a command and waits for its end."""
        added = self.add(*arguments, **options)
        self.wait(added, status=status)
        return added

    def wait(self, *arguments, status=0):
        return self.phasectl("wait", *arguments, status=status)

    def refused(self, *arguments, **options):
        result = self.phasectl(*arguments, status=125, **options)
        self.assertEqual(result.stdout, "")
        return result.stderr

    def log(self, which):
        return self.phasectl("log", which).stdout

    def output_of(self, *arguments, **options):
        return self.log(self.finish(*arguments, **options))

    def show(self, which):
        return json.loads(self.phasectl("show", "--json", which).stdout)

    def records(self):
        output = self.phasectl("list", "--json").stdout
        return {record["id"]: record for record in map(json.loads, output.split("\n")[:-1])}

    def states(self, *ids):
        records = self.records()
        return [records[each]["state"] for each in ids or records]


class StoredDaemonTest(StoredTest):
    def setUp(self):
        super().setUp()
        self.daemon = self.start_daemon()
