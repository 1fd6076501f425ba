"""A daemon that cannot start under a unit: for a while, or until something is mended."""

import shutil
import sqlite3
from contextlib import closing

import host
from harness import until


class EitherUnit:
    def setUp(self):
        super().setUp()
        self.systemctl("start", self.socket_unit)
        self.added = self.finish("true")
        self.systemctl("stop", self.service)
        self.store = self.state / "store.db"

    def configure(self, text):
        folder = (host.USER_UNITS if self.manager else host.SYSTEM_UNITS) / f"{self.service}.d"
        folder.mkdir(exist_ok=True)
        self.addCleanup(shutil.rmtree, folder, ignore_errors=True)
        (folder / "test.conf").write_text(f"[Service]\n{text}\n")
        self.systemctl("daemon-reload")

    def assert_stays_stopped(self):
        until(lambda: self.unit("ActiveState") == "failed")
        self.assertEqual((self.unit("ExecMainStatus"), self.unit("NRestarts")), ("78", "0"))

    def test_it_comes_back_by_itself_when_the_store_is_free_again(self):
        with closing(sqlite3.connect(self.store)) as reader:
            reader.execute("PRAGMA locking_mode=EXCLUSIVE")
            reader.execute("BEGIN EXCLUSIVE")
            self.systemctl("start", "--no-block", self.service)
            until(lambda: self.unit("NRestarts") != "0")
        until(lambda: self.unit("ActiveState") == "active")
        self.assertEqual(self.states(self.added), ["ok"])

    def test_quick_clients_each_hear_of_a_damaged_store(self):
        whole = self.store.read_bytes()
        self.store.write_bytes(b"not a database" * 1000)
        for _ in range(60):
            self.assertIn(str(self.store), self.refused("list"))
        clients = [self.spawn(host.BIN / "phasectl", "list", **self.as_user()) for _ in range(20)]
        for client in clients:
            self.assertIn(str(self.store), client.stderr.read())
        self.assert_stays_stopped()
        self.store.write_bytes(whole)
        self.assertEqual(self.states(self.added), ["ok"])
        self.assertEqual(self.daemons(), [self.main_pid()])

    def test_a_bad_setting_stops_it_and_is_named(self):
        for setting, cause in (("Environment=PHASE_KEEP_FOR=soon", "PHASE_KEEP_FOR"),
                               ("Environment=PHASE_KEEP_MIB=2G", "PHASE_KEEP_MIB"),
                               ("Environment=PHASE_STATE_DIR=/proc/none", "/proc/none"),
                               (f"ExecStart=\nExecStart={host.BIN}/phased --fast", "--fast"),
                               ("SystemCallFilter=~openat2", "Linux 5.6")):
            self.configure(setting)
            self.assertIn(cause, self.refused("list"))
            self.assert_stays_stopped()
            until(lambda cause=cause: cause in str(self.journal("SYSLOG_IDENTIFIER=phased")))
        self.configure("")
        self.assertEqual(self.states(self.added), ["ok"])


class UserUnit(EitherUnit, host.UserTest):
    pass


class Template(EitherUnit, host.TemplateTest):
    pass
