"""Starts measuring programs and servers, each on its processor."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

PATIENCE = 60  # seconds, after which a program counts as hung


class NotInstalled(Exception):
    """A peer is missing, so its lines are skipped."""


class Failed(Exception):
    """The work was not done, so there is no figure."""


def installed(command: str | Path) -> str:
    path = shutil.which(command)
    if path is None:
        raise NotInstalled(command)
    return path


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def processor_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def await_socket(path: Path, server: subprocess.Popen[str]) -> None:
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0:
                return
        time.sleep(0.005)
    raise Failed(f"no server listens on {path}")


def await_start(program: subprocess.Popen[str]) -> None:
    """For one that prints a line once it is under way."""
    if not (program.stdout and program.stdout.readline()):
        raise Failed(f"{program.args!r} ended early")


@dataclass(frozen=True)
class Machine:
    build: Path
    scratch: Path
    client_cpu: int
    server_cpu: int
    rounds: int
    pinned: bool = True  # else each process may use both processors
    sync_ms: int = 0  # added to each of a server's syncs

    @property
    def cores(self) -> int:
        return len({self.client_cpu, self.server_cpu})

    def syncs(self) -> int:
        """How many slowed syncs the servers here have begun."""
        return (self.scratch / "syncs").stat().st_size

    def program(self, name: str) -> str:
        return installed(self.build / "bench" / name)

    def run(self, name: str, *arguments: object) -> Any:
        """The JSON that one of programs/ prints."""
        return self.output(self.program(name), *arguments)

    def phasectl(self, *arguments: object) -> Any:
        return self.output(self.build / "phasectl", *arguments, "--json")

    def output(self, *command: object) -> Any:
        return json.loads(self.text(*command) or "null")

    def text(self, *command: object) -> str:
        with self.client(*command) as process:
            return process.communicate(timeout=PATIENCE)[0]

    def numbers(self, count: int) -> Path:
        """A file with that many lines."""
        path = self.scratch / f"{count}.txt"
        path.write_text("".join(f"{number}\n" for number in range(count)))
        return path

    @contextmanager
    def fresh(self) -> Iterator["Machine"]:
        """The same machine, with nothing stored."""
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as folder:
            yield replace(self, scratch=Path(folder))

    @contextmanager
    def client(self, *command: object) -> Iterator[subprocess.Popen[str]]:
        """Its standard input closes after the block, and it must then succeed."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with self._start(command, self.client_cpu, **pipes) as process:
            try:
                yield process
            except BaseException:
                process.kill()
                raise
        if process.returncode != 0:
            raise Failed(f"{command[0]} ended with status {process.returncode}")

    def phased(self) -> AbstractContextManager[int]:
        """A context that holds a new daemon, and gives its pid."""
        return self._server([self.build / "phased"], self.scratch / "phased.socket")

    def redis(self, *options: object) -> AbstractContextManager[int]:
        """A context that holds a new, empty Redis, and gives its pid."""
        path = self.scratch / "redis.socket"
        command = [installed("redis-server"), "--port", 0, "--unixsocket", path, "--save", ""]
        return self._server([*command, *options], path)

    @contextmanager
    def _server(self, command: Sequence[object], path: Path) -> Iterator[int]:
        (self.scratch / "syncs").touch()
        if self.sync_ms:
            shim = self.build / "bench" / "slow_sync.so"
            command = ["env", f"LD_PRELOAD={shim}", f"SYNC_NS={self.sync_ms * 10**6}", *command]
        with tempfile.TemporaryFile("w+") as log:
            with self._start(command, self.server_cpu, stdout=log, stderr=log) as process:
                try:
                    await_socket(path, process)
                    yield process.pid
                except Failed as failure:
                    log.seek(0)
                    raise Failed(f"{failure}\n{log.read()}") from None
                finally:
                    process.terminate()

    def _start(self, command: Sequence[object], cpu: int, **streams: Any) -> subprocess.Popen[str]:
        places = {
            "PHASE_STATE_DIR": str(self.scratch / "state"),
            "PHASE_SOCKET": str(self.scratch / "phased.socket"),
            "REDIS_SOCKET": str(self.scratch / "redis.socket"),
            "SYNC_TALLY": str(self.scratch / "syncs"),
            "TMPDIR": str(self.scratch),
            "SERVER_CPU": str(self.server_cpu),
        }
        cpus = {cpu} if self.pinned else {self.client_cpu, self.server_cpu}
        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.scratch,
            env=os.environ | places,
            preexec_fn=lambda: os.sched_setaffinity(0, cpus),
            text=True,
            **streams,
        )
