"""Adds tasks in bulk as python_phased.py does, with RQ."""

import json
import os

from python_jobs import Arguments, add_in_bulk, handle
from redis import Redis
from rq import Queue

COUNT = 10_000

queue = Queue(connection=Redis(unix_socket_path=os.environ["REDIS_SOCKET"]))


def add_many(batch: list[Arguments]) -> None:
    queue.enqueue_many([Queue.prepare_data(handle, arguments) for arguments in batch])


if __name__ == "__main__":
    bulk = add_in_bulk(add_many, COUNT)
    assert queue.count == COUNT
    print(json.dumps({"bulk": bulk}))
