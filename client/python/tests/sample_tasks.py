"""The app that test_tasks runs. A task meets its test at a named pipe in the working folder."""

import asyncio
import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import phased

app = phased.App()


def meet(name):
    with open(name, "w") as pipe:
        pipe.write(str(os.getpid()))


@app.task(queue="plain")
def add(a, b=1):
    return a + b


@app.task(queue="plain")
async def echo(value):
    await asyncio.sleep(0)
    return value


@app.task(queue="plain", retry=1, backoff="1ms")
def misbehave(how):
    if how == "permanent":
        raise phased.Permanent("no address")
    if how == "long":
        raise phased.Permanent("é" * 1_000_000)
    if how == "result":
        return {1}
    if phased.current().attempt == 2 and how != "divide":
        return "second"
    if how == "retry":
        raise phased.Retry(after="1ms")
    if how == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "exit":
        sys.exit(0)
    return 1 / 0


@app.task(queue="plain", retry=0)
def gate():
    phased.current().progress(0.5)
    meet("started")
    return Path("go").read_text()


@app.task(queue="plain", retry=0)
def sleep():
    try:
        time.sleep(600)
    finally:
        Path("cleaned").touch()


@app.task(queue="plain", retry=0)
def stuck():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    ctypes.PyDLL(None).sleep(600)


@app.task(queue="gil", retry=0, lease="1s")
def hold_gil(seconds):
    return ctypes.PyDLL(None).sleep(seconds)  # a PyDLL's calls keep the GIL


arrived = []
crowded = asyncio.Event()


@app.task(queue="async", concurrency=50, retry=0)
async def crowd():
    arrived.append(None)
    if len(arrived) == 50:
        crowded.set()
    await crowded.wait()
    return phased.current().id


@app.task(queue="async", retry=0)
async def nap():
    try:
        await asyncio.sleep(600)
    except asyncio.CancelledError:
        meet("started")
        raise


@app.task(queue="async")
async def relay(value):
    return (await add.put_async(value)).id


@app.task(queue="beat", every="100ms")
def beat():
    meet("started")
