"""A throwaway view of this machine, in which root may install anything."""

import os
import subprocess
import unittest

from harness import PATIENCE, ROOT

USER = 54321
# The shell is process 1 of the namespaces, so all that a test starts ends when its input closes.
ISOLATE = f"""
    mount -t tmpfs -o mode=755 tmpfs /run
    for top in usr etc var; do
        layer=/run/layers/$top
        mkdir -p $layer/changes $layer/work
        mount -t overlay -o lowerdir=/$top,upperdir=$layer/changes,workdir=$layer/work overlay /$top
    done
    echo tester:x:{USER}:{USER}::/run/home:/bin/sh >>/etc/passwd
    echo tester:x:{USER}: >>/etc/group
    install -d -o tester -g tester /run/home
    echo ready
    read -r _ || true
"""


@unittest.skipUnless(os.geteuid() == 0, "installing needs root")
class MachineTest(unittest.TestCase):
    def setUp(self):
        self.holder = self.enterContext(subprocess.Popen(
            ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc",
             "sh", "-ec", ISOLATE], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.addCleanup(self.holder.stdin.close)
        self.assertEqual(self.holder.stdout.readline(), b"ready\n")

    def shell(self, script, *, before=(), home="/run"):
        spaces = f"/proc/{self.holder.pid}/ns"
        result = subprocess.run(
            ["nsenter", f"--mount={spaces}/mnt", f"--net={spaces}/net",
             f"--pid={spaces}/pid_for_children", *before, "bash", "-euo", "pipefail", "-c",
             f"cd; {script}"],
            env={"PATH": "/usr/local/bin:/usr/bin:/usr/sbin", "HOME": home, "LANG": "C.UTF-8",
                 "CHECKOUT": str(ROOT)},
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10 * PATIENCE)
        self.assertEqual(result.returncode, 0, f"{script}\n{result.stdout}{result.stderr}")
        return result.stdout

    def as_user(self, script):
        return self.shell(script, home="/run/home",
                          before=["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"])

    def new_files(self):
        """What has been written under /usr, folders apart."""
        return self.shell("find /run/layers/usr/changes ! -type d ! -type c -printf '%P\n'").split()
