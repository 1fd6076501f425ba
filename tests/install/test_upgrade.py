"""The package's scripts under a real systemd, with a command running in each kind of daemon."""

import os
import subprocess
import unittest

from harness import BUILD, PATIENCE, ROOT

SCRIPT = r"""
    mkdir -p /run/usr/changes /run/usr/work /var/lib/dpkg
    mount -t overlay -o lowerdir=/usr,upperdir=/run/usr/changes,workdir=/run/usr/work overlay /usr
    rm -f /usr/sbin/policy-rc.d
    install_package() { dpkg --force-depends --install "$BUILD"/phased_*.deb; }
    as() { setpriv --reuid "$1" --regid "$1" --clear-groups env -i -C / PATH=/usr/bin \
           HOME="$(getent passwd "$1" | cut -d: -f6)" XDG_RUNTIME_DIR="/run/user/$(id -u "$1")" "${@:2}"; }
    pids() { systemctl show -P MainPID phased@homeless; as tester systemctl --user show -P MainPID phased; }

    install_package
    cp /usr/lib/systemd/system/phased*@.* /run/systemd/system
    systemctl daemon-reload
    systemctl start user@4242 phased@homeless
    as tester systemctl --user start phased
    for who in tester homeless; do
        mkfifo -m 666 /run/$who.{started,gate}
        as $who phasectl add --name long -c "echo >/run/$who.started; cat /run/$who.gate"
        cat /run/$who.started
    done

    echo pids $(pids)
    install_package
    echo pids $(pids)
    for who in tester homeless; do
        echo "survived $who" >/run/$who.gate
        as $who phasectl wait long
        as $who phasectl log long
    done
    dpkg --purge phased
    echo pids $(pids)
    ls /var/lib/phased/homeless/* /run/home/.local/state/phased/*
"""


@unittest.skipUnless(os.geteuid() == 0, "installing needs root")
class Upgrade(unittest.TestCase):
    def test_daemons_restart_and_commands_go_on(self):
        result = subprocess.run(
            [ROOT / "tests/hosts/with-systemd.sh", "timeout", str(PATIENCE), "bash", "-euxc", SCRIPT],
            env={"PATH": "/usr/bin:/usr/sbin", "BUILD": str(BUILD)}, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

        lines = result.stdout.splitlines()
        before, after, purged = (line.split()[1:] for line in lines if line.startswith("pids"))
        self.assertEqual(len({*before, *after} - {"0"}), 4, lines)
        self.assertEqual(purged, ["0", "0"])
        self.assertIn("survived tester", lines)
        self.assertIn("survived homeless", lines)
