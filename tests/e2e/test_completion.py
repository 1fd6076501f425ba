"""Tab in real shells, with the scripts of client/completions."""

import os
import pty
from contextlib import suppress
from pathlib import Path

from harness import ROOT, ScratchTest

SCRIPTS = ROOT / "client/completions"
SHELLS = {
    "bash --norc": f"source '{SCRIPTS}/phasectl.bash'",
    "zsh -f": f"fpath+=('{SCRIPTS}'); autoload compinit phasectl.zsh; compinit -uD; bindkey -e;"
              " compdef phasectl.zsh phasectl",
    "fish --no-config": f"source '{SCRIPTS}/phasectl.fish'",
}
ODD_NAME = "odd $(touch ran) `touch ran`;'*\\"


class Completion(ScratchTest):
    def press_tab(self, shell, typed):
        """The words of each line, as a program gets them after a Tab at its end."""
        keys = "".join(f"phasectl {line}\t\x01printf '%s\\n' >{number} \n"
                       for number, line in enumerate(typed))
        child, terminal = pty.fork()
        if child == 0:
            os.execvp("env", ["env", f"HOME={self.work}", "TERM=xterm", *shell.split()])
        os.write(terminal, f"{SHELLS[shell]}\n{keys}exit\n".encode())
        with suppress(OSError):
            while os.read(terminal, 4096):
                pass
        os.close(terminal)
        os.waitpid(child, 0)
        return [Path(str(number)).read_text().splitlines()[1:] for number in range(len(typed))]

    def check(self, cases):
        for shell in SHELLS:
            with self.subTest(shell):
                self.assertEqual(dict(zip(cases, self.press_tab(shell, cases))), cases)

    def test_without_a_daemon_none_starts(self):
        Path("plan.json").touch()
        self.check({
            "shu": ["shutdown"],
            "help subm": ["help", "submit"],
            "add --prio": ["add", "--priority"],
            "add true --prio": ["add", "true", "--prio"],
            "add --retry 2 -- whoam": ["add", "--retry", "2", "--", "whoami"],
            "run -j 4 whoam": ["run", "-j", "4", "whoami"],
            "run -kj 4 --hal": ["run", "-kj", "4", "--halt"],
            "run -j4 whoam": ["run", "-j4", "whoami"],
            "work q --hel": ["work", "q", "--help"],
            "work q whoam": ["work", "q", "whoami"],
            "submit pl": ["submit", "plan.json"],
            "list --state ok,fai": ["list", "--state", "ok,failed"],
            "show ni": ["show", "ni"],
            "queue de": ["queue", "de"],
        })
        self.assertFalse(self.state.exists())

    def test_jobs_and_queues_are_offered_as_text(self):
        self.phasectl("queue", "gpu:big", "--limit", "1")
        for name in "nightly", ODD_NAME, "line\nbreak":
            self.phasectl("add", "--in", "1h", "--name", name, "true")
        self.check({
            "log -f ni": ["log", "-f", "nightly"],
            "cancel 1 od": ["cancel", "1", ODD_NAME],
            "show odd\\ ": ["show", ODD_NAME],
            "show 'ni": ["show", "nightly"],
            "show li": ["show", "li"],
            "add --after ni": ["add", "--after", "nightly"],
            "list --queue=gp": ["list", "--queue=gpu:big"],
            "put gp": ["put", "gpu:big"],
            "queue gpu:b": ["queue", "gpu:big"],
        })
        self.assertFalse(Path("ran").exists())
        self.assertIn("3\twaiting\n", self.phasectl("complete", "show", "").stdout)
