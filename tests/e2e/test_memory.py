"""--memory, and the CPU time and peak memory of a command's tree."""

import shlex
import signal
import sys
from pathlib import Path

from harness import processes, stop, until
from stored import StoredDaemonTest, lines

MIB = 1 << 20


def python(code):
    return shlex.join([sys.executable, "-S", "-c", "import mmap, os, time\n" + code])


def hold(mib, then="time.sleep(999)"):
    return python(f"held = b'x' * ({mib} << 20)\n{then}")


def burn(then=""):
    """Uses 0.3 s of CPU time, and then says so."""
    return python("while time.process_time() < 0.3: pass\n"
                  f"print(os.getpid(), file=open('burnt', 'a'), flush=True)\n{then}")


class Limit(StoredDaemonTest):
    def assert_stopped(self, added, limit):
        until(lambda: self.states(added)[0] not in ("queued", "running"))
        record = self.show(added)
        self.assertEqual((record["state"], self.processes_of(added)), ("failed", []))
        self.assertIn("memory limit", record["reason"])
        self.assertGreater(record["peak_memory"], limit * MIB)

    def processes_of(self, added):
        marked = processes(lambda folder: f"PHASE_RUN={added}.".encode()
                           in (folder / "environ").read_bytes())
        return [pid for pid in self.commands() if pid in marked]

    def assert_spared(self, script):
        """It stands at a gate while another is sampled and stopped."""
        added = self.add("--memory", "100M", "-c", script)
        self.held.reached()
        self.phasectl("queue", "other", "--limit", "1")
        other = self.add("--queue", "other", "--memory", "1M", "--", "sh", "-c",
                         python("time.sleep(999)"))
        self.assert_stopped(other, 1)
        self.held.open()
        self.wait(added)
        self.assertLess(self.show(added)["peak_memory"], 250 * MIB)

    def test_the_whole_tree_counts(self):
        script = f"(setsid {hold(40)} &); {hold(40)} & {hold(40)}"
        self.assert_stopped(self.add("--memory", "100M", "-c", script), 100)

    def test_one_that_exits_cleanly_on_the_signal_has_still_failed(self):
        script = f"trap 'exit 0' TERM; {hold(40)} & wait"
        self.assert_stopped(self.add("--memory", "30M", "-c", script), 30)

    def test_it_holds_with_no_daemon(self):
        gate = self.gate()
        added = self.add("--memory", "30M", "-c", f"echo $$ >pid; {gate.script}; {hold(40)}")
        gate.reached()
        stop(self.daemon, signal.SIGKILL)
        gate.open()
        until(lambda: not self.keepers())
        self.daemon = self.start_daemon()
        self.assert_stopped(added, 30)

    def test_shared_pages_count_once(self):
        self.held = self.gate()
        self.assert_spared(hold(60, "r, w = os.pipe()\nfor _ in range(4):\n"
                                    "    if not os.fork():\n"
                                    "        os.close(w); os.read(r, 1); os._exit(0)\n"
                                    f"os.system({self.held.script!r})"))

    def test_a_child_that_is_still_in_its_parents_memory_does_not_count(self):
        self.held = self.gate()
        spawn = hold(60, "open('ready', 'w')\n"
                         "os.posix_spawn('/bin/true', ['true'], {}, file_actions="
                         "[(os.POSIX_SPAWN_OPEN, 0, 'late', os.O_RDONLY, 0)])")
        self.assert_spared(f"mkfifo late; {spawn} & until [ -e ready ]; do sleep 0.01; done; "
                           f"{self.held.script}; : >late; wait")

    def test_pages_of_files_and_untouched_ones_do_not_count(self):
        self.held = self.gate()
        self.assert_spared(python("file = open(os.environ['PHASE_JOB'], 'w+')\n"
                                  "file.truncate(120 << 20)\n"
                                  "untouched = mmap.mmap(-1, 1 << 30)\n"
                                  "if os.popen('stat -fc%T .').read() != 'tmpfs\\n':\n"
                                  "    pages = mmap.mmap(file.fileno(), 0); pages[::4096]\n"
                                  f"os.system({self.held.script!r})"))

    def test_a_retry_has_the_edited_limit(self):
        script = hold(30, "os.path.exists('go') or time.sleep(999)")
        added = self.add("--memory", "20M", "-c", script)
        self.assert_stopped(added, 20)
        Path("go").touch()
        self.phasectl("edit", added, "--memory", "1G")
        self.phasectl("retry", added)
        self.wait(added)
        self.assertEqual(self.show(added)["memory"], 1024 * MIB)

    def test_sizes(self):
        for text, size in {"512M": 512 * MIB, "1.5GiB": 1536 * MIB, "2gb": 2048 * MIB,
                           " 2 Gi": 2048 * MIB, ".5g": 512 * MIB, "1048577": MIB + 1,
                           "1.0001k": 1025}.items():
            added = self.add("--memory", text, "--", "true")
            self.assertEqual(self.show(added)["memory"], size, text)
        for text in ("", "G", "-1G", "1,5G", "1e9", "2GG", "2G B", "2Gibs", "512", "9P", "9" * 30):
            self.assertIn("size", self.refused("add", f"--memory={text}", "--", "true"), text)


class Usage(StoredDaemonTest):
    def test_children_count(self):
        record = self.show(self.finish("-c", f"{burn()}; {burn()}; {hold(50, '')}"))
        self.assertGreaterEqual(record["cpu_time"], 0.6)
        self.assertTrue(50 * MIB < record["peak_memory"] < 100 * MIB, record)
        self.restart()
        self.assertEqual(self.show(record["id"]), record)

    def test_an_orphan_counts(self):
        gate = self.gate()
        added = self.add("-c", f"({burn()} &); {gate.script}")
        orphan = until(lambda: lines("burnt"))[0]
        until(lambda: not Path("/proc", orphan).exists())
        gate.open()
        self.wait(added)
        self.assertGreaterEqual(self.show(added)["cpu_time"], 0.3)

    def test_a_child_that_is_stopped_with_its_parent_counts(self):
        added = self.add("-c", f"{burn('time.sleep(999)')}; true")
        until(lambda: lines("burnt"))
        self.phasectl("cancel", added)
        until(lambda: self.states(added) == ["cancelled"])
        self.assertGreaterEqual(self.show(added)["cpu_time"], 0.3)

    def test_one_that_never_started_has_no_figures(self):
        record = self.show(self.finish("--", "./missing", status=127))
        self.assertEqual((record.get("cpu_time"), record.get("peak_memory")), (None, None))
