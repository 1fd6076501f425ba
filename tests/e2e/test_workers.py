"""phasectl put and work."""

import os
import pty
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness import BUILD, stop, until
from stored import lines
from workers import WorkersTest

RESULT_LIMIT = 1024 * 1024
ECHO_LINE = ["-c", "cat; echo"]

# The shell and a child of its own, which both say who they are and then stay.
FAMILY = "sleep 999 & echo $! >>pids; echo $$ >>pids; wait"


def family():
    until(lambda: len(lines("pids")) >= 2)
    return [int(pid) for pid in lines("pids")]


class Producing(WorkersTest):
    def test_a_limit_is_shown_only_where_it_bounds_something(self):
        def limit():
            headings, row = map(str.split, self.phasectl("queue", "mixed").stdout.splitlines())
            return row[headings.index("LIMIT")]

        self.phasectl("put", "mixed", "x")
        self.assertEqual(limit(), "-")
        self.add("--queue", "mixed", "--in", "1h", "true")
        self.assertEqual(limit(), "1")

    def test_a_message_arrives_byte_for_byte(self):
        data = bytes(range(256)) * 200 + b"\r\n\n"
        Path("in").write_bytes(data)
        for arguments in [], ["-"]:
            with open("in", "rb") as source:
                self.put(*arguments, stdin=source)
            self.drain("-c", "cat >out")
            self.assertEqual(Path("out").read_bytes(), data)

    def test_operands_and_empty_messages(self):
        for data in "a b", "", "$(x)":
            self.put(data)
        self.put("--", "--dashes")
        self.assertEqual(self.drain(*ECHO_LINE).stdout, "a b\n\n$(x)\n--dashes\n")

    def test_each_line_as_people_save_it(self):
        ids = self.put_each(["\ufeffa\r", "", "b c\r"])
        self.phasectl("put", "q", "--each", "-", "-0", input="d\ne\0 \0")
        self.assertEqual(self.drain("-c", "cat; echo .").stdout, "a.\nb c.\nd\ne.\n .\n")
        self.assertEqual([self.log(each) for each in ids], ["a.\n", "b c.\n"])
        self.assertEqual(self.put_each([]), [])

    def test_priorities(self):
        for data, priority in ("low", -1), ("first", 0), ("high", 5), ("second", 0):
            self.put(data, "--priority", priority)
        self.assertEqual(self.drain(*ECHO_LINE).stdout.split(), ["high", "first", "second", "low"])

    def test_a_delay_is_never_short(self):
        started = time.monotonic()
        self.put("late", "--in", "300ms")
        self.assertEqual(self.drain("cat").stdout, "late")
        self.assertGreaterEqual(time.monotonic() - started, 0.3)
        self.assertEqual(self.states(self.put("x", "--in", "1h")), ["waiting"])

    def test_a_delay_until_a_time(self):
        record = self.show(self.put("x", "--at", "2099-01-01 09:00", "--tz", "Asia/Tokyo"))
        self.assertEqual(record["state"], "waiting")
        self.assertRegex(record["next_at"], "^2099-01-01T00:0")

    def test_a_name_serves_as_an_id(self):
        self.put("x", "--name", "mine")
        self.assertIn("mine", self.refused("put", "q", "y", "--name", "mine"))
        self.drain("cat")
        self.assertEqual(self.log("mine"), "x")

    def test_other_policies_make_a_different_message(self):
        first = self.put("x", "--name", "n")
        self.assertEqual(self.put("x", "--name", "n", "--replace"), first)
        for policy in (["--priority", 5], ["--retry", 0], ["--timeout", "1h"], ["--backoff", "1h"]):
            self.assertIn("--replace", self.refused("put", "q", "x", "--name", "n", *policy))

    def test_replace(self):
        ids = [self.put(*how, "--name", "n", "--replace")
               for how in (["x"], ["y"], ["y", "--in", "1h"], ["y"])]
        self.assertEqual(self.states(*ids), ["cancelled"] * 3 + ["queued"])
        self.restart()
        self.assertEqual(self.drain("cat").stdout, "y")
        self.add("--name", "n", "--in", "1h", "true")
        self.assertIn("not a message", self.refused("put", "q", "x", "--name", "n", "--replace"))
        self.assertIn("--name", self.refused("put", "q", "x", "--replace"))

    def test_what_was_replaced_can_be_removed(self):
        for how in (["put", "q", "--name", "message"], ["add", "--name", "command"]):
            old, new = (int(self.phasectl(*how, "--replace", "--in", "1h", word).stdout)
                        for word in ("true", "false"))
            self.wait(old, status=1)
            self.phasectl("remove", old)
            self.assertEqual(self.states(new), ["waiting"])

    def test_a_command_after_one_message_of_many(self):
        good, bad, late, other = self.put_each([0, 1, 0, 0], "--retry", 0)
        self.phasectl("cancel", late, other)
        after = [self.add("--after", each, "true") for each in (good, bad, late)]
        held = self.add("--after-any", late, "--after", good, "--in", "1h", "true")
        self.wait(after[2], status=1)
        self.restart()
        self.assertRegex(self.show(after[0])["reason"], rf"\b{good}\b")
        self.assertIn(f"depends on job {late}", self.refused("remove", late))
        self.phasectl("remove", other)
        self.drain("-c", "exit $(cat)")
        self.wait(after[0])
        self.wait(after[1], status=1)
        self.assertEqual(self.states(*after, held), ["ok", "skipped", "skipped", "waiting"])

    def test_the_queue_as_an_option(self):
        self.phasectl("put", "--queue", "q", "x")
        self.assertEqual(self.drain("cat").stdout, "x")

    def test_wait_gives_the_result_and_the_status(self):
        self.worker("-c", 'read -r status; echo "got $status"; exit $status')
        self.assertEqual(self.phasectl("put", "q", "0", "--wait").stdout, "got 0\n")
        failed = self.phasectl("put", "q", "3", "--wait", "--retry", 0, status=3)
        self.assertEqual(failed.stdout, "got 3\n")
        self.assertIn("exit code 3", failed.stderr)

    def test_wait_with_each_keeps_the_order(self):
        self.worker("-j", "3", "-c", "read -r n; echo $n; [ $n != 2 ]")
        result = self.phasectl("put", "q", "--each", "-", "--wait", "--retry", 0,
                               input="1\n2\n3\n4\n", status=1)
        self.assertEqual(result.stdout, "1\n2\n3\n4\n")

    def test_bad_usage(self):
        for arguments, cause in [
                (["put"], "a queue"), (["put", "", "x"], "empty"),
                (["put", "q", "a", "b"], "unexpected"), (["put", "q", "-0"], "--each"),
                (["put", "q", "a", "--each", "-"], "--each"),
                (["put", "q", "--each", "-", "--name", "n"], "--name"),
                (["put", "q", "a", "--in", "1h30"], "--in"),
                (["work"], "a queue"), (["work", "q"], "a command"),
                (["work", "--", "cat"], "a queue"), (["work", "q", "-j", "0", "cat"], "-j")]:
            with self.subTest(arguments):
                self.assertIn(cause, self.refused(*arguments, input=""))
        self.assertEqual(self.records(), {})

    def test_the_size_limit(self):
        largest = "x" * 2**20
        self.assertIn("1 MiB", self.refused("put", "q", input=largest + "x"))
        self.assertIn("line 2", self.refused("put", "q", "--each", "-", input=f"a\n{largest}x"))
        self.put(input=largest)
        self.assertEqual(self.drain("wc", "-c").stdout, f"{len(largest)}\n")

    def on_terminal(self, *arguments):
        master, slave = pty.openpty()
        process = self.spawn(BUILD / "phasectl", *arguments, stdout=slave)
        os.close(slave)
        shown = b""
        with suppress(OSError), open(master, "rb", buffering=0) as screen:
            while more := screen.read(4096):
                shown += more
        self.assertEqual(process.wait(), 0)
        return shown.decode()

    def test_a_terminal_gets_no_raw_bytes(self):
        self.worker("cat")
        data = "a\x1b[2Jb\nc"
        self.assertEqual(self.on_terminal("put", "q", data, "--wait", "--name", "m"),
                         "a\\x1b[2Jb\r\nc\r\n")
        for arguments in ["log", "m"], ["show", "m"], ["list"]:
            shown = self.on_terminal(*arguments)
            self.assertIn("a\\x1b[2Jb", shown)
            self.assertNotIn("\x1b[2J", shown)


class Working(WorkersTest):
    def assert_gone(self, pids):
        until(lambda: not set(pids) & set(self.commands()))

    def test_streams_and_variables(self):
        message = self.put("x")
        result = self.drain("-c", 'echo $PHASE_JOB $PHASE_ATTEMPT $PHASE_SLOT "$1"; echo no >&2',
                            "a b")
        self.assertEqual((result.stdout, result.stderr), (f"{message} 1 1 a b\n", "no\n"))
        self.assertEqual(self.log(message), result.stdout)
        self.assertEqual(self.ending(message), ("ok", 0, 1))

    def test_a_command_starts_clean(self):
        self.put("x")
        self.assertEqual(self.drain("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status").stdout,
                         f"SigBlk:\t{0:016}\nSigIgn:\t{0:016}\n")
        self.put("x")
        self.assertEqual(self.drain("ls", "/proc/self/fd").stdout.split(), list("0123"))

    def test_the_result_is_the_start_of_the_output(self):
        message = self.put("x")
        output = self.drain("seq", 300000).stdout
        self.assertEqual(output, "".join(f"{n}\n" for n in range(1, 300001)))
        self.restart()
        for options in [], ["-f"]:
            result = self.phasectl("log", *options, message, status=1)
            self.assertEqual(result.stdout, output[:RESULT_LIMIT])
            self.assertIn(f"the result of message {message} was cut", result.stderr)

    def test_put_fails_only_for_a_result_that_was_cut(self):
        self.spawn(BUILD / "phasectl", "work", "q", "-j", "2", "sed", "s/y/xy/",
                   stdout=subprocess.DEVNULL)
        fits = "x" * RESULT_LIMIT
        self.assertEqual(self.phasectl("put", "q", "--wait", input=fits).stdout, fits)
        result = self.phasectl("put", "q", "--wait", "--each", "-", input=f"{fits[1:]}y\nz",
                               status=1)
        self.assertEqual(result.stdout, fits + "z")
        self.assertRegex(result.stderr, "^phasectl: the result of message 2 was cut.*\n$")

    def test_drain_of_nothing(self):
        self.assertEqual(self.drain("false").stdout, "")

    def test_slots(self):
        gate = self.gate()
        self.put_each(range(5))
        worker = self.worker("-j", "3", "--drain", "-c", f"echo $PHASE_SLOT >>slots; {gate.script}")
        gate.reached(3)
        self.assertEqual(sorted(lines("slots")), ["1", "2", "3"])
        self.assertEqual(Counter(self.states()), {"running": 3, "queued": 2})
        gate.open(5)
        self.assertEqual(worker.wait(), 0)
        self.assertEqual((self.states(), set(lines("slots"))), (["ok"] * 5, {"1", "2", "3"}))

    def test_workers_share_evenly(self):
        gate = self.gate()
        first = self.put_each(range(12))
        for name in "abc":
            self.worker("-j", "4", "-c", f"echo {name} >>takers; {gate.script}")
        gate.reached(12)  # so all three are there
        gate.open(12)
        self.wait(*first)
        self.put_each(range(6))
        gate.reached(18)
        self.assertEqual(Counter(lines("takers")[12:]), {"a": 2, "b": 2, "c": 2})

    def test_a_rate_spaces_the_deliveries(self):
        self.phasectl("queue", "q", "--rate", "1/100ms")
        self.put_each("abcd")
        began = time.monotonic()
        self.assertEqual(sorted(self.drain("-j", "4", "cat").stdout), list("abcd"))
        self.assertGreaterEqual(time.monotonic() - began, 0.3)

    def test_retries(self):
        message = self.put("x", "--retry", 5, "--backoff", "1ms")
        output = self.drain("-c", "echo $PHASE_ATTEMPT; [ $PHASE_ATTEMPT = 3 ]").stdout
        self.assertEqual((output, self.log(message)), ("1\n2\n3\n", "3\n"))

    def test_a_failed_message_is_kept_until_retry_or_remove(self):
        again, removed = self.put_each("ab", "--retry", 1, "--backoff", "1ms")
        self.drain("-c", "exit 7")
        self.restart()
        self.assertEqual([self.ending(again), self.ending(removed)], [("failed", 7, 2)] * 2)
        self.phasectl("retry", again)
        self.phasectl("remove", removed)
        self.assertEqual(self.drain("cat").stdout, "a")
        self.assertEqual(self.states(), ["ok"])

    def test_death_by_a_signal(self):
        message = self.put("x", "--retry", 0)
        self.drain("-c", "kill -TERM $$")
        self.assertEqual(self.ending(message), ("failed", 128 + signal.SIGTERM, 1))

    def test_a_command_that_cannot_start_stops_the_worker(self):
        self.put_each(range(20), "--retry", 0)
        Path("plain").write_text("true\n")
        for program, status in ("./missing", 127), ("./plain", 126):
            self.assertIn(program, self.drain("-j", 4, program, status=status).stderr)
            self.assertEqual(self.states(), ["queued"] * 20)

    def test_output_that_cannot_be_written_stops_the_worker(self):
        self.put_each("ab")
        with open("/dev/full", "w", encoding="utf-8") as full:
            worker = self.worker("cat", stdout=full)
        self.assertEqual(worker.wait(), 125)
        self.assertIn("standard output", worker.stderr.read())
        self.assertEqual(self.states(), ["ok", "queued"])

    def test_a_timeout_ends_the_command(self):
        message = self.put("x", "--timeout", "200ms", "--retry", 0)
        self.drain("-c", FAMILY)
        self.assertEqual((self.states(message), self.commands()), (["timeout"], []))

    def test_cancel_sends_term_and_then_kill(self):
        message, _ = self.put_each(["stay", "next"])
        worker = self.worker("--drain", "-c", f"""[ $(cat) = next ] && exec echo next
            trap '' TERM; sleep 999 & trap 'echo term' TERM; {FAMILY}; wait; wait""")
        family()
        self.phasectl("cancel", message)
        self.assertEqual((worker.stdout.read(), worker.wait()), ("term\nnext\n", 0))
        self.assertEqual((self.states(), self.commands()), (["cancelled", "ok"], []))

    def test_cancel_stops_a_command_whose_output_nobody_reads(self):
        message = self.put("x")
        self.worker("-c", "trap '' TERM; echo $$ >>pids; yes & echo $! >>pids; wait")
        pids = family()
        self.phasectl("cancel", message)
        self.assert_gone(pids)

    def test_what_a_command_leaves_behind_is_ended(self):
        self.put("x")
        self.drain("-c", "sleep 999 &")
        self.assertEqual((self.states(), self.commands()), (["ok"], []))

    def test_a_signal_finishes_the_messages_in_hand(self):
        for number in signal.SIGINT, signal.SIGTERM:
            gate = self.gate(number.name)
            held, left = self.put_each("ab", "--priority", int(number))
            worker = self.worker("-c", gate.script, start_new_session=True)
            gate.reached()
            os.killpg(worker.pid, number)  # as a terminal does
            self.assertIn("finishing", worker.stderr.readline())
            gate.open()
            self.assertEqual(worker.wait(), 0)
            self.assertEqual(self.states(held, left), ["ok", "queued"])

    def test_a_second_signal_stops_at_once(self):
        message = self.put("x")
        worker = self.worker("-c", f"trap '' TERM; {FAMILY}")
        family()
        worker.terminate()
        worker.stderr.readline()
        worker.terminate()
        self.assertEqual((worker.wait(), self.commands()), (1, []))
        self.drain("cat")
        self.assertEqual(self.log(message), "x")

    def test_a_killed_worker_leaves_nothing_beside_the_redelivery(self):
        message = self.put("x", "--backoff", "0")
        worker = self.worker("-c", FAMILY)
        family()
        self.worker("-c", "for pid in $(cat pids); do ! kill -0 $pid || echo $pid; done")
        worker.kill()
        self.wait(message)
        self.assertEqual((self.ending(message), self.log(message)), (("ok", 0, 2), ""))

    def test_a_worker_dies_holding_a_message_with_no_retries(self):
        message = self.put("x", "--retry", 0)
        worker = self.worker("-c", FAMILY)
        pids = family()
        worker.kill()
        self.wait(message, status=1)
        self.assertEqual(self.states(message), ["failed"])
        self.assert_gone(pids)
        self.phasectl("retry", message)
        self.assertEqual(self.drain("cat").stdout, "x")

    def test_completion_after_the_lease_ran_out_is_refused(self):
        gate = self.gate()
        message = self.put("x", "--backoff", "0")
        old = self.worker("--lease", "1s", "--drain", "-c", f"{gate.script}; echo old")
        gate.reached()
        old.send_signal(signal.SIGSTOP)
        self.drain("echo", "new")
        gate.open()
        self.assertEqual(old.stdout.readline(), "old\n")
        old.send_signal(signal.SIGCONT)
        self.assertEqual(old.wait(), 0)
        self.assertIn(f"message {message}", old.stderr.read())
        self.assertEqual((self.ending(message), self.log(message)), (("ok", 0, 2), "new\n"))

    def test_heartbeats_go_on_while_nobody_reads_the_output(self):
        message = self.put("x", "--retry", 0)
        worker = self.worker("--lease", "2s", "--drain", "head", "-c", "1000000", "/dev/zero")
        until(lambda: self.states(message) == ["running"])
        self.wait("--timeout", "3s", message, status=124)
        self.assertEqual((len(worker.stdout.read()), worker.wait()), (1000000, 0))
        self.assertEqual(self.ending(message), ("ok", 0, 1))

    def test_a_worker_rides_through_a_restart(self):
        gate = self.gate()
        worker = self.worker("-c", f"{gate.script}; cat")
        for turn, number in enumerate([signal.SIGKILL, signal.SIGTERM], 1):
            message = self.put("x", "--retry", 0)
            gate.reached(turn)
            self.restart(number)
            gate.open()
            self.wait(message)
            self.assertEqual((self.ending(message), self.log(message)), (("ok", 0, 1), "x"))
        self.assertEqual((stop(worker, signal.SIGTERM), len(gate.reached())), (0, 2))

    def test_an_idle_worker_leaves_while_no_daemon_runs(self):
        worker = self.worker("-c", "echo; exec sleep 999")
        message = self.put("x")
        worker.stdout.readline()
        self.phasectl("cancel", message)
        worker.stderr.readline()  # so it has nothing to settle
        stop(self.daemon, signal.SIGTERM)
        self.assertEqual(stop(worker, signal.SIGTERM), 0)

    def test_a_command_ends_while_no_daemon_runs(self):
        gate = self.gate()
        first, second = self.put_each("ab", "--retry", 0)
        worker = self.worker("--drain", "-c", f"{gate.script}; cat; echo")
        gate.reached()
        stop(self.daemon)
        gate.open(2)
        self.assertEqual(worker.stdout.readline(), "a\n")
        self.daemon = self.start_daemon()
        self.assertEqual((worker.stdout.read(), worker.wait()), ("b\n", 0))
        self.assertEqual([self.ending(first), self.ending(second)], [("ok", 0, 1)] * 2)


class Example(WorkersTest):
    PROGRAM = BUILD / "examples" / "worker"

    def test_it_serves_and_asks(self):
        self.spawn(self.PROGRAM, stdin=subprocess.DEVNULL)
        self.assertEqual(self.run_program(self.PROGRAM, "hello").stdout, "5 bytes\n")
