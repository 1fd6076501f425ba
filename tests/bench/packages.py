"""What rows 12 and 13 share.

Each side uses its package's public calls. It adds 2,000 jobs singly and works them one at a time.
Then it adds 20,000 in batches of 1,000, and works them 100 at a time with an async function in one
process. A job carries its number and the payload, and returns the number as its stored result.
Every job must end as completed.
"""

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
