"""Two names that are swapped with RENAME_EXCHANGE are both reported, and stay watched."""

import ctypes

from harness import DaemonTest
from test_watch import Watching

AT_FDCWD, RENAME_EXCHANGE = -100, 2


class Exchange(Watching, DaemonTest):
    def exchange(self, first, second, *changes):
        self.assertEqual(ctypes.CDLL(None).renameat2(AT_FDCWD, first.encode(), AT_FDCWD,
                                                     second.encode(), RENAME_EXCHANGE), 0)
        self.expect("", *changes)

    def test_two_directories_in_a_tree(self):
        self.sh("mkdir -p d/a/x d/b/y")
        self.watch("d", recursive=True)
        self.exchange("d/a", "d/b", "modified d/a", "created d/b", "created d/a/y", "created d/b/x")
        self.expect("touch d/a/y/f d/b/x/f", "created d/a/y/f", "created d/b/x/f")

    def test_the_watched_directory_on_either_side(self):
        self.sh("mkdir a b")
        self.watch("a", recursive=True)
        self.exchange("a", "b", "modified a")
        self.exchange("b", "a", "modified a")
        self.expect("touch a/f b/g", "created a/f")

    def test_a_directory_on_the_way(self):
        self.sh("mkdir a b; touch a/f b/f")
        self.watch("a/f")
        for pair in ("a", "b"), ("b", "a"):
            self.exchange(*pair, "modified a/f")
            self.expect("touch b/f")
            self.expect("touch a/f", "modified a/f")

    def test_files(self):
        self.sh("touch a b")
        self.watch("a")
        self.exchange("a", "b", "modified a")
        self.exchange("b", "a", "modified a")

    def test_a_file_and_a_directory_outside(self):
        self.sh("mkdir -p d/a; touch out")
        self.watch("d", recursive=True)
        self.exchange("out", "d/a", "created d/a")
        self.expect("touch out/f")
        self.exchange("out", "d/a", "created d/a", "created d/a/f")
        self.expect("touch d/a/g", "created d/a/g")

    def test_what_is_moved_in_and_out_again_is_removed(self):
        self.sh("mkdir d a")
        self.watch("d", recursive=True)
        self.expect_late("mv a d/a; mv d/a a", "created d/a", "removed d/a")
