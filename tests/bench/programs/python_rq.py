"""The same work as python_phased.py, with RQ. It has no async form."""

import json
import os
from functools import partial

from python_jobs import Arguments, add_in_bulk, add_singly, handle, work_rate
from redis import Redis
from rq import Queue, Worker

SINGLY, IN_BULK = 1_000, 10_000
WORKED = 100  # the worker forks for each job

redis = Redis(unix_socket_path=os.environ["REDIS_SOCKET"])
added, worked = (Queue(name, connection=redis) for name in ("added", "worked"))


def add_many(batch: list[Arguments]) -> None:
    added.enqueue_many([Queue.prepare_data(handle, arguments) for arguments in batch])


if __name__ == "__main__":
    add = add_singly(partial(added.enqueue, handle), SINGLY)
    bulk = add_in_bulk(add_many, IN_BULK)
    assert added.count == SINGLY + IN_BULK

    add_singly(partial(worked.enqueue, handle), WORKED)
    Worker([worked], connection=redis).work(burst=True, logging_level="WARNING")
    assert worked.finished_job_registry.count == WORKED
    work = work_rate(WORKED)
    print(json.dumps({"add": add, "bulk": bulk, "work": work, "concurrent": work}))
