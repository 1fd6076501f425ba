"""A light, steady mix of all kinds of work, after which nothing may have grown.

Usage: soak.py MINUTES. SOAK_SEED picks another mix.
"""

import json
import os
import random
import shutil
import signal
import sys
import time
import unittest
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from subprocess import DEVNULL

from harness import BUILD, PATIENCE, Client, cancel, job, names, pb, stop
from stored import StoredTest

MINUTES = int(sys.argv[1])
SEED = int(os.environ.get("SOAK_SEED", "1"))
WARM_UP = 3  # minutes
KEEP_FOR = "15s"
PAUSE = 0.05  # seconds from one action's start to the next
KIB = 1024
MS = 1_000_000

# How far the end may lie above the end of the warm-up.
MARGINS = {"daemon KiB": 512, "daemon fds": 0, "keeper KiB": 64, "keeper fds": 0, "watches": 0,
           "state KiB": 512}


def private_kib(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(("Anonymous:", "Swap:")))


def total(paths, measure):
    """Leaves out what has gone since it was listed."""
    result = 0
    for path in paths:
        with suppress(FileNotFoundError):
            result += measure(path)
    return result


def descriptors(pid):
    return list(Path(f"/proc/{pid}/fdinfo").iterdir())


class Soak(StoredTest):
    def setUp(self):
        super().setUp()
        os.environ["PHASE_KEEP_FOR"] = KEEP_FOR
        self.random = random.Random(SEED)
        self.serial = 0
        self.daemon = self.start_daemon()
        # Unread, its log would gather in its memory, up to LIMIT_DAEMON_LOG.
        self.spawn("cat", stdin=self.daemon.stderr, stdout=DEVNULL)
        self.phasectl("queue", "default", "--limit", 4)
        self.finish("true")
        [self.keeper] = self.keepers()

        # These last for the whole run, so that what they gather is never freed by their end.
        os.mkdir("tree")
        self.resident = self.connect()
        self.add("--every", "2s", "echo", "beat")
        self.add("--on", "news", "true")
        self.followers = [self.spawn(BUILD / "phasectl", *words, stdout=DEVNULL) for words in (
            ["events"], ["work", "steady", "cat"], ["submit", self.standing_plan()])]

    def standing_plan(self):
        jobs = [job("pulse", "timer", every="100ms", then=[job("look", "stat", path=".")]),
                job("tree", "watch", path="tree", recursive=True), job("news", "on", event="news"),
                job("door", "listen", address="./standing.socket")]
        Path("standing.json").write_text(json.dumps({"jobs": jobs}))
        return "standing.json"

    def fresh(self, prefix):
        """A name never used before, which a table of names would have to forget."""
        self.serial += 1
        return f"{prefix}{self.serial}"

    def text(self):
        return "x" * self.random.choice([1, 100, 5000])

    # ---- The mix ----

    def do_timers(self):
        events = self.submit(
            job("beat", "timer", every="2ms", count=3, then=[job("soon", "immediate")]),
            job("cron", "timer", cron="0 0 1 1 *", tz="Europe/Berlin", unref=True),
            job("never", "timer", after="1h"), cancel("never"))
        self.assertEqual(names(events).count("soon"), 3)

    def do_files(self):
        data = self.text()
        events = self.submit(job("write", "write", path="file", data=data, then=[
            job("read", "read", path="file"),
            job("missing", "stat", path="missing", catch=[job("caught", "tick")])]))
        self.assertEqual(events[1]["data"], data)

    def do_sockets(self):
        events = self.submit(
            job("door", "listen", address="./door.socket", unref=True),
            job("call", "connect", address="./door.socket", retry=True, count=1),
            job("visit", "connect", address="./standing.socket", retry=True, count=1))
        self.assertLessEqual({"call", "visit"}, set(names(events)))

    def do_watch(self):
        folder = self.fresh("tree/")
        os.makedirs(f"{folder}/below")
        events = self.submit(job("watch", "watch", path=folder, recursive=True, count=1),
                             job("wait", "timer", every="5ms", unref=True, then=[
                                 job("write", "write", path=f"{folder}/below/f", data="x",
                                     append=True)]))
        self.assertIn("watch", names(events))
        shutil.rmtree(folder, ignore_errors=True)

    def do_die(self):
        stop(self.start_plan(
            job("beat", "timer", every="1ms"), job("on", "on", event=self.fresh("event")),
            job("watch", "watch", path=self.fresh("absent")), job("door", "listen", address="0"),
            job("command", "exec", argv=["sleep", "999"])))

    def do_die_within_a_frame(self):
        with closing(Client(self.socket)) as client:
            client.hello()
            client.send(job={"name": self.text(), "tick": {}})
            client.write(b"\xff\xff\0\0" + self.text().encode())

    def do_resident(self):
        self.resident.submit(
            *[{"name": self.fresh("timer"), "timer": {"after_ns": MS}} for _ in range(20)],
            {"on": {"event": self.fresh("event")}, "unref": True}, tell_idle=True)
        events = self.resident.events_until("idle")
        self.assertEqual(sum(event.status == pb.STATUS_OK for event in events), 20)

    def do_emit(self):
        self.phasectl("emit", self.random.choice(["news", self.fresh("event")]), self.text())

    def do_output(self):
        data = self.text()
        self.assertEqual(self.output_of("--name", self.fresh("job"), "echo", data), f"{data}\n")

    def do_run(self):
        self.assertEqual(self.phasectl("run", "echo", "through").stdout, "through\n")

    def do_chain(self):
        self.finish("--after", self.add_each(range(3), "echo")[-1], "true")

    def do_retry(self):
        self.finish("--retry", 1, "--backoff", "1ms", "false", status=1)

    def do_timeout(self):
        self.finish("--timeout", "10ms", "sleep", "999", status=124)

    def do_cancel(self):
        trigger = self.random.choice([[], ["--in", "1h"], ["--every", "1h"], ["--watch", "tree/x"]])
        self.phasectl("cancel", self.add(*trigger, "sleep", "999"))

    def do_stored_plan(self):
        self.wait(self.detach(job("wait", "timer", after="1ms", then=[
            job("command", "exec", argv=["echo", self.text()], then=[job("tick", "tick")])])))

    def do_messages(self):
        self.wait(int(self.phasectl("put", "steady", self.text()).stdout))

    def do_worker(self):
        self.phasectl("put", "batch", "--each", "-", input="a\nb\n")
        self.assertEqual(self.phasectl("work", "batch", "--drain", "cat").stdout, "ab")

    def do_list(self):
        self.phasectl(*self.random.choice([["list"], ["list", "--json"], ["status"], ["queue"]]))

    # ---- Measuring ----

    def sample(self):
        daemon = self.daemon.pid
        files = [Path(folder, name) for folder, _, leaves in os.walk(self.state) for name in leaves]
        return {
            "daemon KiB": private_kib(daemon), "daemon fds": len(descriptors(daemon)),
            "keeper KiB": private_kib(self.keeper), "keeper fds": len(descriptors(self.keeper)),
            "watches": total(descriptors(daemon), lambda fd: fd.read_text().count("inotify wd:")),
            "state KiB": total(files, lambda file: file.lstat().st_blocks * 512) // KIB}

    def measure(self):
        """The least of several samples, since one may meet a schedule's run."""
        samples = [time.sleep(0.1) or self.sample() for _ in range(10)]
        return {name: min(sample[name] for sample in samples) for name in MARGINS}

    def test_nothing_grows(self):
        self.assertGreater(MINUTES, WARM_UP, "the run must outlast its warm-up")
        actions = [name for name in dir(self) if name.startswith("do_")]
        done, readings, start = Counter(), {}, time.monotonic()
        print(*(f"{name:>11}" for name in ["minute", "actions", *MARGINS]), flush=True)
        for minute in range(1, MINUTES + 1):
            while (now := time.monotonic()) < start + 60 * minute:
                signal.alarm(PATIENCE)
                action = self.random.choice(actions)
                getattr(self, action)()
                done[action] += 1
                time.sleep(max(0, now + PAUSE - time.monotonic()))
            readings[minute] = self.measure()
            row = [minute, done.total(), *readings[minute].values()]
            print(*(f"{number:11}" for number in row), flush=True)

        self.assertEqual(sorted(done), actions)
        self.assertEqual([each.poll() for each in self.followers], [None] * len(self.followers))
        growth = {name: readings[MINUTES][name] - readings[WARM_UP][name] for name in MARGINS}
        self.assertEqual({name: by for name, by in growth.items() if by > MARGINS[name]}, {})


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
