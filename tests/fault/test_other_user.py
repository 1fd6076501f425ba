"""A real second user can neither reach the daemon nor plant anything that we would trust."""

import os
import shutil
import socket
import stat
import unittest
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import BUILD, pb
from stored import StoredTest

STRANGER = 65534


@contextmanager
def as_stranger():
    groups = os.getgroups()
    os.setgroups([])
    os.setegid(STRANGER)
    os.seteuid(STRANGER)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(groups)


@unittest.skipUnless(os.geteuid() == 0, "changing the uid needs root")
class SharedFolderTest(StoredTest):
    """The working directory is like /tmp. The stranger reaches it by relative paths."""

    def setUp(self):
        super().setUp()
        self.work.chmod(0o1777)

    def listen_as_stranger(self, path):
        listener = self.enterContext(socket.socket(socket.AF_UNIX))
        with as_stranger():
            listener.bind(path)
            listener.listen()
        listener.setblocking(False)
        return listener

    def assert_told_nothing(self, listener):
        with suppress(BlockingIOError):
            while True:
                with listener.accept()[0] as peer:
                    self.assertEqual(peer.recv(1), b"")

    def assert_distrusted(self, cause, **variables):
        """By a client and by a daemon, and neither changes anything."""
        environment = os.environ | {name: str(self.work / path) for name, path in variables.items()}
        before = self.contents()
        self.assertIn(cause, self.refused("add", "--", "true", env=environment))
        daemon = self.spawn(BUILD / "phased", env=environment)
        self.assertIn(cause, daemon.stderr.readline())
        self.assertEqual(daemon.wait(), 1)
        self.assertEqual(self.contents(), before)

    def contents(self):
        return {path: path.lstat().st_mode for path in self.work.rglob("*")}


class Reaching(SharedFolderTest):
    def setUp(self):
        super().setUp()
        self.daemon = self.start_daemon(umask=0, env=os.environ | {
            "PHASE_SOCKET": str(self.work / "public")})
        self.barrier = self.gate()
        self.finish("--", "echo", "private", umask=0)
        self.running = self.add("--", "sh", "-c", self.barrier.script)
        self.barrier.reached()
        os.chdir(self.state)
        self.sockets = [path for path in Path().rglob("*") if path.is_socket()]
        self.assertEqual(len(self.sockets), 2)  # the daemon's and the keeper's

    def connect_as_stranger(self, path):
        peer = self.enterContext(socket.socket(socket.AF_UNIX))
        with as_stranger():
            peer.connect(str(path))
        return peer

    def test_nothing_opens_even_if_the_folder_does(self):
        files = [path for path in Path().rglob("*") if not path.is_socket()]
        self.assertIn(Path("logs/1/1.0"), files)
        for mode in (stat.S_IMODE(self.state.stat().st_mode), 0o755):
            self.state.chmod(mode)
            for path in files:
                with self.subTest(path), as_stranger(), self.assertRaises(PermissionError):
                    os.close(os.open(path, os.O_RDONLY))
            for path in self.sockets:
                self.assertRaises(PermissionError, self.connect_as_stranger, path)
        os.chdir(self.work)
        self.assertRaises(PermissionError, self.connect_as_stranger, "public")

    def test_sockets_that_were_opened_by_hand_serve_no_stranger(self):
        self.state.chmod(0o755)
        replies = []
        for path in self.sockets:
            path.chmod(0o666)
            with self.connect_as_stranger(path).makefile("rb") as stream:
                replies.append(stream.read())
        keeper, daemon = sorted(replies)
        self.assertEqual(keeper, b"")
        self.assertEqual(pb.Reply.FromString(daemon[4:]).fatal.code, "EACCES")
        self.barrier.open()
        self.wait(self.running)


class Planting(SharedFolderTest):
    def test_a_socket(self):
        listener = self.listen_as_stranger("planted")
        self.assert_distrusted("planted belongs to another user", PHASE_SOCKET="planted")
        self.assert_told_nothing(listener)

    def test_a_state_folder_with_a_socket(self):
        with as_stranger():
            os.mkdir("planted")
        listener = self.listen_as_stranger("planted/socket")
        self.assert_distrusted("planted belongs to another user", PHASE_STATE_DIR="planted")
        self.assert_told_nothing(listener)

    def test_a_folder_above_the_state_folder(self):
        with as_stranger():
            os.mkdir("planted")
        self.assert_distrusted("planted belongs to another user", PHASE_STATE_DIR="planted/a/state")

    def test_a_link_to_a_folder_of_ours(self):
        os.mkdir("ours", 0o755)
        os.symlink("planted", "our-link")
        with as_stranger():
            os.symlink("ours", "planted")
        for path in ("planted", "planted/", "planted/a/state", "ours/../planted", "our-link"):
            with self.subTest(path):
                self.assert_distrusted("planted belongs to another user", PHASE_STATE_DIR=path)

    def test_a_link_to_another_daemon_of_ours(self):
        self.start_daemon()
        with as_stranger():
            os.symlink(self.socket, "planted")
        environment = os.environ | {"PHASE_SOCKET": str(self.work / "planted")}
        self.assertIn("another user", self.refused("add", "--", "true", env=environment))
        self.assertEqual(self.records(), {})

    def test_a_folder_in_which_ours_could_be_swapped(self):
        os.makedirs("open/state")
        os.chmod("open", 0o777)
        self.assert_distrusted("any user can replace", PHASE_STATE_DIR="open/state")

    def test_a_link_in_a_state_folder_that_was_open_to_a_group(self):
        self.state.mkdir()
        os.chown(self.state, 0, STRANGER)
        self.state.chmod(0o770)
        os.chdir(self.state)
        with as_stranger():
            os.symlink(self.work / "victim", "phased.log")
        for _ in range(2):  # the first try makes the folder private
            self.assert_distrusted("phased.log belongs to another user")

    def test_a_runtime_directory_is_passed_over(self):
        with as_stranger():
            os.mkdir("phased")
        listener = self.listen_as_stranger("phased/socket")
        os.symlink(self.state, self.work.parent / "phased")
        self.state.mkdir()
        environment = os.environ | {"XDG_RUNTIME_DIR": str(self.work),
                                    "XDG_STATE_HOME": str(self.work.parent)}
        del environment["PHASE_STATE_DIR"]
        self.start_daemon(env=environment)
        self.phasectl("list", env=environment)
        self.assert_told_nothing(listener)

    def test_a_daemon_beside_the_client(self):
        shutil.copy(BUILD / "phasectl", "phasectl")
        for name in ("script", "ours"):
            Path(name).write_text(f"#!/bin/sh\ntouch {self.work}/ran\n")
            os.chmod(name, 0o755)
        for plant in (lambda: shutil.copy("script", "phased"),
                      lambda: os.symlink("ours", "phased")):
            with as_stranger():
                plant()
            self.run_program("./phasectl", "list")
            self.assertFalse(Path("ran").exists())
            self.stop_demanded_daemon()
            os.unlink("phased")

    def test_our_own_links_and_folders_there_are_trusted(self):
        self.state.mkdir()
        os.symlink("../state", "link")
        environment = os.environ | {"PHASE_STATE_DIR": str(self.work / "link")}
        self.start_daemon(env=environment)
        self.phasectl("list", env=environment)
