"""Running commands at a logout or a reboot."""

import os
import signal
from pathlib import Path

import host
from harness import until
from stored import lines


def tidy(name):
    """It takes a while over its TERM, notes each that it gets, and then exits with 0."""
    return (f"trap 'echo term >>{name}; stop=1' TERM; echo began >>{name}; "
            "until [ $stop ]; do sleep 0.1 & wait; done; sleep 1; sleep 0.1; "
            f"echo tidied; echo tidied >>{name}")


TIDIED = ["began", "term", "tidied"]


class AnyDaemon:
    def begin_script(self, name, script, *options):
        added = self.add(*options, "-c", script)
        until(lambda: lines(name))
        return added

    def test_commands_get_one_term_and_their_grace_and_nothing_new_starts(self):
        self.phasectl("queue", "q", "--limit", "2")
        polite = self.begin_script("polite", tidy("polite"), "--queue", "q")
        stubborn = self.begin_script("stubborn", "trap '' TERM; echo began >stubborn; sleep 999",
                                     "--queue", "q")
        queued = self.add("--queue", "q", "touch", "queued")
        self.go_down()
        self.assertEqual((lines("polite"), self.commands()), (TIDIED, []))
        self.assertFalse(Path("queued").exists())

        self.come_up()
        self.wait(queued)
        self.assertEqual(self.states(polite, stubborn), ["interrupted"] * 2)
        self.assertIn("logout or a reboot", self.show(polite)["reason"])
        self.assertEqual(self.log(polite), "tidied\n")

    def test_a_command_gets_its_own_stop_signal_and_grace(self):
        slow = tidy("trace").replace("TERM", "USR1").replace("sleep 1;", "sleep 13;")
        added = self.begin_script("trace", f"trap '' TERM; {slow}",
                                  "--stop-signal", "USR1", "--grace", "1m")
        self.go_down()
        self.come_up()
        self.assertEqual((lines("trace"), self.log(added)), (TIDIED, "tidied\n"))

    def test_so_do_those_of_a_daemon_that_has_stopped(self):
        added = self.begin_script("trace", tidy("trace"))
        self.phasectl("shutdown")
        self.go_down()
        self.come_up()
        self.assertEqual((lines("trace"), self.states(added)), (TIDIED, ["interrupted"]))

    def test_an_interrupted_command_is_retried_afterwards(self):
        added = self.begin_script("trace", "echo $PHASE_ATTEMPT >>trace; [ $PHASE_ATTEMPT = 2 ] ||"
                                  " sleep 999", "--retry", "1", "--backoff", "0")
        self.go_down()
        self.assertEqual(lines("trace"), ["1"])
        self.come_up()
        self.wait(added)

    def test_what_an_ended_command_left_behind_gets_a_term(self):
        added = self.begin_script("trace", f"({tidy('trace')}) &")
        self.wait(added)
        self.go_down()
        self.come_up()
        self.assertEqual((lines("trace"), self.states(added)), (TIDIED, ["ok"]))


class UserUnit(AnyDaemon, host.UserTest):
    def setUp(self):
        super().setUp()
        self.systemctl("start", self.socket_unit)

    def go_down(self):
        self.run_program("systemctl", "stop", "user@4242.service")

    def come_up(self):
        self.run_program("systemctl", "start", "user@4242.service")
        self.systemctl("start", self.socket_unit)


class Template(AnyDaemon, host.TemplateTest):
    def setUp(self):
        super().setUp()
        self.come_up()

    def go_down(self):
        """As in a reboot, it stops each unit that conflicts with shutdown.target."""
        self.systemctl("start", "shutdown.target")
        until(lambda: not self.systemctl("list-jobs", "--no-legend"))

    def come_up(self):
        self.systemctl("start", "default.target", self.socket_unit)


class OnDemand(AnyDaemon, host.UserTest):
    """Started from a terminal, it moves to a scope under the user's manager."""

    def setUp(self):
        super().setUp()
        self.run_program("systemd-run", "--user", "--wait", "--service-type=oneshot",
                         host.BIN / "phasectl", "list", **self.as_user())

    def go_down(self):
        self.run_program("systemctl", "stop", "user@4242.service")

    def come_up(self):
        self.phasectl("list")

    def test_a_term_from_anyone_else_spares_the_commands(self):
        gate = self.gate()
        added = self.add("-c", gate.script)
        gate.reached()
        [keeper] = self.keepers()
        os.kill(keeper, signal.SIGTERM)
        self.finish("--queue", "other", "true")
        gate.open()
        self.wait(added)


class InLoginSession(AnyDaemon, host.HostTest):
    """It stays in the session's scope, where its commands have no cgroups."""

    def setUp(self):
        super().setUp()
        self.run_program("systemd-run", "--scope", "--unit=session-test", f"--uid={self.user}",
                         host.BIN / "phasectl", "list",
                         env=self.environment)

    def go_down(self):
        self.systemctl("stop", "session-test.scope")

    def come_up(self):
        self.phasectl("list")
