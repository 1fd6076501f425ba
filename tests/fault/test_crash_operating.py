"""kill -9 at random moments, while several users each work with one feature.

CRASH_ROUNDS makes it longer, and CRASH_SEED picks other moments and actions.
"""

import fcntl
import json
import random
import re
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event

from crashing import LIVE, ROUNDS, SEED, TREE, CrashTest, put_with_token, states_of
from harness import BUILD, PATIENCE, send_signal, until
from stored import lines

ACTIONS_IN_A_ROUND = 8


class Crashed(Exception):
    """A command has lost the daemon, so it may or may not have had its effect."""


class User:
    """Acts on a thread of its own until the crash."""

    def __init__(self, test):
        self.test = test
        self.random = random.Random(f"{SEED} {type(self).__name__}")
        self.has_acted = Event()
        self.serial = 0
        self.prepare()

    def ask(self, *arguments, unless=None):
        result = subprocess.run([BUILD / "phasectl", *map(str, arguments)], capture_output=True,
                                text=True, check=False, timeout=PATIENCE)
        if result.returncode in (125, -signal.SIGKILL) and self.test.crashing.is_set():
            raise Crashed
        assert result.returncode == 0 or (unless and unless in result.stderr), result
        return result.stdout

    def act_until_the_crash(self):
        try:
            for _ in range(ACTIONS_IN_A_ROUND):
                self.serial += 1
                with suppress(Crashed):
                    self.act()
                self.has_acted.set()
                if self.test.crashing.is_set():
                    return
        finally:
            self.has_acted.set()

    def prepare(self):
        pass

    def after_restart(self, records):
        pass

    def at_the_end(self, records):
        pass

    def has_ended_as(self, record, state):
        """False if its result is lost, where that may be."""
        if record["state"] == "interrupted" and self.test.may_interrupt:
            return False
        self.test.assertEqual(record["state"], state, record)
        return True


class Changer(User):
    """One whose changes must be stored whole or not at all, and must stay once acknowledged."""

    possible = frozenset()

    def change(self, outcome, *arguments, **options):
        self.possible |= {outcome}
        self.ask(*arguments, **options)
        self.possible = {outcome}

    def expect_one_outcome(self, found):
        self.test.assertIn(found, [{each} for each in self.possible])
        self.possible = found


def versions_in(*things):
    return {int(number) for number in re.findall(r"version_(\d+)", json.dumps(things))}


class Hooks(User):
    TELL = 'echo $PHASE_ENDED_JOB $PHASE_RESULT "$(tail -n 1)" >>told'

    def prepare(self):
        self.added = []
        self.ask("queue", "hooked", "--limit", 2, "--on-failure", self.TELL)

    def act(self):
        self.added.append(int(self.ask(
            "add", "--queue", "hooked", "--on-success", self.TELL, "--backoff", 0, "--retry",
            self.random.choice([0, 1]), "-c", f"echo log $PHASE_JOB; exit {self.serial % 2}")))

    def at_the_end(self, records):
        hooks = [each for each in records.values() if each["hook_of"]]
        wanted = [number for number, each in records.items()
                  if (each["on_success"] or each["queue"] == "hooked") and not each["hook_of"]
                  and each["state"] != "skipped" and each["kind"] != "schedule"]
        self.test.assertLessEqual(set(self.added), set(wanted), "lost")
        self.test.assertCountEqual([hook["hook_of"] for hook in hooks], wanted)
        told = {int(line.split()[0]): line for line in lines("told")}
        self.test.assertEqual(len(told), len(lines("told")), "told twice")
        for hook in hooks:
            ended = records[hook["hook_of"]]
            if self.has_ended_as(hook, "ok") and ended["state"] != "interrupted":
                self.test.assertEqual(told[ended["id"]], "{id} {state} log {id}".format(**ended))


class Edits(Changer):
    def form(self):
        word = f"version_{self.serial}"
        return ["--name", f"edited_{word}", "--every", f"{self.serial + 1}d", "--", "echo", word]

    def prepare(self):
        self.job = int(self.ask("add", *self.form()))
        self.possible = {0}

    def act(self):
        self.change(self.serial, "edit", self.job, *self.form())

    def after_restart(self, records):
        record = records[self.job]
        self.expect_one_outcome(versions_in(record))
        [version] = self.possible
        self.test.assertEqual((record["state"], record["trigger"]),
                              ("waiting", f"every {version + 1}d"))

    def at_the_end(self, records):
        run = self.ask("start", f"edited_version_{min(self.possible)}").strip()
        self.test.assertEqual(versions_in(self.ask("log", "-f", run)), self.possible)


class Service(Changer):
    """Its tree is there once, and is stopped just while it is paused, as its schedule is."""

    def prepare(self):
        self.jobs = [int(self.ask("add", "--restart", "always", "--backoff", 0, "-c", TREE)),
                     int(self.ask("add", "--every", "1d", "true"))]
        self.possible = {False}

    def act(self):
        verb = self.random.choice(["pause", "pause", "resume", "restart", "fail"])
        if verb == "pause":
            self.change(True, "pause", *self.jobs, "--until", "1d", unless="keeper does not answer")
        else:
            self.change(False, "resume", *self.jobs)
        if verb == "restart":
            self.ask("restart", self.jobs[0], unless="is not running")
        elif verb == "fail" and lines("trees"):
            self.fail()

    def fail(self):
        """Its shell ends when the child has."""
        tree = lines("trees")[-1]
        if states_of(tree) == "SS":
            send_signal([int(tree.split()[1])], signal.SIGKILL)

    def after_restart(self, records):
        def is_as_its_record():
            record = self.test.show(self.jobs[0])
            self.test.assertIn(record["state"], LIVE, record)
            trees = [*filter(None, map(states_of, lines("trees")))]
            return set("".join(trees)) <= {"T"} if record["paused"] else trees == ["SS"]

        self.expect_one_outcome({bool(records[each][key]) for each in self.jobs
                                 for key in ("paused", "paused_until_at")})
        until(is_as_its_record)


class JobsFile(Changer):
    def prepare(self):
        self.act()

    def act(self):
        word = f"version_{self.serial}"
        service = {"restart": "always", "backoff": "0s"}
        Path("jobs.yaml").write_text(json.dumps({
            "queues": {"applied": {"assign": f"WORD={word}"}},
            "jobs": {"changed": {"every": "1d", "run": ["echo", word]},
                     f"added_{word}": service | {"run": ["sleep", "999"]},
                     "server": service | {"run": f"echo {word} $$ >>served; exec sleep 999"}}}))
        self.change(self.serial, "apply", "jobs.yaml")

    def after_restart(self, records):
        def applied():
            return [each for each in self.test.records().values()
                    if each["jobs_file"] and each["state"] != "cancelled"]

        def serving():
            return [word for word, pid in map(str.split, lines("served")) if states_of(pid)]

        jobs = until(lambda: len(found := applied()) <= 3 and found)  # the removed have to stop
        self.test.assertEqual([each["state"] in LIVE for each in jobs], [True] * 3, jobs)
        self.expect_one_outcome(versions_in(jobs, self.ask("queue", "applied", "--json")))
        until(lambda: serving() == [f"version_{min(self.possible)}"])


class Slots(User):
    """Each command locks a file for each of its values. Some last until the next daemon runs."""

    HOLD = ('echo $DEVICE; for each in $(echo $DEVICE | tr , " "); do '
            'set -- flock -n device.$each "$@"; done; "$@" || echo $PHASE_JOB $? >>clashed')

    def prepare(self):
        self.ask("queue", "left", "--assign", "DEVICE=a,b,c")
        self.ask("queue", "right", "--assign", "DEVICE=c,b")
        self.gate = self.close_gate()

    def close_gate(self):
        gate = self.test.enterContext(open(f"gate{self.serial}", "w"))
        fcntl.flock(gate, fcntl.LOCK_EX)
        return gate

    def act(self):
        pick = self.random.choice
        self.ask("add", "--queue", pick(["left", "right"]), "--slots", pick([1, 1, 2]), "-c",
                 self.HOLD, *pick([["true"], ["flock", "-s", self.gate.name, "true"]]))

    def after_restart(self, records):
        values = [value for each in records.values()
                  if each["queue"] in ("left", "right") and each["state"] == "running"
                  for value in each["assigned"].removeprefix("DEVICE=").split(",")]
        self.test.assertEqual(sorted(values), sorted(set(values) & set("abc")))
        self.gate.close()
        self.gate = self.close_gate()

    def at_the_end(self, records):
        self.test.assertEqual([line for line in lines("clashed") if line.endswith(" 1")], [])
        for number, record in records.items():
            if record["queue"] in ("left", "right") and self.has_ended_as(record, "ok"):
                self.test.assertEqual(len(self.test.log(number).split(",")), record["slots"] or 1)


class HotFolder(User):
    def prepare(self):
        Path("inbox").mkdir()
        self.job = int(self.ask("add", "--watch", "inbox", "--per-file", "-c", "echo $1 >>handled"))

    def act(self):
        """Some come while no daemon runs."""
        Path(f"inbox/{self.serial}").write_text("text")
        time.sleep(self.random.uniform(0, 0.04))

    def is_done(self):
        return self.test.show(self.job)["runs"] >= self.serial

    def at_the_end(self, records):
        handled = Counter(lines("handled"))
        self.test.assertEqual(records[self.job]["runs"], self.serial)
        self.test.assertLessEqual(set(handled.values()), {1}, "handled twice")
        if not self.test.may_interrupt:
            self.test.assertEqual(len(handled), self.serial)


class Flows(User):
    def prepare(self):
        self.children, self.tokens = [], {}
        self.schedule = int(self.ask("put", "flow", "--every=100ms", "--overlap=allow", "beat"))
        # From another directory, where it is no victim.
        self.test.spawn(BUILD / "phasectl", "work", "flow", "-j", "2", "-c", "echo log $PHASE_JOB",
                        cwd=self.test.work.parent, stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL)

    def put_once(self, text):
        number = put_with_token(self.test.socket, "flow", text)
        self.test.assertIn(self.tokens.get(text), (None, number))
        self.tokens[text] = number
        return number

    def act(self):
        message = self.put_once(f"token{self.serial}")
        if not message:
            assert self.test.crashing.is_set()
            return
        command = int(self.ask("add", "--retry", 1000, "--backoff", 0, "sleep", "0.01"))
        self.children.append(int(self.ask("put", "flow", "--after", message, "--after", command,
                                          "--on-success", Hooks.TELL, "child")))

    def after_restart(self, records):
        for text in list(self.tokens)[-ACTIONS_IN_A_ROUND:]:
            self.test.assertTrue(self.put_once(text))

    def at_the_end(self, records):
        messages = [each for each in records.values() if each["kind"] == "message"]
        count = Counter(each["argv"][0] for each in messages)
        self.test.assertEqual({(each["state"], each["attempt"]) for each in messages}, {("ok", 1)})
        self.test.assertEqual(count["beat"], records[self.schedule]["runs"])
        for text, number in self.tokens.items():
            self.test.assertEqual((records[number]["argv"], count[text]), ([text], 1))
        for child in map(records.__getitem__, self.children):
            ends = [records[parent]["ended_at"] for parent in child["after"]]
            self.test.assertEqual([end <= child["started_at"] for end in ends], [True] * 2, child)


class Crash(CrashTest):
    def records(self):
        output = self.phasectl("list", "--json", "--runs").stdout
        return {record["id"]: record for record in map(json.loads, output.splitlines())}

    def all_once_ended(self):
        records = self.records()
        if not any(each["state"] in LIVE and each["kind"] != "schedule" and not each["restart"]
                   for each in records.values()):
            return records
        return None

    def survive(self, *victims):
        moments = random.Random(SEED)
        self.crashing = Event()
        self.daemon = self.start_daemon()
        self.phasectl("queue", "default", "--limit", 4)
        hot_folder, flows = HotFolder(self), Flows(self)
        users = [hot_folder, flows, Hooks(self), Edits(self), Service(self), JobsFile(self),
                 Slots(self)]

        with ThreadPoolExecutor(len(users)) as pool:
            for turn in range(ROUNDS // 2):
                signal.alarm(PATIENCE)
                acting = [pool.submit(user.act_until_the_crash) for user in users]
                moments.choice(users).has_acted.wait()
                time.sleep(moments.uniform(0, 0.08))
                self.crashing.set()
                self.crash(*victims[turn % len(victims)])
                for each in acting:
                    each.result()
                self.stop_demanded_daemon()  # a command that came just too late has started one
                self.daemon = self.start_daemon()
                self.crashing.clear()
                records = self.records()
                for user in users:
                    user.has_acted.clear()
                    user.after_restart(records)

        signal.alarm(PATIENCE)
        self.phasectl("cancel", flows.schedule)
        until(hot_folder.is_done)
        records = until(self.all_once_ended)
        for user in users:
            signal.alarm(PATIENCE)
            user.at_the_end(records)
        self.phasectl("cancel", "--all")

    def test_daemon(self):
        self.may_interrupt = False
        self.survive((list, False))

    def test_also_the_keeper_or_everything(self):
        self.may_interrupt = True
        self.survive((self.keepers, False), (lambda: self.keepers() + self.commands(), True))
