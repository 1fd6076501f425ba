"""A watch with `gitignore` leaves out what git does."""

import os
import random
import subprocess
from pathlib import Path

from harness import BUILD, DaemonTest, until
from stored import StoredDaemonTest
from test_watch import Watching, kernel_watches

NAMES = ["a", "b", "ab", "a.c", ".b", "a b", "!a", "#a", "[a", "a ", "é"]
GLOBS = ["a", "b", "ab", "*", "*", "**", "**", "***", "?", "??", "a*", "*b", "*.c", ".*", "[ab]",
         "[!a]", "[^b]*", "[a-b]?", "[[:alpha:]]", "[a/]", "[a", r"\[a", r"\!a", r"\#a", "#a",
         "a b", "a\\ ", "{a,b}", "é", "a\\", "A", "*a**"]


def random_rules(rng):
    def rule():
        return (rng.choice(["", "", "!"]) + rng.choice(["", "", "/"])
                + "/".join(rng.choices(GLOBS, k=rng.choice([1, 1, 2, 2, 3])))
                + rng.choice(["", "", "", "/", "  "]) + rng.choice(["\n", "\n", "\r\n", "\n\n"]))
    return rng.choice(["", "", "\ufeff"]) + "".join(rule() for _ in range(rng.randint(1, 6)))


def random_tree(rng, directory, depth):
    """Makes the directories and their rules, and gives the files, which it does not make."""
    directory.mkdir(exist_ok=True)
    if rng.random() < 0.6:
        (directory / ".gitignore").write_bytes(random_rules(rng).encode())
    files = []
    for name in rng.sample(NAMES, 5):
        if depth > 0 and rng.random() < 0.4:
            files += random_tree(rng, directory / name, depth - 1)
        else:
            files.append(str(directory / name))
    return files


class GitIgnore(Watching, DaemonTest):
    def setUp(self):
        super().setUp()
        self.sh("git init -q r; mkdir -p r/src/sub r/build r/.git/info; "
                "git -C r config core.excludesFile none")

    def follow(self, path):
        self.watch(path, recursive=True, gitignore=True, ignore=[".git", "!*.keep"])

    def test_random_rules_agree_with_git(self):
        rng, files, ignored = random.Random(15), [], set()
        for number in range(40):
            top = Path(f"r/{number}")
            self.sh(f"git init -q --template= {top}; mkdir {top}/.git/info; "
                    f"git -C {top} config core.excludesFile .git/more")
            for name in "info/exclude", "more":
                (top / ".git" / name).write_bytes(random_rules(rng).encode())
            own = random_tree(rng, top, 3)
            answer = subprocess.run(
                ["git", "-C", top, "check-ignore", "-z", "--stdin"], capture_output=True, text=True,
                input="".join(os.path.relpath(file, top) + "\0" for file in own))
            self.assertIn(answer.returncode, (0, 1), answer.stderr)
            ignored |= {f"{top}/{name}" for name in answer.stdout.split("\0") if name}
            files += own
        self.assertGreater(min(len(ignored), len(files) - len(ignored)), 200)

        self.follow("r")
        for file in files:
            Path(file).touch()
        self.assertEqual(set(self.until_fence()),
                         {f"created {file}" for file in files if file not in ignored})

    def test_rules_above_the_path_hold_up_to_the_top(self):
        self.sh("echo '*.c' >.gitignore; printf '*.o\n*.keep\n/src/sub/x\n' >r/.gitignore; "
                "echo '!b.o' >r/src/.gitignore")
        self.follow("r/src/sub")
        self.expect("cd r/src/sub; touch a.c a.o b.o x a.keep",
                    "created r/src/sub/a.c", "created r/src/sub/b.o", "created r/src/sub/a.keep")
        self.expect("echo '*.c' >t; mv t r/.gitignore")
        self.expect("cd r/src/sub; touch a.c a.o", "modified r/src/sub/a.o")

    def test_a_change_of_rules_holds_at_once_and_reports_only_itself(self):
        self.sh("cd r; touch build/old; mkdir $(seq -f build/%g 100); echo build/ >.gitignore")
        self.follow("r")
        self.expect("touch r/build/a")
        few = kernel_watches(self.daemon)
        self.expect("echo '*.o' >r/.gitignore; touch r/src/a.o", "modified r/.gitignore")
        self.expect("touch r/build/7/a r/build/7/a.o", "created r/build/7/a")
        self.assertEqual(kernel_watches(self.daemon), few + 101)
        self.expect("echo build >>r/.git/info/exclude")
        self.expect("touch r/build/7/b")
        self.assertEqual(kernel_watches(self.daemon), few)
        self.expect("rm r/.gitignore; touch r/src/b.o", "removed r/.gitignore", "created r/src/b.o")

    def test_a_directory_that_arrives_brings_its_rules(self):
        self.follow("r")
        self.expect("mkdir t; touch t/a t/b; printf 'a\n.*' >t/.gitignore; mv t r",
                    "created r/t", "created r/t/b")

    def test_settings_are_followed_through_an_include(self):
        self.follow("r")
        self.expect("git -C r config include.path ../../more; echo x >'my; rules'; "
                    'git config -f more core.excludesfile "$PWD/my; rules"')
        self.expect("touch r/x r/y", "created r/y")

    def test_a_worktree_and_a_repository_within(self):
        self.sh("cd r; git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty; "
                "git worktree add -q ../w; echo x >.git/info/exclude; git init -q ../w/inner")
        self.follow("w")
        self.expect("touch w/x w/y w/inner/x", "created w/y", "created w/inner/x")

    def test_no_repository_and_odd_files(self):
        self.sh("mkdir -p d/a d/b; echo x >d/.gitignore; echo y >rules; "
                "mkfifo d/a/.gitignore; ln -s ../../rules d/b/.gitignore")
        self.follow("d")
        self.expect("touch d/a/x d/b/y", "created d/b/y")

    def test_too_large_a_file_fails_the_watch(self):
        Path("r/.gitignore").write_text("x\n" * 600000)
        result = self.phasectl("wait", "--watch", "r", "--gitignore", status=125)
        self.assertIn("larger than 1 MiB", result.stderr)


class Home(StoredDaemonTest):
    def test_a_command_has_the_rules_of_whoever_added_it(self):
        self.run_program("sh", "-ec", "git init -q r; mkdir -p home/.config/git; "
                                      "echo x >home/.config/git/ignore")
        self.run_program("env", f"HOME={self.work}/home", "XDG_CONFIG_HOME=", BUILD / "phasectl",
                         "add", "--watch", "r", "--gitignore", "-c", 'echo "$PHASE_PATH" >>ran')
        Path("r/x").touch()
        Path("r/y").touch()
        until(lambda: Path("ran").exists() and Path("ran").read_text())
        self.assertEqual(Path("ran").read_text(), "r/y\n")
