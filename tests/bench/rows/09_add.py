"""One `phasectl add`, and what a large store costs."""

import fcntl
import json
import os
import shlex
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import median, quantiles

from machine import Failed, Machine, NotInstalled, installed
from table import LATENESS_LIMIT, LATENESS_MARGIN_US, Contest, Figures, Line, Metric

ROUNDS = 3
RUNS = 100
STORED = 100_000
TIMERS = 500
DELAY_NS = 2_000_000
LIMIT = "2 × true, a sync"


def process_ms(machine: Machine, *command: object) -> Figures:
    report = machine.scratch / "hyperfine.json"
    machine.text("sh", "-c", 'exec "$@" 2>/dev/null', "-", installed("hyperfine"), "--shell=none",
                 "--runs", RUNS, "--export-json", report, shlex.join(map(str, command)))
    return {"ms": 1000 * json.loads(report.read_text())["results"][0]["median"]}


def sync_ms(machine: Machine) -> float:
    took = []
    with open(machine.scratch / "synced", "wb") as file:
        for _ in range(RUNS):
            start = time.monotonic()
            os.pwrite(file.fileno(), bytes(4096), 0)
            os.fdatasync(file.fileno())
            if machine.sync_ms:
                time.sleep(machine.sync_ms / 1000)
            took.append(time.monotonic() - start)
    return 1000 * median(took)


def store_jobs(machine: Machine, count: int) -> None:
    phasectl = machine.build / "phasectl"
    machine.text(phasectl, "queue", "default", "--pause")
    if count:
        machine.text(phasectl, "add", "--each", machine.numbers(count), "--", "/bin/true")


def list_seconds(machine: Machine, expected: int) -> float:
    start = time.monotonic()
    listed = int(machine.text("sh", "-c", '"$0" list --json | wc -l', machine.build / "phasectl"))
    if listed != expected:
        raise Failed(f"{listed} jobs are listed, not {expected}")
    return time.monotonic() - start


def adding(machine: Machine, stored: int) -> list[Line]:
    def ours() -> Figures:
        with machine.fresh() as fresh, fresh.phased():
            store_jobs(fresh, stored)
            before = fresh.syncs()
            figures = process_ms(fresh, fresh.build / "phasectl", "add", "--", "/bin/true")
            figures["syncs"] = (fresh.syncs() - before) / RUNS
            list_seconds(fresh, stored + RUNS)
            return figures

    def limit() -> Figures:
        return {"ms": 2 * process_ms(machine, "/bin/true")["ms"] + sync_ms(machine)}

    def spooler() -> Figures:
        with machine.fresh() as fresh, fresh.spooler(1) as tsp:
            with open(fresh.scratch / "lock", "wb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                fresh.text(tsp, "flock", lock.name, "true")
                figures = process_ms(fresh, tsp, "/bin/true")
            fresh.text(tsp, "-w")
            return figures

    work = f"One add, {stored:,} jobs stored"
    try:
        peers = {LIMIT: limit} | ({} if stored else {"task-spooler": spooler})
        contest = Contest(ours, peers, ROUNDS)
    except NotInstalled:
        return [Line(work, "needs hyperfine", result="skipped")]
    lines = contest.compare(Metric("ms", work, "ms"), {} if machine.sync_ms else {LIMIT: 1})
    if machine.sync_ms:
        lines.append(contest.below(Metric("syncs", "Syncs for each of them", ""), 1.1))
    return lines


def lateness_under_listing(machine: Machine, program: str) -> Figures:
    with ThreadPoolExecutor(1) as pool:
        waits_ns = pool.submit(machine.run, program, TIMERS, DELAY_NS)
        while not waits_ns.done():
            list_seconds(machine, STORED)
    return {"p99": (quantiles(waits_ns.result(), n=100, method="inclusive")[98] - DELAY_NS) / 1000}


def large_store(machine: Machine) -> Iterator[Line]:
    def ours() -> Figures:
        start = time.monotonic()
        with machine.phased():
            machine.phasectl("status")
            figures = {"start": time.monotonic() - start, "list": list_seconds(machine, STORED)}
            return figures | lateness_under_listing(machine, "phase_waits")

    def limit() -> Figures:
        with machine.phased():
            return lateness_under_listing(machine, "kernel_waits")

    with machine.phased():
        store_jobs(machine, STORED)
    contest = Contest(ours, {LATENESS_LIMIT: limit}, ROUNDS)
    yield contest.below(Metric("start", f"Start with {STORED:,} jobs", "s"), 1)
    yield contest.alone(Metric("list", "List them", "s"))
    yield contest.within(LATENESS_LIMIT, Metric("p99", "A timer's lateness meanwhile, p99", "µs"),
                         LATENESS_MARGIN_US)


def measure(machine: Machine) -> Iterator[Line]:
    for stored in (0, STORED):
        yield from adding(machine, stored)
    yield from large_store(replace(machine, pinned=False))
