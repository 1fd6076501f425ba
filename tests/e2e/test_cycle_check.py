"""The build's check for source files that call each other in a circle."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ROOT


def ring(names: str) -> dict[str, str]:
    """Each file calls the next, and the last calls the first."""
    return dict(zip(names, names[1:] + names[0]))


def check(calls: dict[str, str]) -> subprocess.CompletedProcess[str]:
    """Runs the build's rule on a file for each letter, which calls the files of the given ones."""
    with tempfile.TemporaryDirectory() as folder:
        for name, callees in calls.items():
            body = "".join(f"void {callee}(void); {callee}();" for callee in callees)
            Path(folder, f"{name}.c").write_text(f"void {name}(void) {{ {body} }}\n")
        objects = " ".join(f"{folder}/{name}.o" for name in calls)
        result = subprocess.run(
            ["env", "-u", "MAKEFLAGS", "make", "-s", "-f", "tests/cycles.mk", "CFLAGS=",
             f"BUILD={folder}", f"SHARED_OBJECTS={objects}"],
            cwd=ROOT, capture_output=True, text=True, check=False)
        result.stderr = result.stderr.replace(f"{folder}/", "")
        return result


class CycleCheck(unittest.TestCase):
    def assert_passes(self, calls: dict[str, str]) -> None:
        result = check(calls)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def assert_names(self, calls: dict[str, str], circle: str) -> None:
        result = check(calls)
        self.assertNotEqual(result.returncode, 0)
        self.assertEqual(result.stderr.count("in a circle"), 1)
        files = " ".join(f"{name}.o" for name in circle)
        self.assertIn(f"{len(circle)} files call each other in a circle, and the most is 4: "
                      f"{files}\n", result.stderr)

    def test_a_long_chain_passes(self) -> None:
        self.assert_passes(ring("abcdef") | {"f": ""})

    def test_two_circles_of_four_pass_if_only_one_calls_the_other(self) -> None:
        self.assert_passes(ring("abcd") | ring("efgh") | {"d": "ae"})

    def test_a_circle_of_five_fails_and_is_named_without_its_neighbours(self) -> None:
        self.assert_names({"x": "a"} | ring("abcde") | {"e": "ay", "y": ""}, "abcde")

    def test_small_circles_that_share_a_file_are_one(self) -> None:
        self.assert_names(ring("abc") | ring("cde") | {"c": "ad"}, "abcde")

    def test_it_fails_without_symbols(self) -> None:
        result = subprocess.run(["awk", "-f", ROOT / "tests/check-cycles.awk", "/dev/null"],
                                capture_output=True, text=True, check=False)
        self.assertEqual((result.returncode, result.stderr), (1, "nm listed no symbols\n"))
