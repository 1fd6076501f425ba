"""The package's exceptions. A wait that runs out raises the built-in TimeoutError."""


class Error(OSError):
    """The daemon refused a call, or could not be reached. `errno` tells which."""


class JobFailed(Exception):
    """A job ended in a `state` other than "ok". `traceback` is what its last attempt left."""

    def __init__(self, id: int, state: str, reason: str, traceback: str) -> None:
        super().__init__(id, state, reason, traceback)
        self.id = id
        self.state = state
        self.reason = reason
        self.traceback = traceback

    def __str__(self) -> str:
        summary = f"job {self.id} {self.state}" + (f": {self.reason}" if self.reason else "")
        return f"{summary}\n\n{self.traceback}".rstrip()
