"""python3 -m phased MODULE[:APP]: runs workers for an app's tasks."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Collection

from . import _worker
from .app import App
from .errors import Error
from .supervisor import Supervisor
from .worker import Exit, work

MOST_PROCESSES = 1024


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python3 -m phased",
                                     description="Runs workers for the tasks of a phased.App.")
    parser.add_argument("app", metavar="MODULE[:APP]",
                        help="the module, and the name of its phased.App (default: app)")
    parser.add_argument("-j", "--jobs", type=int, default=1, metavar="N",
                        help="run N processes for each queue (default: 1)")
    parser.add_argument("-q", "--queue", action="append",
                        help="work only on this queue; may be repeated")
    parser.add_argument("--drain", action="store_true", help="end when no job is left")
    parser.add_argument("--supervisor", type=int, help=argparse.SUPPRESS)
    return parser


def load(parser: argparse.ArgumentParser, reference: str) -> App:
    name, _, attribute = reference.partition(":")
    name = name.removeprefix("./").removesuffix(".py").replace("/", ".")
    attribute = attribute or "app"
    if not name or name.startswith("."):
        parser.error(f"{reference!r} does not name a module, as tasks:app does")
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        parser.error(f"there is no module {name} in {os.getcwd()} or on Python's path")
    app = getattr(module, attribute, None)
    if not isinstance(app, App):
        parser.error(f"{name} has no phased.App named {attribute}")
    if not app.queues:
        parser.error(f"{name}:{attribute} has no task")
    return app


def supervise(app: App, queues: Collection[str], arguments: argparse.Namespace) -> int:
    def command(queue: str) -> list[str]:
        interpreter = sys.orig_argv[1:-len(sys.argv)]  # its options, up to that for the module
        if interpreter[-1:] != ["-m"]:
            interpreter = ["-m"]
        return [sys.executable, "-u", *interpreter, "phased", f"--supervisor={os.getpid()}",
                f"--queue={queue}", arguments.app]

    def idle() -> bool:
        """All at one moment, since a task of one queue may put to another."""
        return not any(each["waiting"] or each["queued"] or each["running"]
                       for each in app.client.queues() if each["name"] in queues)

    for queue in queues:
        for schedule in app.queues[queue].schedules:
            try:
                schedule.put()
            except Error as error:
                sys.exit(f"phased: cannot schedule {schedule.name}: {error.strerror}")
    slots = [queue for queue in queues for _ in range(arguments.jobs)]
    return Supervisor(slots, command, idle if arguments.drain else None).run()


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    if not 1 <= arguments.jobs <= MOST_PROCESSES:
        parser.error(f"-j is from 1 to {MOST_PROCESSES}, not {arguments.jobs}")
    if arguments.supervisor:
        _worker.die_with_parent()
        if os.getppid() != arguments.supervisor:
            return Exit.FINISHED

    app = load(parser, arguments.app)
    queues = list(dict.fromkeys(arguments.queue or app.queues))
    for queue in queues:
        if queue not in app.queues:
            parser.error(f"the app has no queue {queue}; it has {', '.join(app.queues)}")
    if not arguments.supervisor:
        try:
            return supervise(app, queues, arguments)
        except Error as error:
            sys.exit(f"phased: {error.strerror}")

    status = work(app.queues[queues[0]])
    if status == Exit.RETIRED:
        os._exit(status)  # threads that the stopped task has left must not hold up its successor
    return status


if __name__ == "__main__":
    sys.exit(main())
