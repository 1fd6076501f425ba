"""Runs a plan with nothing but phase.proto and python3-protobuf.

    protoc --proto_path=proto --python_out=build phase.proto
    build/phased --background
    PYTHONPATH=build /usr/bin/python3 client/examples/client.py README.md
"""

import os
import socket
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import phase_pb2 as pb

HEADER = struct.Struct("<I")


def socket_path() -> str:
    states = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    state = os.environ.get("PHASE_STATE_DIR") or Path(states, "phased")
    return os.environ.get("PHASE_SOCKET") or str(Path(state, "socket"))


def frame(request: pb.Request) -> bytes:
    return HEADER.pack(request.ByteSize()) + request.SerializeToString()


def read_exactly(stream: BinaryIO, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        sys.exit("lost the daemon")
    return data


def run(jobs: list[pb.Job]) -> Iterator[pb.Event]:
    """The events of a plan, until its last job has ended."""
    requests = [
        pb.Request(hello=pb.Hello(version=pb.VERSION_1)),
        pb.Request(caller=pb.Caller(directory=os.getcwdb(), umask=0o077)),
        *(pb.Request(job=job) for job in jobs),
        pb.Request(submit=pb.Submit(tell_idle=True)),
    ]
    with socket.socket(socket.AF_UNIX) as daemon, daemon.makefile("rb") as stream:
        if error := daemon.connect_ex(socket_path()):
            sys.exit(f"cannot connect to {socket_path()}: {os.strerror(error)}")
        daemon.sendall(b"".join(map(frame, requests)))
        while True:
            (size,) = HEADER.unpack(read_exactly(stream, HEADER.size))
            reply = pb.Reply.FromString(read_exactly(stream, size))
            match reply.WhichOneof("body"):
                case "event":
                    yield reply.event
                case "idle":
                    return
                case "refusal":
                    sys.exit(f"job {reply.refusal.step}: {reply.refusal.cause}")
                case "fatal":
                    sys.exit(reply.fatal.message)


def main(path: str) -> None:
    for event in run([
        pb.Job(name="file", read=pb.Read(path=os.fsencode(path))),
        pb.Job(name="timeout", timer=pb.Timer(after_ns=0), parent=1),
        pb.Job(name="soon", immediate=pb.Empty(), parent=1),
        pb.Job(name="first", tick=pb.Empty(), parent=1),
    ]):
        if event.status != pb.STATUS_OK:
            sys.exit(event.error.message)
        print(f"read {len(event.data)} bytes" if event.kind == "read" else event.name)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: client.py FILE")
    main(sys.argv[1])
