"""The inputs from which each fuzzer starts."""

import json
import struct

import phase_pb2 as pb

DURATIONS = [
    "0", "250us", "1.5s", ".5", "+1h30m", "2 days", "1 hour, 5 minutes and 3 seconds", "100y",
    "3 WEEKS", "7\u00a0\u00b5s", "1.0000000001ns", "1 month", "-1s", "1,5s", "1:30", "9 millis"]
TIMES = [
    "17:30", "5 pm", "12 a.m.", "tomorrow 09:00", "today midnight", "Fri noon", "next monday",
    "1 Mar 2027", "the 29th of February at 24:00", "Sunday, March 28, 2027 02:30", "03/04/2027",
    "2027-10-31T02:30:00.25+02:00", "2011-12-30 12:00", "1970-01-01 00:00 UTC", "@1800000000.5",
    "2399/12/31 23:59:59Z"]
CRONS = [
    "* * * * *", "30 2 * * *", "*/15 0-3 * * sun", "0,30 2 25-31 3,10 *", "0 0 29 2 *",
    "5/10 */2 1,15 jan-jun fri-sun", "0 12 30 12 7", "0 0 30 2 *", "@daily", "@reboot",
    "~ 1~5 L * friL,1#5", "0~30/7 0 ~31 2 *"]

# A zone of calendar.h, and a time shortly before its clocks jump.
JUMPS = [(0, 0), (1, 1806195000), (1, 1824943800), (2, 1805007000), (3, 1806764400),
         (4, 1325238000), (5, 1541299800), (6, 1824943800), (7, 63592000)]

PLAN_JOBS = [
    {"timer": {"every": "10ms", "count": 3}, "timeout": 1.5, "unref": True},
    {"timer": {"after": 2}}, {"timer": {"cron": "@daily", "tz": "UTC"}}, {"timer": {"at": "noon"}},
    {"name": "\u00e9\n", "tick": {}, "then": [{"microtask": {}}], "catch": [],
     "finally": [{"immediate": {}, "then": [{"cancel": {"name": "a"}}]}]},
    {"read": {"path": "f", "offset": 1, "length": 1e3}}, {"stat": {"path": "f"}},
    {"write": {"path": "f", "data_base64": "AP8=", "append": True}},
    {"watch": {"path": "d", "recursive": True, "debounce": "1s"}},
    {"connect": {"address": "80", "retry": True}}, {"listen": {"address": "./s"}},
    {"signal": {"signal": 10}}, {"pid": {"pid": 1}}, {"frame": {"count": 2}},
    {"on": {"event": "e"}}, {"emit": {"event": "e", "data": "\0"}},
    {"exec": {"argv": ["true", "x"], "priority": -1, "after": ["a"], "backoff": "1s"}}]

WIRE_JOBS = [
    {"timer": {"every_ns": 0, "count": 3}, "timeout_ns": 1}, {"timer": {"after_ns": 0}},
    {"timer": {"delays_ns": [0, 1]}, "copies": 2, "payloads": b"ab"},
    {"timer": {"cron": "0 0 * * *", "tz": "UTC"}}, {"timer": {"at": "noon"}},
    {"immediate": {}, "copies": 3}, {"tick": {}}, {"microtask": {}}, {"idle": {}}, {"prepare": {}},
    {"frame": {"count": 2}}, {"observe": {}, "unref": True}, {"trace": {}},
    {"on": {"event": "e", "count": 1}}, {"emit": {"event": "e", "data": b"x"}},
    {"cancel": {"ids": [1], "withheld": True}}, {"steer": {"id": 1, "data": b"x"}},
    {"read": {"path": b"f", "length": 1}}, {"write": {"path": b"/f", "data": b"x"}},
    {"stat": {"path": b"/dev/stdin"}}, {"watch": {"path": b"d", "debounce_ns": 1}},
    {"connect": {"address": b"host:80"}}, {"listen": {"address": b"[::1]:0"}},
    {"accept": {"listener": 1}}, {"ready": {"readable": True, "error": 9}}, {"pid": {"pid": 1}},
    {"signal": {"signal": "SIGRTMIN+1"}},
    {"exec": {"argv": [b"true", b"{}"], "detach": True, "each": True, "inputs": [b"a"]}},
    {"exec": {"argv": [b"true"], "name": "n", "output": b"o", "trigger": b"t", "repeats": True}},
    {"await": {"job": "1"}}, {"manage": {"action": 1, "jobs": ["n"]}},
    {"list_jobs": {"states": [1]}}, {"history": {"job": "1"}}, {"detach": {"title": b"t"}},
    {"queue": {"name": "q", "slurm": True, "srun_arguments": b"-p 'a b' -c\\ \"2\""}},
    {"put": {"messages": [b"m"], "name": "n"}}, {"work": {"worker": 1, "window": 2}},
    {"settle": {"jobs": [1], "leases": [1], "results": [b"r"]}}]


def conversation(*requests: dict, answers: bool = False) -> bytes:
    opening = [{"hello": {"version": 1, "answers": answers}}, {"caller": {"directory": b"/d"}}]
    messages = [pb.Request(**request).SerializeToString() for request in [*opening, *requests]]
    return b"".join(struct.pack("<I", len(message)) + message for message in messages)


def as_step(job: dict) -> bytes:
    return conversation(
        {"job": {"name": "a", "on": {"event": "e"}, "unref": True}}, {"job": job},
        {"job": {"parent": 2, "list": 2, "cancel": {"name": "a"}}}, {"submit": {"tell_idle": True}})


def as_answer(job: dict) -> bytes:
    answer = {"submit": {"answer": True, "drain": 1}}
    return conversation({"job": {"id": 1, "immediate": {}}}, {"submit": {}},
                        {"job": job | {"id": 0 if "cancel" in job else 9}}, answer, answer,
                        answers=True)


def at_jumps(texts: list[str]) -> list[bytes]:
    return [struct.pack("=BI", *jump) + text.encode() for text in texts for jump in JUMPS]


SEEDS = {
    "duration": [text.encode() for text in DURATIONS],
    "address": [b"80", b" host.example:80\n", b"[::1]:65535", b"::1", b"/run/a:1", b"/dev/fd/1"],
    "slurm": [b"-p short --mem=1G", b"--comment='a b' -x\\ \"c\\$\" \\\n-c 2", b"-J x", b"-a -- :"],
    "log": [b"\1\3\0\0out\0\0\0\0\2\3\0\0err", b"\1\0\0\1torn"],
    "csv": [b'\xef\xbb\xbfa,b\r\n1,"2\n""3"\r\n,\r\n', b"sep=;\na;b\n1,5;2", b"a\tb\r1\t\r"],
    "each": [b"\xef\xbb\xbfa\r\n \t\n\nb c", b"a\0\0b\n\0", b"\xff\xfea\0", b"a\rb\r"],
    "jobs_file": [b"defaults: {env: {A: b}, overlap: allow}\nqueues: {q: {rate: 1/s}}\njobs:\n"
                  b"  a: &a {cron: '@daily', run: [x, !!binary /w==], stdin: \"\\0\"}\n"
                  b"  b:\n    <<: *a\n    after: [a]\n    run: |\n      x\n"],
    "crontab": [b"# \xe9\r\nA = 'b '\nMAILTO=me\nCRON_TZ=UTC\n*/90 * * * *\tcd x && ./y\\%%a%b",
                b"SHELL=/bin/bash\n@reboot root nice x \xff\nRANDOM_DELAY=5\n0 0 L * * me x\n"],
    "time": at_jumps(TIMES),
    "cron": at_jumps(CRONS),
    "plan": [b'\xef\xbb\xbf{"drain": "phase", "jobs": []}\r\n',
             *(json.dumps({"jobs": [job]}).encode() for job in PLAN_JOBS)],
    "request": [form(job) for job in WIRE_JOBS for form in (as_step, as_answer)],
}
