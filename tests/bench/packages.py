"""What rows 12 and 13 share."""

import subprocess
from pathlib import Path

from machine import NotInstalled
from table import Metric

PROGRAMS = Path(__file__).resolve().with_name("programs")
DURABLE_REDIS = ("--appendonly", "yes", "--appendfsync", "always")


def metrics(language: str) -> list[Metric]:
    works = {"add": "add singly", "bulk": "add 1,000 at a time", "work": "work one at a time",
             "concurrent": "work 100 at a time"}
    return [Metric(key, f"{language}: {work}", "k/s", more_is_better=True)
            for key, work in works.items()]


def require(*command: str) -> None:
    """For a command that only loads a peer."""
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        raise NotInstalled(command[-1])
