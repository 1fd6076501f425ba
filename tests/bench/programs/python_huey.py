"""The same work as python_phased.py, with Huey on SQLite. It has no bulk or async form."""

import json
import os
import signal

from huey import SqliteHuey
from python_jobs import add_singly, handle, work_rate

COUNT = 2_000

huey = SqliteHuey(filename="huey.db", fsync=True)


@huey.task()
def task(left: int, count: int, payload: str) -> int:
    result = handle(left, count, payload)
    if left == 1:
        os.kill(os.getpid(), signal.SIGINT)  # the consumer finishes this task, and returns
    return result


if __name__ == "__main__":
    add = add_singly(task, COUNT)
    huey.create_consumer(workers=1, periodic=False).run()
    assert huey.result_count() == COUNT
    work = work_rate(COUNT)
    print(json.dumps({"add": add, "work": work, "concurrent": work}))
