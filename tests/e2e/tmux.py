"""A terminal that can be typed into and read: a tmux server of its own, with one window."""

import subprocess
import time


class Terminal:
    def __init__(self, socket, command, columns, lines):
        self.socket = socket
        self.tmux("new-session", "-d", "-x", columns, "-y", lines, command, ";",
                  "set", "status", "off")
        self.resize(columns, lines)

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE,
                              encoding="utf-8").stdout

    def close(self):
        self.tmux("kill-server")

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait(self, condition, patience=30):
        """The screen, once the condition holds for it."""
        deadline = time.monotonic() + patience
        while not condition(screen := self.text()):
            assert time.monotonic() < deadline, f"the screen stayed:\n{screen}"
            time.sleep(0.03)
        return screen
