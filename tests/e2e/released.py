"""Version 0.1.0, built from the repository's history."""

import fcntl
import os
import subprocess
import unittest

from harness import BUILD, ROOT

COMMIT = "67a6545"


def build_released():
    """Gives the folder with its programs, and skips the test where there is no history."""
    source = BUILD / "released"
    source.mkdir(exist_ok=True)
    with open(source / "lock", "w", encoding="utf-8") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (source / "built").exists():
            archive = subprocess.run(["git", "-C", ROOT, "archive", COMMIT], capture_output=True,
                                     check=False)
            if archive.returncode != 0:
                raise unittest.SkipTest(f"the history does not have {COMMIT}")
            subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
            subprocess.run(["make", "-s", "-j2", "-C", source, "CFLAGS=-O0"], check=True,
                           env={"PATH": os.environ["PATH"]})
            (source / "built").touch()
    return source / "build"
