"""The released version, which tests/upgrade/upgrade.mk builds from git's history."""

import re
import subprocess
import unittest

from harness import BUILD, ROOT

COMMIT = re.search(r"RELEASE := (\w+)", (ROOT / "tests/upgrade/upgrade.mk").read_text())[1]
RELEASED = (BUILD / "tests/upgrade/released").resolve()


def require_released():
    """Gives the folder with its programs, and skips the test where there is no history."""
    if subprocess.call(f"git cat-file -e {COMMIT} 2>/dev/null", shell=True, cwd=ROOT) != 0:
        raise unittest.SkipTest(f"git's history does not have {COMMIT}")
    return RELEASED
