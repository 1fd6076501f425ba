"""What pause, resume and kill do to the processes of a running command."""

import os
import signal
from pathlib import Path

from harness import send_signal, until
from stored import StoredDaemonTest, lines


def process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


class Trees(StoredDaemonTest):
    def begin(self, *options, first=""):
        """Its tree has a process in another session, whose parent has gone."""
        self.both = self.gate()
        added = self.add(*options, "-c",
                         f"{first}(setsid sh -c '{self.both.script}' &); {self.both.script}")
        self.both.reached(2)
        return added

    def process_states(self):
        return {process_state(pid) for pid in self.commands()} - {"Z"}

    def pause(self, added):
        self.phasectl("pause", added)
        until(lambda: self.process_states() == {"T"})

    def test_all_of_it_stops_and_goes_on_across_a_restart(self):
        added = self.begin()
        self.pause(added)
        self.restart()
        self.assertEqual((self.states(added), self.process_states()), (["running"], {"T"}))
        self.phasectl("resume", added)
        until(lambda: self.process_states() == {"S"})
        self.both.open(2)
        self.wait(added)

    def test_one_that_keeps_forking_stops_too(self):
        added = self.add("-c", "echo >began; for i in 1 2 3 4; do "
                         "(while :; do (setsid sleep 999 &); sleep 0.01; done) & done; wait")
        until(lambda: lines("began"))
        for _ in range(5):
            self.phasectl("pause", added)
            until(lambda: self.process_states() - {"D"} == {"T"})  # D: the parent of a vfork
            self.phasectl("resume", added)
            until(lambda: "T" not in self.process_states())
        self.phasectl("cancel", added)
        self.wait(added, status=1)

    def test_requests_that_come_together_keep_their_order(self):
        self.phasectl("queue", "default", "--limit", 2)
        ids = self.add_each(range(2), "-c", "trap 'echo $1 >>told' USR1; echo >>began; "
                                            "while :; do sleep 999 & wait; done")
        until(lambda: len(lines("began")) == 2)
        send_signal(self.keepers(), signal.SIGSTOP)
        self.addCleanup(send_signal, self.keepers(), signal.SIGCONT)
        for request in "pause", "resume", "pause", "resume", "kill --signal USR1":
            self.phasectl(*request.split(), *ids)
        send_signal(self.keepers(), signal.SIGCONT)
        until(lambda: sorted(lines("told")) == ["0", "1"])
        self.phasectl("cancel", *ids)
        self.wait(*ids, status=1)

    def test_its_timeout_stands_still(self):
        added = self.begin("--timeout", "3s")
        self.pause(added)
        self.finish("--in", "3s", "true")
        self.assertEqual((self.states(added), self.process_states()), (["running"], {"T"}))
        self.phasectl("resume", added)
        self.wait(added, status=124)
        self.assertEqual(self.states(added), ["timeout"])

    def test_a_cancel_lets_it_clean_up(self):
        added = self.begin(first="trap 'echo tidied; exit' TERM; ")
        self.pause(added)
        self.phasectl("cancel", added)
        self.wait(added, status=1)
        self.assertEqual((self.log(added), self.commands()), ("tidied\n", []))

    def test_nothing_stays_stopped_when_the_command_is_killed_from_outside(self):
        added = self.begin()
        pid = until(lambda: self.show(added).get("pid"))
        self.pause(added)
        os.kill(pid, signal.SIGKILL)
        self.wait(added, status=128 + signal.SIGKILL)
        until(lambda: self.process_states() == {"S"})

    def test_the_next_keeper_ends_it(self):
        added = self.begin()
        self.pause(added)
        send_signal(self.keepers(), signal.SIGKILL)
        self.wait(added, status=1)
        self.assertEqual((self.states(added), self.commands()), (["interrupted"], []))

    def test_a_kill_reaches_all_of_it(self):
        added = self.begin()
        self.phasectl("kill", "-s", "USR1", added)
        self.wait(added, status=128 + signal.SIGUSR1)
        until(lambda: not self.commands())
        self.assertEqual(self.states(added), ["failed"])


class BeforeItsProcess(StoredDaemonTest):
    def overtake(self, *request):
        """The keeper reads the start and the request together."""
        self.finish("true")
        [keeper] = self.keepers()
        os.kill(keeper, signal.SIGSTOP)
        added = self.add("-c", "echo $PHASE_ATTEMPT >>ran; exec sleep 999")
        until(lambda: self.states(added) == ["running"])
        self.phasectl(*request, added)
        os.kill(keeper, signal.SIGCONT)
        return added

    def test_a_pause_holds_it(self):
        added = self.overtake("pause")
        until(lambda: self.states(added) == ["waiting"])
        self.assertEqual((lines("ran"), self.show(added)["paused"]), ([], True))
        self.phasectl("resume", added)
        self.assertEqual(until(lambda: lines("ran")), ["1"])

    def test_a_kill_is_not_lost(self):
        self.wait(self.overtake("kill"), status=128 + signal.SIGTERM)
