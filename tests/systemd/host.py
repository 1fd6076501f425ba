"""The units, installed on the machine of tests/hosts/with-systemd.sh, and an account to use them."""

import json
import os
import pwd
import shutil
import signal
import unittest
from pathlib import Path

from harness import BUILD, ROOT, processes, send_signal, until
from stored import Gate, StoredTest

BIN = Path("/run/bin")
SYSTEM_UNITS = Path("/run/systemd/system")
USER_UNITS = Path("/run/systemd/user")


def install():
    for folder in BIN, USER_UNITS:
        folder.mkdir(exist_ok=True)
    for program in "phased", "phasectl":
        (BIN / program).unlink(missing_ok=True)
        shutil.copy(BUILD / program, BIN)
    for unit in (ROOT / "systemd").glob("phased*"):
        folder = SYSTEM_UNITS if "@" in unit.name else USER_UNITS
        (folder / unit.name).write_text(unit.read_text().replace("@BINDIR@", str(BIN)))


@unittest.skipUnless(Path("/run/phased-test").exists(),
                     "needs root, for the systemd of tests/hosts/with-systemd.sh")
class HostTest(StoredTest):
    """The test is root. phasectl runs as `user`, with the environment of a cron job."""

    user = "tester"
    manager = ()
    service = socket_unit = None

    def setUp(self):
        super().setUp()
        install()
        self.account = pwd.getpwnam(self.user)
        self.environment = {"PATH": f"{BIN}:/usr/bin:/bin", "HOME": self.account.pw_dir}
        self.state = Path(self.account.pw_dir, ".local/state/phased")
        self.work.parent.parent.chmod(0o755)
        self.work.parent.chmod(0o755)
        shutil.chown(self.work, self.user)
        self.addCleanup(self.forget)

    def forget(self):
        def own():
            return processes(lambda folder: folder.stat().st_uid == self.account.pw_uid
                             and (folder / "cmdline").read_bytes())
        self.run_program("systemctl", "stop", "phased*", "user@*")
        Path(f"/run/phased/{self.user}.socket").unlink(missing_ok=True)
        until(lambda: send_signal(own(), signal.SIGKILL) or not own())
        for folder in (self.state, USER_UNITS, "/var/lib/systemd/linger", "/var/lib/phased",
                       "/run/user/4242/phased"):
            shutil.rmtree(folder, ignore_errors=True)

    def as_user(self, **variables):
        return {"user": self.user, "group": self.user, "extra_groups": [],
                "env": self.environment | variables}

    def phasectl(self, *arguments, **options):
        return self.run_program(BIN / "phasectl", *map(str, arguments), **self.as_user() | options)

    def begin(self, *arguments):
        """A phasectl that has reached the daemon."""
        before = self.status()["clients"]
        process = self.spawn(BIN / "phasectl", *map(str, arguments), **self.as_user())
        until(lambda: self.status()["clients"] > before)
        return process

    def gate(self, name="gate"):
        gate = Gate(self, name)
        shutil.chown(name, self.user)
        return gate

    def status(self, **options):
        return json.loads(self.phasectl("status", "--json", **options).stdout)

    def systemctl(self, *arguments):
        options = self.as_user(XDG_RUNTIME_DIR="/run/user/4242") if self.manager else {}
        return self.run_program("systemctl", *self.manager, *arguments, **options).stdout.strip()

    def unit(self, name):
        return self.systemctl("show", "--value", "--property", name, self.service)

    def main_pid(self):
        return int(self.unit("MainPID"))

    def await_successor(self, pid):
        until(lambda: self.main_pid() not in (0, pid) and self.unit("ActiveState") == "active")

    def daemons(self):
        return processes(lambda folder: os.path.basename(
            (folder / "cmdline").read_bytes().split(b"\0")[0]) == b"phased")

    def journal(self, *matches):
        output = self.run_program("journalctl", "--output=json", "--all", *matches).stdout
        return [json.loads(line) for line in output.splitlines()]


class UserTest(HostTest):
    manager = ("--user",)
    service, socket_unit = "phased.service", "phased.socket"

    def setUp(self):
        super().setUp()
        self.run_program("systemctl", "start", "user@4242.service")
        self.environment["XDG_RUNTIME_DIR"] = "/run/user/4242"


class TemplateTest(HostTest):
    def setUp(self):
        super().setUp()
        self.service, self.socket_unit = f"phased@{self.user}.service", f"phased@{self.user}.socket"
        self.systemctl("daemon-reload")
