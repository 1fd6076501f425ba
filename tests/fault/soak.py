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

from harness import BUILD, PATIENCE, Client, cancel, job, names, pb, stop, until
from stored import StoredTest

MINUTES = int(sys.argv[1])
SEED = int(os.environ.get("SOAK_SEED", "1"))
WARM_UP = 3  # minutes
KEEP_FOR = "15s"
PAUSE = 0.05  # seconds from one action's start to the next
ZONE = "Europe/Berlin"  # only one, since a zone stays watched for as long as any is in use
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
        # Freed chunks fill each thread's cache for hours, and would look like a leak.
        os.environ["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=0"
        self.random = random.Random(SEED)
        self.serial = 0
        self.daemon = self.start_daemon()
        # Unread, its log would gather in its memory, up to LIMIT_DAEMON_LOG.
        self.spawn("cat", stdin=self.daemon.stderr, stdout=DEVNULL)
        self.phasectl("queue", "default", "--limit", 4)
        self.finish("true")
        [self.keeper] = self.keepers()

        # These last for the whole run, so that what they gather is never freed by their end.
        for folder in "tree", "inbox", "outbox":
            os.mkdir(folder)
        self.resident = self.connect()
        self.add("--every", "2s", "echo", "beat")
        self.add("--on", "news", "true")
        self.add("--name", "service", "--restart", "always", "-c", "echo up; exec sleep 999")
        self.add("--name", "nightly", "--cron", "0 0 1 1 *", "--tz", ZONE, "--on-success", "cat",
                 "true")
        self.add("--watch", "inbox", "--per-file", "-c", 'mv "$1" outbox')
        self.phasectl("put", "steady", "--every", "1s", "--on-success", "true", "beat")
        self.phasectl("queue", "devices", "--assign", "DEVICE=a,b,c", "--on-failure", "true")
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
            job("cron", "timer", cron="0 0 1 1 *", tz=ZONE, unref=True),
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

    def do_flow(self):
        parents = self.phasectl("put", "steady", "--each", "-", input="a\nb\n").stdout.split()
        after = [f"--after={parent}" for parent in [*parents, self.add("true")]]
        self.assertEqual(self.phasectl("put", "steady", *after, "--wait", "both").stdout, "both")

    def do_failed_message(self):
        self.phasectl("put", "doomed", "--retry=1", "--backoff=1ms", "--on-failure", "true", "x")
        self.phasectl("work", "doomed", "--drain", "-c",
                      "printf 'progress 0.5\\nreason no\\n' >$PHASE_REPORT; false")
        self.phasectl("remove", "--state", "failed", "--queue", "doomed")  # it would never expire

    def do_put_twice(self):
        put = {"queue": "steady", "messages": [b"once"], "token": self.fresh("token").encode()}
        self.resident.submit({"put": put}, {"put": put}, tell_idle=True)
        first, second = self.resident.events_until("idle")
        self.assertEqual((first.status, first.job), (pb.STATUS_OK, second.job))

    def do_schedule_that_puts(self):
        name = self.fresh("schedule")
        for period in "1h", "2h":
            self.phasectl("put", "steady", "--name", name, "--every", period, "--now", "--replace",
                          self.text())
        self.phasectl("cancel", name)

    def do_hook(self):
        mark = Path(self.fresh("told"))
        self.finish("--on-failure", f"cat; touch {mark}", "-c", f"echo {self.text()}; false",
                    status=1)
        until(mark.exists)
        mark.unlink()

    def do_edit(self):
        self.phasectl("edit", "nightly", "--cron", f"{self.random.randrange(60)} 0 1 1 *",
                      "--env", f"TEXT={self.text()}", "--", "echo", self.fresh("word"))
        self.wait(self.phasectl("start", "nightly").stdout.strip())

    def do_rename(self):
        added = self.add("--name", self.fresh("job"), "--watch", self.fresh("absent"), "false")
        self.phasectl("edit", added, "--name", self.fresh("job"), "--every", "1h", "--", "true")
        self.phasectl("cancel", added)

    def do_pause(self):
        mark = Path(self.fresh("started"))
        running = self.add("-c", f"sleep 999 & touch {mark}; wait")
        until(mark.exists)
        mark.unlink()
        self.phasectl("pause", running, "service", "nightly", "--until", "1h")
        self.phasectl("resume", "service", "nightly")
        self.phasectl(*self.random.choice([["cancel"], ["kill", "-s", "KILL"]]), running)

    def do_restart(self):
        self.phasectl("restart", "service")

    def do_apply(self):
        """Each file drops a job of the one before, adds one, and changes the rest."""
        added, word = self.fresh("job"), self.fresh("word")
        Path("jobs.yaml").write_text(json.dumps({
            "queues": {"applied": {"assign": f"PORT={word}", "on-failure": f": {word}"}},
            "jobs": {"once": {"run": ["echo", word], "queue": "applied"},
                     added: {"after": "once", "restart": "always", "run": "sleep 999"},
                     "changed": {"every": "1h", "run": ["echo", word]},
                     "server": {"restart": "always", "env": {"WORD": word}, "run": "sleep 999"}}}))
        self.assertIn(f"add {added}\n", self.phasectl("apply", "jobs.yaml").stdout)

    def do_slots(self):
        slots = self.random.randint(1, 3)
        output = self.output_of("--queue", "devices", "--slots", slots, "--memory", "1G",
                                "printenv", "DEVICE")
        self.assertEqual(len(output.split(",")), slots)
        self.finish("--queue", "devices", "false", status=1)

    def do_queue(self):
        queue = self.fresh("queue")
        self.phasectl("queue", queue, "--assign", f"{queue}=a,b")
        self.assertEqual(self.output_of("--queue", queue, "printenv", queue), "a\n")
        self.phasectl("queue", queue, "--remove")

    def do_batch(self):
        result = self.phasectl("run", "--each", "-", "-j", 2, "--keep-order", "--halt", "echo",
                               input="a\nb\nc\n")
        self.assertEqual(result.stdout, "a\nb\nc\n")

    def do_hot_folder(self):
        name = self.fresh("file")
        Path("inbox", name).write_text(self.text())
        until(Path("outbox", name).exists)
        Path("outbox", name).unlink()

    def do_list(self):
        self.phasectl(*self.random.choice([
            ["list"], ["list", "--json"], ["list", "--failed", "--since", "1m"], ["status"],
            ["queue"], ["export"], ["log", "-n", 1, "--queue", "devices"]]))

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
