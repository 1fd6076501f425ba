"""Python's side of kills.py. As a program, it puts each line's numbers and prints the results."""

import json
import os
import sys
import time
import uuid

import phased

app = phased.App()


@app.task(queue="squares", retry=20, backoff="10ms", lease="3s")
def square(number):
    run = str(uuid.uuid4())
    with open("runs", "a") as runs:
        runs.write(f"{number} {os.getppid()} {run}\n")
    time.sleep(0.005)
    return {"square": number**2, "run": run}


if __name__ == "__main__":
    jobs = []
    for numbers in map(json.loads, sys.stdin):
        print("putting", flush=True)
        half = len(numbers) // 2
        jobs += [square.put(number) for number in numbers[:half]]
        jobs += square.put_many([(number,) for number in numbers[half:]])
    json.dump([(job.id, job.result()) for job in jobs], sys.stdout)
