"""Stored jobs do what a model of the manual says, through seeded requests and accidents."""

import copy
import ctypes
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

from harness import pb, send_signal, stop, until
from stored_driver import QUEUES, Driver
from stored_model import Store

FIRST_SEED = int(os.environ.get("MODEL_SEED", 1))
SEEDS = int(os.environ.get("MODEL_SEEDS", 2))
STEPS = int(os.environ.get("MODEL_STEPS", 140))
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
DISK_MIB = 16

REQUESTS = {"add_command": 6, "finish_one": 20, "edit": 6, "cancel": 4, "pause": 4, "resume": 4,
            "start": 4, "restart_some": 4, "kill": 2, "retry": 4, "remove": 1, "fire": 3,
            "set_queue": 4, "apply": 4, "put": 3, "put_with_token": 1, "work_messages": 2}
ACCIDENTS = ["kill_daemon", "kill_keeper", "kill_everything", "stop_keeper", "remove_a_file",
             "move_the_folder", "restore_the_store", "restore_the_folder", "fill_the_disk",
             *["kill_daemon_at_work"] * 5]


def enter_mount_namespace():
    """As `unshare -rm`, for this process. Whether it could."""
    user, group = os.getuid(), os.getgid()
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True, check=False).returncode:
        return False
    assert ctypes.CDLL(None).unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    return True


class StoredJobs(Driver):
    @classmethod
    def setUpClass(cls):
        cls.can_mount = enter_mount_namespace()

    def setUp(self):
        super().setUp()
        self.disk = self.state.with_name("disk")
        self.disk.mkdir(0o700)
        self.state = self.disk / "state"
        self.socket = self.state / "socket"
        os.environ["PHASE_STATE_DIR"] = str(self.state)
        mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_MIB}m,mode=700", "none", self.disk]
        self.has_small_disk = self.can_mount and subprocess.call(mount) == 0
        if self.has_small_disk:
            self.addCleanup(subprocess.check_call, ["umount", "--lazy", self.disk])

    def take_steps(self, count, without=()):
        weights = {name: weight for name, weight in REQUESTS.items() if name not in without}
        for name in self.rng.choices(list(weights), list(weights.values()), k=count):
            getattr(self, name)()
            self.compare()

    def crowd_the_queues(self):
        for name in QUEUES:
            for _ in range(3):
                if not self.model.line(name):
                    self.add_command(name)
                    self.compare()

    def start_again(self, **recovery):
        self.history.append("a new daemon starts")
        self.daemon = self.start_daemon()
        self.model.recover(**recovery)
        self.compare()

    def shut_down(self):
        self.assertEqual(stop(self.daemon, signal.SIGTERM), 0)

    def lose_commands(self):
        """With their keeper, which must not see them end."""
        send_signal(self.keepers(), signal.SIGKILL)
        until(lambda: not self.keepers())
        until(lambda: send_signal(self.commands(), signal.SIGKILL) or not self.commands())
        self.model.processes.clear()
        self.pids.clear()

    def runs_are_in_order(self):
        """Else a new daemon gives the turn to the oldest, unless another has just started."""
        return all(job.runs == sorted(job.runs) for job in self.model.live_jobs())

    def back_up(self):
        shutil.rmtree("backup", ignore_errors=True)
        self.phasectl("backup", "backup")
        return copy.deepcopy(self.model.store)

    # Accidents

    def kill_daemon(self):
        stop(self.daemon)
        for _ in range(self.rng.randrange(3)):
            self.let_one_exit()
        self.start_again()

    def kill_daemon_at_work(self):
        """It has answered, but may not have started, stopped or stored what follows from that."""
        has_order = self.runs_are_in_order()
        self.rng.choice([self.add_command, self.edit, self.cancel, self.pause, self.resume,
                         self.start, self.restart_some, self.retry, *[self.finish_one] * 4])()
        if not (has_order and self.runs_are_in_order()):
            self.compare()
        stop(self.daemon)
        self.start_again()

    def kill_keeper(self):
        keepers = self.keepers()
        send_signal(keepers, signal.SIGKILL)
        until(lambda: not set(keepers) & set(self.keepers()))
        self.model.lose_keeper()
        self.compare()

    def kill_everything(self):
        stop(self.daemon)
        self.lose_commands()
        self.start_again(ledger_is_lost=True)

    def remove_a_file(self):
        name = self.rng.choice(["socket", "keeper", "ledger", "host", "store.db-wal"])
        self.history.append(f"rm {name}")
        (self.state / name).unlink(missing_ok=True)
        if name in ("host", "store.db-wal"):
            self.assertEqual(self.daemon.wait(), 1)
            self.start_again()
        until(self.socket.exists)
        self.take_steps(2)
        self.kill_daemon()

    def move_the_folder(self):
        aside = self.state.rename(self.state.with_name("aside"))
        self.assertEqual(self.daemon.wait(), 1)
        self.let_one_exit()
        aside.rename(self.state)
        self.start_again()

    def remove_the_folder(self):
        shutil.rmtree(self.state)
        self.assertEqual(self.daemon.wait(), 1)
        self.lose_commands()
        self.model.store = Store()
        self.start_again()
        self.make_queues()

    def stop_keeper(self):
        """The daemon goes on answering, and what it has asked for happens later."""
        if not self.pids:
            return
        keepers = self.keepers()
        self.addCleanup(send_signal, keepers, signal.SIGCONT)
        send_signal(keepers, signal.SIGSTOP)
        self.keeper_is_stopped = True
        for _ in range(6):
            # What would undo a start is left out: the keeper's answers could come in any order.
            if self.rng.random() < 0.5:
                self.rng.choice([self.add_command, self.edit, self.start, self.fire])()
                self.compare()
                continue
            job = self.pick(lambda job: not job.runs and (
                job.state != "running" or (job.id, job.attempts + 1) in self.pids))
            self.steer(self.rng.choice(["cancel", "pause", "resume", "restart"]), [job])
            self.compare()
        self.history.append("the keeper goes on")
        send_signal(keepers, signal.SIGCONT)
        self.keeper_is_stopped = False
        self.compare()

    def restore_the_store(self):
        """The keeper then has commands that the store does not know."""
        saved = self.back_up()
        self.take_steps(self.rng.randint(1, 8))
        self.shut_down()
        shutil.copy("backup/store.db", self.state)
        self.model.store = saved
        self.daemon = self.start_daemon()
        self.phasectl("remove", self.finish("true"))  # an idle daemon would not ask the keeper
        self.model.recover()
        self.compare()
        known = {(job.id, job.attempts + 1) for job in saved.jobs.values()
                 if job.state == "running"}
        for attempt in self.pids.keys() - known:
            self.history.append(f"{attempt} is killed")
            os.kill(self.pids.pop(attempt), signal.SIGKILL)
            del self.model.processes[attempt]

    def restore_the_folder(self):
        if self.rng.random() < 0.5:
            saved = self.back_up()
        else:
            stop(self.daemon)
            shutil.rmtree("backup", ignore_errors=True)
            subprocess.check_call(["cp", "-a", self.state, "backup"])
            saved = copy.deepcopy(self.model.store)
            self.start_again()
        self.take_steps(self.rng.randint(1, 4))
        self.shut_down()
        self.lose_commands()
        shutil.rmtree(self.state)
        subprocess.check_call(["cp", "-a", "backup", self.state])
        self.model.store = saved
        self.start_again(ledger_is_lost=True)

    def fill_the_disk(self):
        """Adds are refused and nothing starts. Other changes hold, unless the daemon dies."""
        if not self.has_small_disk:
            return
        self.shut_down()  # so that the write-ahead log has taken little room ahead
        self.start_again()
        filler = self.disk / "filler"
        with self.assertRaisesRegex(OSError, "No space"):
            filler.write_bytes(bytes(DISK_MIB << 20))
        self.assertTrue(any(self.call(queue={"name": "spare", "limit": limit})[0].status
                            == pb.STATUS_ERROR for limit in range(1, 2000)))
        self.model.disk_is_full = True
        saved = copy.deepcopy(self.model.store)
        self.take_steps(self.rng.randint(3, 10), without=["work_messages", "retry", "remove"])

        # The next command in line has had its devices picked since some earlier moment.
        limit = self.model.store.queues["gpu"].limit
        self.request(["queue", "gpu", f"--limit={limit}"], lambda _: None)

        dies = self.rng.random() < 0.5
        if dies:
            stop(self.daemon)
            self.model.store = saved
        self.history.append("the disk has room")
        filler.unlink()
        self.model.disk_is_full = False
        if dies:
            self.start_again()
        self.compare()

    def play(self, seed):
        self.begin(random.Random(seed))
        accidents = self.rng.sample(ACCIDENTS, len(ACCIDENTS)) + ["remove_the_folder"]
        try:
            for name in accidents:
                self.take_steps(STEPS // len(ACCIDENTS))
                self.crowd_the_queues()
                self.history.append(f"---- {name}")
                getattr(self, name)()
            self.take_steps(5)
        except Exception as error:
            error.add_note("\n".join([f"MODEL_SEED={seed} MODEL_SEEDS=1, after:", *self.history]))
            raise
        if not self.has_small_disk:
            self.skipTest("all passed but the full disk, which needs a private mount namespace")


for number in range(FIRST_SEED, FIRST_SEED + SEEDS):
    setattr(StoredJobs, f"test_seed_{number}", lambda self, seed=number: self.play(seed))
