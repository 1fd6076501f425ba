"""Runs the test files side by side, each in a process and a scratch folder of its own."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

TESTS = Path(__file__).resolve().parent
NEED_A_HOST = {"install", "slurm", "systemd"}
Tally = Counter[str]


def environment(build: Path, scratch: Path) -> dict[str, str]:
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PHASE_")}
    return inherited | {
        "TEST_BUILD": str(build),
        "TMPDIR": str(scratch),
        "PHASE_STATE_DIR": str(scratch / "state"),
        "PATH": f"{build}:{os.environ['PATH']}",
        "PYTHONPATH": f"{TESTS / 'e2e'}:{build / 'generated/python'}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "CK_TAP_LOG_FILE_NAME": str(scratch / "results"),
        # A daemon that was started on demand has no terminal, so reports go to files. gcc's UBSan
        # ignores log_path beside ASan: it aborts instead, and ASan reports the abort.
        "ASAN_OPTIONS": f"log_path={scratch}/sanitizer:handle_abort=1",
        "TSAN_OPTIONS": f"log_path={scratch}/sanitizer",
        "UBSAN_OPTIONS": f"log_path={scratch}/sanitizer:abort_on_error=1",
    }


def run_unittest(file: Path, pattern: str) -> int:
    """Runs one Python file in this process, and leaves its results where Check would."""
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*"]
    result = unittest.TextTestRunner().run(loader.discover(str(file.parent), file.name))
    # A test counts once, however many of its subtests failed.
    failed = {getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors}
    passed = result.testsRun - len(failed) - len(result.skipped)
    lines = "ok\n" * passed + "not ok\n" * len(failed) + "skip\n" * len(result.skipped)
    Path(os.environ["CK_TAP_LOG_FILE_NAME"]).write_text(lines)
    return 0 if result.wasSuccessful() else 1


def count_results(results: Path) -> Tally:
    words = {"ok": "passed", "not ok": "failed", "skip": "skipped"}
    text = results.read_text(errors="replace") if results.exists() else ""
    return Counter(words[word] for word in re.findall(r"^(ok|not ok|skip)\b", text, re.MULTILINE))


def describe(tally: Tally) -> str:
    return ", ".join(f"{tally[word]} {word}" for word in ("passed", "failed", "skipped"))


def run_file(build: Path, file: Path, pattern: str) -> tuple[Tally, str]:
    name = file.relative_to(TESTS.parent)
    if file.suffix == ".py":
        command = [sys.executable, __file__, "--unittest", str(file), "-k", pattern]
    else:
        command = [str(build / name.with_suffix(""))]

    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="phase-") as folder:
        scratch = Path(folder)
        with open(scratch / "output", "w+", errors="replace") as log:
            status = subprocess.call(command, env=environment(build.resolve(), scratch),
                                     stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            log.seek(0)
            output = log.read()
        tally = count_results(scratch / "results")
        reports = [report.read_text(errors="replace") for report in scratch.glob("sanitizer.*")]

    if (status != 0 or reports) and not tally["failed"]:
        tally["failed"] = 1
    line = f"{build}: {name}: {describe(tally)} ({time.monotonic() - start:.1f} s)"
    return tally, "\n".join([output, *reports, f"FAILED {line}"]) if tally["failed"] else line


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the files whose path has one of these")
    parser.add_argument("-k", default="", help="only the Python tests whose name has this")
    parser.add_argument("--build", type=Path, action="append", help="a build folder to test")
    parser.add_argument("--suite", help="a folder of tests that need a host, in place of the rest")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--unittest", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.unittest:
        return run_unittest(options.unittest, options.k)

    files = sorted(TESTS.glob("*/test_*.py"))
    if not options.k:
        files += sorted(TESTS.glob("*/*_test.c"))
    files = [file for file in files if file.parent.name == options.suite
             or not (options.suite or file.parent.name in NEED_A_HOST)]
    files = [file for file in files
             if any(word in str(file.relative_to(TESTS.parent)) for word in options.words or [""])]

    total: Tally = Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = [pool.submit(run_file, build, file, options.k)
                for file in files for build in options.build or [Path("build")]]
        for run in as_completed(runs):
            tally, report = run.result()
            total += tally
            print(report, flush=True)
    print(describe(total))
    return 1 if total["failed"] or not total else 0


if __name__ == "__main__":
    sys.exit(main())
