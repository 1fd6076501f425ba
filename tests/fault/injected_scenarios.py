"""What a user does while a call fails. A scenario ends at the first error that is reported."""

import json
import re
from collections import Counter
from contextlib import suppress

from crashing import LIVE, TREE, put_with_token, states_of
from harness import job
from injected_trial import FAULT_LASTS, NOTE, Refused, patiently
from stored import lines

FILES = [job("save", "write", path="saved", data="text", then=[
    job("add", "write", path="appended", data="once\n", append=True, then=[
        job("beat", "timer", every="1ms", count=2, final=[job("load", "read", path="saved")])])])]


def check_files(trial, output):
    events = [json.loads(line) for line in output.splitlines()]
    assert [event["name"] for event in events] == ["save", "add", "beat", "beat", "load"], events
    assert events[4]["data"] == "text" and lines(trial.folder / "appended") == ["once"], events


def first_start(trial):
    trial.arm()
    trial.start()
    trial.stop()


def plan(trial):
    trial.start()
    trial.arm()
    check_files(trial, trial.ask("submit", "--json", "-", given=json.dumps({"jobs": FILES})))


def commands(trial):
    trial.start()
    trial.arm()
    first = trial.add("one", "--retry", 1, "--backoff", "1ms", then="[ $PHASE_ATTEMPT = 2 ]")
    second = trial.add("two", "--after", first)
    trial.ask("wait", second)
    trial.ask("log", second, expect="two\n")


def schedule(trial):
    trial.start()
    trial.arm()
    trial.store("add", "--name", "beat", "--every", "50ms", "--now", "-c", NOTE)
    trial.ask("wait", "beat")
    trial.ask("cancel", "beat")


def stored_plan(trial):
    jobs = [job("outer", "tick", then=FILES), job("command", "exec", argv=["sh", "-c", NOTE])]
    trial.start()
    trial.arm()
    number = trial.store("submit", "--detach", "-", given=json.dumps({"jobs": jobs}))
    trial.ask("wait", number)
    output = trial.ask("log", "--json", number).splitlines()
    others = [line for line in output if json.loads(line)["name"] not in ("outer", "command")]
    assert len(output) - len(others) == 2, output
    check_files(trial, "\n".join(others))


def messages(trial):
    trial.start()
    trial.arm()
    for word in "one", "two":
        trial.store("put", "letters", "--backoff", "1ms", word, log=word.upper())
    trial.work()


def restart(trial):
    trial.start()
    trial.ask("wait", trial.add("ended"))
    trial.ask("queue", "default", "--pause")
    last = trial.add("waiting", "--after", trial.add("queued"))
    trial.store("add", "--name", "beat", "--every", "1h", "-c", NOTE)
    trial.store("put", "letters", "kept", log="KEPT")
    trial.stop()
    trial.arm()
    trial.start()
    trial.ask("queue", "default", "--resume")
    trial.ask("wait", last)
    trial.stop()


# ---- Hooks ----

# The last line of its input is that of its job's log.
TELL = NOTE + 'echo $PHASE_ENDED_JOB $PHASE_RESULT "$(tail -n 1)" >>told'


def check_report(trial, number, report):
    if "phased: cannot read the log: " in report:
        trial.excuse(report, report)
        return
    with suppress(Refused):  # it may say that output is missing
        log = trial.ask("log", number)
        assert report.strip().endswith(log.strip()), f"the report lacks the log: {report}"


def check_hooks(trial, records, wanted):
    """`wanted` has the states in which each job calls for one hook."""
    hooks = {each["hook_of"]: each for each in records.values() if each["hook_of"]}
    count = Counter(each["hook_of"] for each in records.values() if each["hook_of"])
    assert count == Counter(number for number, each in records.items()
                            if each["state"] in wanted.get(each["name"], "")), (count, records)
    for number, hook in hooks.items():
        record = records[number]
        if hook["state"] != "ok":
            trial.excuse(hook["reason"] or hook["state"] == "interrupted", hook)
            continue
        told = [line.split(" ", 2) for line in lines(trial.folder / "told")]
        [(result, last_line)] = [words[1:] for words in told if words[0] == str(number)]
        assert result == record["state"], (result, record)
        check_report(trial, number, last_line)


def hooks(trial):
    failures = "failed timeout interrupted"
    wanted = {"good": "ok", "bad": failures, "letter": failures}
    trial.checks.append(lambda records: check_hooks(trial, records, wanted))
    trial.start()
    trial.ask("queue", "doomed", "--on-failure", TELL)
    trial.arm()
    trial.ask("wait", trial.add("one", "--name", "good", "--on-success", TELL))
    bad = trial.store("add", "--name", "bad", "--on-failure", TELL, "-c", f"{NOTE}echo two; false")
    trial.finish(trial.spawn("phasectl", "wait", bad))
    trial.store("put", "doomed", "--name", "letter", "--retry", 0, "three")
    trial.work("doomed")


def mail(trial):
    """A run that ends ok is mailed only for its output, so that must be read."""
    def check(records):
        for number in trial.acknowledged:
            is_silent = records[number]["state"] == "ok" and not records[number]["log_size"]
            mails = [each for each in records.values() if each["hook_of"] == number]
            assert len(mails) == (0 if is_silent else 1), records
            if mails and mails[0]["state"] == records[number]["state"] == "ok":
                check_report(trial, number, (trial.folder / "mailed").read_text())

    sendmail = trial.folder / "sendmail"
    sendmail.write_text(f"#!/bin/sh\ncat >>'{trial.folder}/mailed'\n")
    sendmail.chmod(0o755)
    trial.checks.append(check)
    trial.start()
    trial.arm()
    trial.ask("wait", trial.add("news", "--mail", "user"))


# ---- Changes that are whole or not at all ----

def expect_whole(trial, describe, old, new):
    """Gives a list that has the outcomes which are still possible. A restart changes none."""
    possible = [old, new]

    def check(records):
        found = describe(records)
        assert found in possible, f"{found} is none of {possible}"
        possible[:] = [found]
    trial.checks.append(check)
    return possible


def marks_in(*things):
    return set(re.findall(r"\w+_(?:old|new)\b", json.dumps(things)))


def jobs_file(trial, age, jobs):
    queues = {"first": {"assign": f"FIRST=first_{age}", "on-failure": f": hook_{age}"},
              "second": {"assign": f"SECOND=second_{age}"}}
    (trial.folder / "jobs.yaml").write_text(json.dumps({"queues": queues, "jobs": jobs | {
        "changed": {"every": {"old": "1h", "new": "2h"}[age], "run": f": changed_{age}"},
        "same": {"every": "1h", "output": f"output_{age}", "run": "true"},
        "server": {"restart": "always", "backoff": "1ms",
                   "run": f"echo server_{age} >>served; exec sleep 999"}}}))
    return marks_in((trial.folder / "jobs.yaml").read_text())


def apply(trial):
    def describe(records):
        if any(each["name"] == "once" for each in records.values()):  # it may still be stopping
            trial.finish(trial.spawn("phasectl", "wait", "dropped"))
        kept = [each for each in trial.records().values()
                if each["state"] != "cancelled" and not each["hook_of"]]
        assert len({each["name"] for each in kept}) == len(kept), f"added twice: {kept}"
        return marks_in(kept, trial.ask("queue", "--json"))

    def is_serving(marks):
        return marks.intersection(lines(trial.folder / "served")[-1:])

    old = jobs_file(trial, "old", {
        "dropped": {"restart": "always", "run": ": dropped_old; exec sleep 999"},
        "turned": {"every": "1h", "run": ": turned_old"}})
    trial.start()
    trial.ask("apply", "jobs.yaml")
    trial.until(lambda: is_serving(old), "the service does not start")
    new = jobs_file(trial, "new", {
        "once": {"queue": "first", "run": f"{NOTE}: once_new"},
        "turned": {"after-any": "once", "queue": "third", "run": f"{NOTE}: turned_new"}})
    possible = expect_whole(trial, describe, old, new)
    trial.checks.append(lambda _: trial.until(lambda: is_serving(possible[0]), "a stale service"))
    trial.arm()
    trial.ask("apply", "jobs.yaml")
    possible.remove(old)


def apply_and_crash(trial):
    with suppress(Refused):
        apply(trial)
    trial.crash()


def edit(trial):
    def describe(records):
        record = records[number]
        return record["name"], record["queue"], record["argv"][-1], record["trigger"]

    trial.start()
    number = trial.store("add", "--name", "old", "--every", "1h", "echo", "old")
    old = describe(trial.records())
    possible = expect_whole(trial, describe, old, ("new", "other", "new", "every 1h"))
    trial.arm()
    trial.ask("edit", number, "--name", "new", "--queue", "other", "--output", "output", "--",
              "echo", "new")
    possible.remove(old)
    trial.ask("wait", trial.store("start", "new"))
    assert lines(trial.folder / "output") == ["new"]


def queue_settings(trial):
    def describe(_):
        return marks_in(trial.ask("queue", "--json"))

    trial.start()
    trial.ask("queue", "q", "--assign", "V=value_old", "--on-failure", ": hook_old")
    old = describe(None)
    possible = expect_whole(trial, describe, old, {"value_new", "hook_new"})
    trial.arm()
    trial.ask("queue", "q", "--assign", "V=value_new", "--on-failure", ": hook_new")
    possible.remove(old)


# ---- Running commands ----

def steer(trial, *verbs):
    """Pauses and resumes a running command and a schedule. The fault comes at the last verb."""
    def describe(records):
        return [(records[each]["paused"], bool(records[each]["paused_until_at"])) for each in both]

    def is_tree(paused):
        return states_of(lines(trial.folder / "trees")[0]) == ("TT" if paused else "SS")

    trial.start()
    both = [trial.store("add", "--restart", "always", "-c", TREE),
            trial.store("add", "--every", "1h", "true")]
    trial.until(lambda: lines(trial.folder / "trees"), "it does not start")
    possible = expect_whole(trial, describe, [(False, False)] * 2, [(True, True)] * 2)
    trial.checks.append(lambda records: trial.until(
        lambda: is_tree(records[both[0]]["paused"]), "the tree is not as its job"))
    for verb in verbs:
        paused = verb == "pause"
        if verb == verbs[-1]:
            trial.arm()
        trial.ask(verb, *both, *(["--until", "1h"] if paused else []))
        trial.until(lambda: trial.board.failed or is_tree(paused), f"{verb} does nothing")
    possible[:] = [[(paused, paused)] * 2]


def pause(trial):
    steer(trial, "pause")


def resume(trial):
    steer(trial, "pause", "resume")


def service(trial, verbs=("restart", "kill")):
    def trees():
        return lines(trial.folder / "trees")

    def is_up_once():
        return len(trees()) >= wanted and [*filter(None, map(states_of, trees()))] == ["SS"]

    trial.start()
    number = trial.store("add", "--restart", "always", "--backoff", "1ms", "-c", NOTE + TREE)
    wanted = 1
    trial.until(is_up_once, "it does not start")
    trial.checks.append(lambda _: trial.until(is_up_once, "it is not up exactly once"))
    trial.arm()
    for verb in verbs:
        trial.ask(verb, number)
        wanted += 1
        trial.until(lambda: trial.board.failed or is_up_once(), "it does not come back")
        if trial.board.failed:
            if verb == "kill" and trial.point.program == "keeper":
                wanted -= 1  # a keeper that is in trouble can drop a signal
            return


def restart_and_crash(trial):
    with suppress(Refused):
        service(trial, ["restart"])
    trial.crash()


def slots(trial):
    hold = 'cd held && mkdir $(echo $DEVICE | tr , " ") && rmdir $(echo $DEVICE | tr , " ")'
    (trial.folder / "held").mkdir()
    trial.start()
    trial.ask("queue", "devices", "--assign", "DEVICE=a,b")
    trial.arm()
    added = [trial.add("held", "--queue", "devices", "--slots", count, then=hold)
             for count in (1, 2, 1)]
    trial.ask("wait", *added)


def hot_folder(trial):
    def handled():
        runs = [each for each in trial.records().values() if each["schedule"]]
        return sorted(each["argv"][-1] for each in runs if each["state"] not in LIVE)

    def check(records):
        def has_caught_up():
            schedule = trial.records()[number]
            if schedule["state"] == "failed":
                trial.excuse(schedule["reason"], schedule)
                trial.ask("retry", number)
            return len(handled()) >= len(files)
        trial.until(has_caught_up, "a file gets no run")
        assert handled() == files, handled()

    (trial.folder / "inbox").mkdir()
    trial.start()
    number = trial.store("add", "--watch", "inbox", "--per-file", "-c", NOTE)
    trial.checks.append(check)
    trial.arm()
    files = ["inbox/a", "inbox/below/b"]
    (trial.folder / "inbox/below").mkdir()
    for file in files:
        (trial.folder / file).write_text("text")
    trial.until(lambda: trial.board.failed or len(lines(trial.folder / "ran")) == 2, "no runs")


# ---- Flows of messages ----

def flow(trial):
    def check(records):
        for record in records.values():
            parents = [records[number] for number in record["after"]]
            if all(parent["state"] == "ok" for parent in parents):
                assert all(record["started_at"] >= each["ended_at"] for each in parents), records
            else:
                assert record["state"] == "skipped", records

    trial.checks.append(check)
    trial.start()
    trial.arm()
    parents = [trial.store("put", "letters", "--backoff", "1ms", "one", log="ONE"),
               trial.add("two")]
    trial.store("put", "letters", "--backoff", "1ms", *(f"--after={each}" for each in parents),
                "three", log="THREE")
    trial.work()


def schedule_that_puts(trial):
    def check(records):
        counted = sum(each["runs"] for each in records.values())
        assert counted == sum(each["kind"] == "message" for each in records.values()), records

    trial.checks.append(check)
    trial.start()
    trial.arm()
    trial.store("put", "letters", "--name", "daily", "--every", "1d", "--now", "one")
    trial.store("start", "daily", log="ONE")
    trial.work()


def token(trial):
    def put():
        return put_with_token(trial.folder / "state/socket", "letters", "one", FAULT_LASTS)

    def check(_):
        again = next(filter(None, (put() for _ in patiently("no answer"))))
        assert first in (None, again) and list(trial.records()) == [again], (first, again)

    trial.start()
    trial.arm()
    first = put()
    trial.checks.append(check)
    trial.crash()


SCENARIOS = {each.__name__: each for each in (
    first_start, plan, commands, schedule, stored_plan, messages, restart, hooks, mail, apply,
    apply_and_crash, edit, queue_settings, pause, resume, service, restart_and_crash, slots,
    hot_folder, flow, schedule_that_puts, token)}
