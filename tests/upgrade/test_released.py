"""What the released version stored, started or was compiled against goes on with this one."""

import json
import os
import re
import signal
import socket
import subprocess
from datetime import datetime
from pathlib import Path

from harness import BUILD, job, send_signal, stop, until
from released import RELEASED, require_released
from stored import StoredTest, lines

PROGRAMS = BUILD / "tests/upgrade"
# The released tests of behaviour whose change is in CHANGELOG.md.
CHANGED = {"order_test": ["the_delays_of_one_callback_count_from_one_reading"],
           "messages_test": ["a_worker_outlives_the_daemon"]}
# That one now waits for its timer of an hour, so it gets 20 s and not the usual minute.
HURRIED = {"messages_test": {"CK_TIMEOUT_MULTIPLIER": "0.34"}}
# This one expects an error before a timeout of 1 ms, which now counts from its call.
RACES = {"the_zone_is_the_callers_unless_one_is_set"}
ENDED = {"ok", "failed", "timeout", "cancelled", "skipped", "interrupted"}
SETTINGS = "limit", "paused", "rate", "period", "slurm", "srun_arguments"


def setUpModule():
    require_released()


def due_time(record):
    """A delay is converted between two clocks, so its last digits vary."""
    return datetime.fromisoformat(record["next_at"]).timestamp() if record["next_at"] else 0


class Library(StoredTest):
    def test_it_has_the_released_name_and_every_symbol(self):
        def interface(build):
            symbols = self.run_program("nm", "-D", "--defined-only", build / "libphase.so").stdout
            headers = self.run_program("objdump", "-p", build / "libphase.so").stdout
            return set(re.findall(r"\w phase_\w+|SONAME.*", symbols + headers))
        self.assertIn("T phase_open", interface(RELEASED))
        self.assertEqual(interface(RELEASED) - interface(BUILD), set())

    def test_the_released_tests_of_the_library_pass(self):
        programs = sorted(PROGRAMS.glob("*_test"))
        self.assertEqual(len(programs), len(list(RELEASED.parent.glob("tests/library/*_test.c"))))
        for program in programs:
            with self.subTest(program.name):
                variables = {"CK_TAP_LOG_FILE_NAME": "-"} | HURRIED.get(program.name, {})
                output = self.spawn(program, env=os.environ | variables,
                                    stderr=subprocess.STDOUT).communicate()[0]
                self.assertRegex(output, r"(?m)^1\.\.[1-9]")  # it got to its end
                failed = re.findall(r"^not ok \d+ - [^:]*:[^:]*:(\w+)", output, re.MULTILINE)
                failed = [name for name in failed if name not in RACES]
                self.assertEqual(failed, CHANGED.get(program.name, []), output)


class StateFolder(StoredTest):
    build = RELEASED  # until the upgrade

    def phasectl(self, *arguments, **options):
        return self.run_program(self.build / "phasectl", *map(str, arguments), **options)

    def store_ended_commands(self):
        lost = self.gate("lost")
        self.add("--name", "interrupted", "-c", f"echo begun; {lost.script}")
        lost.reached()
        send_signal(self.keepers(), signal.SIGKILL)
        self.wait("interrupted", status=1)

        self.finish("--name", "ok", "-c", "echo out; echo err >&2")
        self.finish("--name", "failed", "--retry", 1, "--backoff", "1ms", "-c",
                    "echo attempt $PHASE_ATTEMPT; test -e mended || exit 3", status=3)
        self.finish("--name", "timeout", "--timeout", "10ms", "sleep", 1000, status=124)
        self.finish("--name", "skipped", "--after", "failed", "true", status=1)
        self.phasectl("cancel", self.add("--name", "cancelled", "--in", "1h", "true"))

    def store_live_commands(self):
        self.running = self.gate()
        self.add("--name", "running", "--queue", "one", "-c",
                 f"echo before; {self.running.script}; echo after; exit 7")
        self.running.reached()
        self.add("--name", "next", "--queue", "one", "echo", "next")
        self.add("--name", "dependent", "--after-any", "running", "echo", "dependent")

        self.phasectl("queue", "held", "--limit", 3, "--rate", "1000/s", "--pause")
        self.phasectl("queue", "cluster", "--slurm", "-p gpu")
        self.add("--name", "queued", "--queue", "held", "--priority", 5, "--timeout", "1h",
                 "--stdin", "-c", 'cat; echo "$WORD"; umask; pwd', input="input\n", umask=0o027,
                 env=os.environ | {"WORD": "kept"})
        self.add("--queue", "held", "--output", "appended", "echo", "elsewhere")
        self.each = self.add_each(["d/a.txt"], "--queue", "held", "echo", "{}", "{.}", "{/}", "{#}")
        self.each += self.add_each(["d/b.txt"], "--queue", "held", "echo", "{.}")

    def store_triggers(self):
        self.server = self.enterContext(socket.socket(socket.AF_UNIX))
        self.process = self.spawn("sleep", "1000")
        os.mkdir("tree")
        self.add("--name", "in", "--in", "1h", "true")
        self.add("--name", "at", "--at", "2100-01-01 08:00", "--tz", "Asia/Tokyo", "true")
        self.add("--name", "port", "--port", "./port", "echo", "port")
        self.add("--name", "pid", "--pid", self.process.pid, "echo", "pid")
        schedules = {"every": ["1h", "--missed", "skip"], "cron": ["0 0 29 2 *", "--tz", "UTC"],
                     "watch": ["tree", "--ignore", "*.o"], "on": ["ping", "--overlap", "queue"]}
        for name, words in schedules.items():
            self.add("--name", name, f"--{name}", *words, "--now", "-c",
                     f'echo "{name}:$PHASE_PATH$PHASE_DATA" | tee -a {name}.runs')
        for name in schedules:
            until(lambda: lines(f"{name}.runs") and self.show(name)["state"] == "waiting")

    def store_plans(self):
        self.wait(self.detach(job("only", "immediate")))
        self.plan = self.detach(job("first", "immediate"), job("heard", "on", event="go", count=1,
                                then=[job("last", "exec", argv=["echo", "planned"])]))
        until(lambda: self.plan_events(self.plan))

    def store_messages(self):
        def put(name, *options):
            self.phasectl("put", name, "data", "--name", f"message-{name}", *options)

        for name, command, options in [("ok", "tr a-z A-Z", []), ("failed", "exit 4", []),
                                       ("timeout", "sleep 1000", ["--timeout", "10ms"])]:
            put(name, "--retry", 0, *options)
            self.phasectl("work", name, "--drain", "-c", command)
        put("cancelled")
        self.phasectl("cancel", "message-cancelled")
        put("waiting", "--in", "1h")
        put("queued", "--priority", 1)
        self.phasectl("put", "queued", "--each", "-", input="1\n2\n3\n")
        put("running")
        self.working = self.gate("working")
        self.spawn(RELEASED / "phasectl", "work", "running", "--lease", "1h", "-c",
                   f"{self.working.script}; cat")
        self.working.reached()

    def json_lines(self, *arguments):
        return [json.loads(line) for line in self.phasectl(*arguments).stdout.splitlines()]

    def jobs(self):
        return {record["id"]: self.show(record["id"])
                for record in self.json_lines("list", "--runs", "--json")}

    def queues(self):
        return {queue["name"]: [queue[key] for key in SETTINGS]
                for queue in self.json_lines("queue", "--json")}

    def logs(self, jobs):
        results = {number: self.phasectl("log", number)
                   for number, record in jobs.items() if record["state"] in ENDED}
        return {number: (result.stdout, result.stderr) for number, result in results.items()}

    def check_records(self, before):
        after = self.jobs()
        self.assertEqual(list(after), list(before))
        for number, record in before.items():
            if record["schedule"]:  # a run has gained its schedule's name
                record = record | {"name": before[record["schedule"]]["name"]}
            moving = set() if record["state"] in ENDED else {"ran", "reason", "next_at"}
            with self.subTest(job=record["name"] or number):
                self.assertAlmostEqual(due_time(after[number]), due_time(record), delta=1)
                self.assertEqual({key: after[number][key] for key in record.keys() - moving},
                                 {key: record[key] for key in record.keys() - moving})

    def finish_commands(self, keeper):
        self.assertEqual(Path(f"/proc/{keeper}/exe").readlink(), RELEASED / "phased")
        self.assertEqual(self.output_of("echo", "beside"), "beside\n")
        self.running.open()
        self.wait("running", status=7)
        self.assertEqual(self.log("running"), "before\nafter\n")
        self.assertEqual(len(self.running.reached()), 1)

        self.phasectl("queue", "held", "--resume")
        self.wait("--queue", "held")
        self.wait("next", "dependent")
        self.assertEqual(self.log("next") + self.log("dependent"), "next\ndependent\n")
        self.assertEqual(self.log("queued"), f"input\nkept\n0027\n{self.work}\n")
        self.assertEqual(lines("appended"), ["elsewhere"])
        self.assertEqual([self.log(each) for each in self.each],
                         ["d/a.txt {.} {/} {#}\n", "{.} d/b.txt\n"])

        self.assertEqual(self.phasectl("log", "--attempt", 1, "failed").stdout, "attempt 1\n")
        Path("mended").touch()
        self.phasectl("retry", "failed")
        self.wait("failed")
        self.assertEqual(self.log("failed"), "attempt 3\n")

    def fire_triggers(self):
        self.server.bind("port")
        self.server.listen()
        stop(self.process)
        self.wait("port", "pid")
        self.assertEqual(self.log("port") + self.log("pid"), "port\npid\n")

        self.phasectl("emit", "ping", "again")
        until(lambda: lines("on.runs") == ["on:", "on:again"])
        Path("tree/new").touch()
        until(lambda: len(lines("watch.runs")) > 1)

        self.phasectl("emit", "go")
        self.wait(self.plan)
        events = self.plan_events(self.plan)
        self.assertEqual([event["name"] for event in events], ["first", "heard", "last"])
        self.assertEqual(events[-1]["data"], "planned\n")

    def finish_messages(self):
        self.working.open()
        self.wait("message-running")
        self.assertEqual(self.log("message-running"), "data")
        self.assertEqual(self.show("message-running")["attempt"], 1)
        self.assertEqual(self.phasectl("work", "queued", "--drain", "cat").stdout, "data123")

    def upgrade(self, number):
        released = self.spawn(RELEASED / "phased", cwd="/")
        self.assertIn("ready", released.stderr.readline())
        self.store_ended_commands()
        self.store_live_commands()
        self.store_triggers()
        self.store_plans()
        self.store_messages()
        jobs, queues, [keeper] = self.jobs(), self.queues(), self.keepers()
        logs = self.logs(jobs)
        self.assertEqual({record["state"] for record in jobs.values()},
                         ENDED | {"waiting", "queued", "running"})
        stop(released, number)

        self.build = BUILD
        self.daemon = self.start_daemon()
        self.check_records(jobs)
        self.assertEqual(self.queues(), queues)
        self.assertEqual(self.logs(jobs), logs)
        self.finish_commands(keeper)
        self.fire_triggers()
        self.finish_messages()
        self.assertGreater(self.finish("true"), max(jobs))

        self.restart()
        self.assertEqual(self.log("ok") + self.log("running"), "out\nbefore\nafter\n")

    def test_after_a_clean_stop(self):
        self.upgrade(signal.SIGTERM)

    def test_after_a_crash(self):
        self.upgrade(signal.SIGKILL)
