"""Adds tasks through the Python package, and works them with its worker command."""

import json
import os
import subprocess
import sys

import phased
from python_jobs import add_in_bulk, add_singly, handle, work_rate

SINGLY, IN_BULK = 2_000, 20_000

plain_app = phased.App()
async_app = phased.App()


@plain_app.task(queue="plain")
def plain(left: int, count: int, payload: str) -> int:
    return handle(left, count, payload)


@async_app.task(queue="async", concurrency=100)
async def concurrent(left: int, count: int, payload: str) -> int:
    return handle(left, count, payload)


def work(app: str, count: int) -> float:
    command = [sys.executable, "-m", "phased", f"python_phased:{app}", "-j", "1", "--drain"]
    path = os.pathsep.join(sys.path)
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, stdout=sys.stderr, check=True)
    return work_rate(count)


if __name__ == "__main__":
    print(json.dumps({
        "add": add_singly(plain.put, SINGLY),
        "work": work("plain_app", SINGLY),
        "bulk": add_in_bulk(concurrent.put_many, IN_BULK),
        "concurrent": work("async_app", IN_BULK),
        "count": SINGLY + IN_BULK,
    }))
