"""Runs the fuzzers side by side, and says how far each came."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from seeds import SEEDS

SHORT_RUN = ["-seed=1", "-runs=100000"]
LIMITS = ["-max_len=4096", "-timeout=60"]


def start(build: Path, name: str, seconds: int | None) -> subprocess.Popen:
    """A long run goes on from what earlier ones found. A short one starts from the seeds alone."""
    corpus = build / ("corpus" if seconds else "short") / name
    if not seconds:
        shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]):
        (corpus / f"seed-{number}").write_bytes(seed)
    length = [f"-max_total_time={seconds}"] if seconds else SHORT_RUN
    with (build / f"{name}.log").open("w") as log:
        return subprocess.Popen(
            [build / f"tests/fuzz/{name}_fuzz", *length, *LIMITS, "-print_final_stats=1",
             f"-artifact_prefix={build}/{name}-", corpus], stderr=log)


def finish(build: Path, name: str, fuzzer: subprocess.Popen) -> bool:
    _, status, usage = os.wait4(fuzzer.pid, 0)
    log = (build / f"{name}.log").read_text(errors="replace")
    if status:
        report = [line for line in log.splitlines() if not re.match(r"#\d+\t", line)]
        print(*report, f"{name}: FAILED", sep="\n")
        return False
    runs = re.findall(r"number_of_executed_units: (\d+)", log)[-1]
    print(f"{name}: {runs} executions in {usage.ru_utime + usage.ru_stime:.0f} s of CPU")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("names", nargs="*")
    options = parser.parse_intermixed_args()
    known = [path.name.removesuffix("_fuzz.c")
             for path in sorted(Path(__file__).parent.glob("*_fuzz.c"))]
    if not set(options.names) <= set(known):
        parser.error(f"the fuzzers are: {', '.join(known)}")
    fuzzers = {name: start(options.build, name, options.seconds) for name in options.names or known}
    passed = [finish(options.build, name, fuzzer) for name, fuzzer in fuzzers.items()]
    sys.exit(not all(passed))


main()
