"""phasectl top, in tmux."""

import json
import re
import signal
from pathlib import Path

from harness import BUILD, PHASES, DaemonTest, stop, until
from tmux import Terminal


class TopTest(DaemonTest):
    def top(self, columns=80, lines=24, before="", expected="QUEUES"):
        command = f"{before} {BUILD}/phasectl top; echo left with $?; exec cat"
        self.terminal = Terminal(self.state.parent / "tmux", command, columns, lines)
        self.addCleanup(self.terminal.close)
        self.see(expected)

    def see(self, pattern):
        return self.terminal.wait(lambda screen: re.search(pattern, screen, re.M))

    def see_no(self, pattern):
        return self.terminal.wait(lambda screen: not re.search(pattern, screen, re.M))

    def add(self, name, script, *options):
        Path(name).write_text(script, encoding="utf-8")
        self.phasectl("add", "--name", name, *options, "--", "sh", name)

    def show(self, name):
        return json.loads(self.phasectl("show", "--json", name).stdout)

    def test_follows_a_job_from_its_start_to_its_failure(self):
        self.top()
        self.see("Nothing runs or waits")
        self.see(r"% +".join(rf"{phase} \d+" for phase in PHASES) + "% +lag")
        self.add("build", "echo compiling; until [ -e go ]; do sleep 0.05; done; exit 3")
        self.see(r"RUNNING 1 .*\n +1 build +default")
        self.see("^compiling$")
        Path("go").touch()
        self.assertIn("compiling", self.see(r"FAILED 1 .*\n +1 build .* failed 3"))
        self.phasectl("remove", "build")
        self.see_no("build")
        self.terminal.press("q")
        self.assertEqual(self.see("left with").strip(), "left with 0")

    def test_cpu_and_memory_are_those_of_the_tree(self):
        self.add("hog", "python3 -c 'held = b\"x\" * (100 << 20)\nwhile True: pass' & wait")
        self.top()
        self.see(r"hog .* [1-9]\d*% +1\d\d MiB")

    def test_keys_steer_jobs(self):
        self.add("later", "echo attempt >>attempts; exec sleep 600", "--in", "1h")
        self.top()
        self.see("WAITING 1")
        self.terminal.press("s")
        self.see("RUNNING 1")
        until(Path("attempts").exists)
        self.terminal.press("p")
        self.see("later .* paused")
        self.terminal.press("p")
        self.see_no("later .* paused")
        self.terminal.press("c")
        self.see(r"Cancel job 1\? \(y/n\)")
        self.terminal.press("n", "r")
        self.see(r"\n.*job 1 .*running.*\n\Z|\n.*not ended.*\n\Z")
        self.terminal.press("c", "y")
        self.see("later .* cancelled")
        self.terminal.press("r")
        until(lambda: self.show("later")["state"] != "cancelled")
        self.terminal.press("g", "p")
        self.see("^default .* paused")
        self.terminal.press("?")
        self.see("Pause or resume")

    def test_a_schedule_has_its_next_time_and_its_results(self):
        self.add("nightly", "test -e good", "--every", "1h")
        self.top()
        self.see(r"nightly .* (59m|1h).* every 1h")
        self.terminal.press("s")
        self.see("nightly .* ✗ ")
        Path("good").touch()
        self.terminal.press("s")
        self.see("nightly .* ✗✓ ")

    def test_a_crashing_service_is_shown_as_failing(self):
        self.top()
        self.add("web", "exit 3", "--restart", "always", "--backoff", "1m")
        screen = self.see(r"FAILING 1 .*\n +1 web .* 1 failed 3 +sh web")
        self.assertNotIn("WAITING", screen)
        self.phasectl("cancel", "web")
        self.see_no("FAILING")

    def test_an_empty_log_leaves_its_lines_to_the_list(self):
        for number in range(16):
            self.add(f"job{number}", "true", "--every", "1h")
        self.top()
        self.see(r"SCHEDULES 16 (.*\n)+.*Log of 1 ")

    def test_a_queue_shows_its_progress(self):
        self.top()
        self.phasectl("add", "--queue", "work", "--each", "-", "-c", 'sleep "$1"',
                      input="0\n0\nx\n600\n0\n")
        self.see(r"^work +1/1 +1 +1 ━+┄+ 3/5")

    def test_the_filter_finds_a_job_beyond_those_that_are_kept(self):
        self.phasectl("queue", "default", "--pause")
        self.phasectl("add", "--each", "-", "--", "echo",
                      input="".join(f"item-{i}\n" for i in range(3000)))
        self.top()
        self.see(r"WAITING \d+ of 3000")
        self.terminal.press("/", "ITEM-2999", "Enter")
        self.see(r"WAITING 1 .*\n +3000 .* item-2999")
        self.terminal.press("Escape")
        self.see(r"WAITING \d+ of 3000")

    def test_what_comes_after_a_long_queue_is_found(self):
        lines = "x\n" * 3000
        self.phasectl("queue", "held", "--pause")
        self.phasectl("put", "held", "--each", "-", input=lines)
        self.phasectl("add", "--queue", "held", "--each", "-", "true", input=lines)
        self.add("nightly", "true", "--every", "1h")
        self.add("broken", "false")
        self.phasectl("wait", "broken", status=1)
        self.phasectl("put", "mail", "--each", "-", input="letter\n" * 5)
        self.spawn(BUILD / "phasectl", "work", "mail", "-c", "sleep 600")
        until(lambda: self.phasectl("list", "--json", "--state", "running").stdout)
        self.top(120, 50)
        self.see(r"RUNNING 1 .*\n +6003 .* letter")
        self.see(r"SCHEDULES 1 .*\n +6001 nightly")
        self.see(r"WAITING \d+ of 6004 .*\n +1 ")
        self.see(r"FAILED 1 .*\n +6002 broken")

    def test_catches_up_after_a_flood(self):
        self.top(120, 50)
        self.phasectl("add", "--queue", "flood", "--each", "-", "-c", 'eval "$1"',
                      input="true\n" * 500 + "exit 3\nsleep 600\n")
        self.see(r"RUNNING 1 .*\n +502 ")
        self.see(r"FAILED 1 .*\n +501 .* failed 3")
        self.see_no("WAITING")

    def test_output_cannot_control_the_terminal(self):
        self.add("wild", r"""printf '10%%\r50%%\r100%%\nlong line\r\033[Kshort\n'
            printf 'one\ntwo\n\033[2Aeins\n\n'
            printf '\033]0;title\007\033[2J\033[H\033[?1049l\033c\302\233a\377b\n'; sleep 600""")
        self.phasectl("add", "--in", "1h", "--", "echo", "\033]0;title\007")
        self.top()
        screen = self.see("^100%\nshort\neins\ntwo\na\ufffdb$")
        self.assertRegex(screen, r"\Aphased")
        self.assertIn(r"\x1b]0;title", screen)
        self.assertNotIn("title", self.terminal.tmux("display", "-p", "#{pane_title}"))

    def test_the_log_scrolls(self):
        self.add("count", "seq 500; sleep 600")
        self.top()
        self.see("^500$")
        self.terminal.press("Enter", "g")
        self.assertNotIn("QUEUES", self.see("^1\n2\n"))
        self.terminal.press("G")
        self.see("^499\n500$")

    def test_resizing_and_wide_characters(self):
        self.phasectl("add", "--", "sh", "-c", "echo " + "漢" * 50 + "; sleep 600")
        self.top()
        self.see("^漢{40}\n漢{10}$")
        self.see("漢… *$")
        self.terminal.resize(20, 5)
        self.see("Too small")
        self.terminal.resize(200, 50)
        self.see("^QUEUES .* Log of 1")

    def test_a_tab_stop_counts_columns(self):
        self.add("table", "printf '漢字\\ta\\n'; sleep 600")
        self.top()
        self.see("^漢字    a$")

    def test_enter_on_the_keypad(self):
        self.top()
        self.terminal.press("/", "a", "b", "KPEnter")
        self.see(r"^/ab  \? keys")

    def test_the_cause_of_its_end_stays_on_the_screen(self):
        Path("file").touch()
        self.top(before=f"PHASE_STATE_DIR={self.work}/file", expected="left with 125")
        self.see("^phasectl: ")

    def test_colour(self):
        self.add("red", r"printf '\033[31malarm\n'; sleep 600")
        self.top(before="NO_COLOR=")
        self.see("^alarm")
        self.assertRegex(self.terminal.text("-e"), r"\033\[31m(\033\[49m)?alarm")

    def test_no_color(self):
        self.add("red", r"printf '\033[31malarm\n'; sleep 600")
        self.top(before="NO_COLOR=1")
        self.see("^alarm")
        self.assertNotRegex(self.terminal.text("-e"), r"\033\[3[0-8]")

    def test_rides_through_a_restart(self):
        self.add("long", "echo before; until [ -e go ]; do sleep 0.05; done; echo after; sleep 600")
        self.top()
        self.see("^before")
        stop(self.daemon, signal.SIGKILL)
        self.see("The daemon has stopped")
        self.start_daemon()
        self.see_no("The daemon has stopped")
        Path("go").touch()
        self.add("fresh", "true", "--in", "1h")
        self.see("^before\nafter")
        self.see("2 fresh")

    def test_needs_a_terminal(self):
        self.assertIn("needs a terminal", self.phasectl("top", status=125).stderr)

    def test_phasectl_does_not_load_ncurses(self):
        self.assertNotIn("curses", self.run_program("ldd", BUILD / "phasectl").stdout)
