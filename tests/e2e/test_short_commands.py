"""A queue of commands so short that the next ones are marked ahead."""

import signal
from collections import Counter

from harness import send_signal, stop, until
from stored import StoredDaemonTest, lines

COUNT = 120
STOP = 60  # the input whose command waits at the gate


class ShortCommands(StoredDaemonTest):
    def run_to_the_gate(self, *policies, then=":"):
        """Gives the ids by input. With a limit of 1, the file `ran` has the order of the starts."""
        self.held = self.gate()
        script = (f"echo $1 >>ran; if [ $1.$PHASE_ATTEMPT = {STOP}.1 ]; then "
                  f"{self.held.script}; {then}; fi")
        ids = self.add_each(range(COUNT), "--queue", "q", *policies, "-c", script)
        self.held.reached()
        return ids

    def assert_goes_on_with(self, *rest, status=0):
        self.held.open()
        self.wait("--queue", "q", status=status)
        self.assertEqual(lines("ran"), [str(each) for each in (*range(STOP + 1), *rest)])

    def test_they_keep_their_order_and_do_not_overlap(self):
        self.run_to_the_gate()
        self.assert_goes_on_with(*range(STOP + 1, COUNT))
        times = [record[end] for record in self.records().values()
                 for end in ("started_at", "ended_at")]
        self.assertEqual(times, sorted(times))

    def test_no_two_share_a_slot(self):
        self.phasectl("queue", "q", "--limit", 3)
        script = 'set -C; : >lock$PHASE_SLOT; echo $PHASE_SLOT >>slots; exec rm lock$PHASE_SLOT'
        self.add_each(range(3 * COUNT), "--queue", "q", "-c", script)
        self.wait("--queue", "q")
        self.assertEqual((set(lines("slots")), len(lines("slots"))), ({"1", "2", "3"}, 3 * COUNT))

    def test_a_higher_priority_goes_next(self):
        self.run_to_the_gate()
        self.add("--queue", "q", "--priority", 1, "-c", "echo urgent >>ran")
        self.assert_goes_on_with("urgent", *range(STOP + 1, COUNT))

    def test_a_retry_goes_next(self):
        self.run_to_the_gate("--retry", 1, "--backoff", "0s", then="exit 1")
        self.assert_goes_on_with(*range(STOP, COUNT))

    def test_a_job_that_waited_for_one_goes_next(self):
        self.phasectl("queue", "q", "--pause")
        ids = self.add_each(range(COUNT), "--queue", "q", "-c", "echo $1 >>ran")
        self.add("--queue", "q", "--after", ids[STOP], "--priority", 1, "-c", "echo after >>ran")
        self.phasectl("queue", "q", "--resume")
        self.wait("--queue", "q")
        self.assertEqual(lines("ran").index("after"), STOP + 1)

    def test_a_cancel_takes_effect_at_once(self):
        ids = self.run_to_the_gate()
        self.phasectl("cancel", ids[STOP + 1])
        self.assertEqual(self.states(*ids[STOP:STOP + 3]), ["running", "cancelled", "queued"])
        self.assert_goes_on_with(*range(STOP + 2, COUNT), status=1)

    def test_a_cancel_needs_no_answer_from_the_keeper(self):
        ids = self.run_to_the_gate()
        send_signal(self.keepers(), signal.SIGSTOP)
        self.phasectl("cancel", ids[STOP + 1])
        send_signal(self.keepers(), signal.SIGCONT)
        self.wait(ids[STOP + 1], status=1)
        self.assert_goes_on_with(*range(STOP + 2, COUNT), status=1)

    def test_none_starts_after_a_pause(self):
        ids = self.run_to_the_gate()
        self.phasectl("queue", "q", "--pause")
        self.held.open()
        self.wait(ids[STOP])
        self.assertEqual(Counter(self.states()), {"ok": STOP + 1, "queued": COUNT - STOP - 1})
        self.phasectl("queue", "q", "--resume")
        self.assert_goes_on_with(*range(STOP + 1, COUNT))

    def test_each_runs_once_across_a_restart(self):
        self.run_to_the_gate()
        self.restart()
        self.assert_goes_on_with(*range(STOP + 1, COUNT))

    def test_a_clean_stop_leaves_none_in_doubt_after_a_reboot(self):
        self.run_to_the_gate()
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        until(lambda: send_signal(self.keepers() + self.commands(), signal.SIGKILL)
              or not self.keepers())
        (self.state / "ledger").unlink()
        self.daemon = self.start_daemon()
        self.assert_goes_on_with(*range(STOP + 1, COUNT), status=1)

    def test_the_daemon_stops_though_the_keeper_does_not_answer(self):
        self.run_to_the_gate()
        send_signal(self.keepers(), signal.SIGSTOP)
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)
        send_signal(self.keepers(), signal.SIGCONT)
        self.daemon = self.start_daemon()
        self.assert_goes_on_with(*range(STOP + 1, COUNT))

    def test_each_runs_once_though_the_keeper_dies(self):
        script = "echo $1 >>ran; if [ $(($1 % 31)) = 30 ]; then kill -9 $PPID; fi"
        self.add_each(range(COUNT), "--queue", "q", "-c", script)
        self.wait("--queue", "q", status=1)
        self.assertEqual(lines("ran"), [str(each) for each in range(COUNT)])
        self.assertEqual(Counter(self.states()), {"ok": COUNT - 3, "interrupted": 3})
