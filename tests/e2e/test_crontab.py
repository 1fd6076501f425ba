"""import-crontab, and what its jobs do beside those of Debian's cron."""

import json
import os
import re
import shutil
import unittest
from pathlib import Path

from harness import BUILD, ROOT, stop, until
from stored import StoredTest

CLEAN = b'# Nightly\nA = " b "\n30 2 * * * cd /srv && nice -n 5 ./backup.sh\n@daily backup%x\n'
PROBE = """#!/usr/bin/python3
import json, os, sys
seen = [sys.argv[2:], sys.stdin.read(), dict(os.environ), os.getcwd()]
name = f"{os.path.dirname(sys.argv[0])}/{sys.argv[1]}"
with open(f"{name}.{os.getpid()}", "w") as file:
    json.dump(seen, file)
os.rename(file.name, name + ".json")
"""
COMPARED = r"""MAILTO=""
* * * * * PROBE plain a  'b c' "$HOME" ~ # no comment to cron
A = two  words
B=" padded "
C='$A'
D=a#b
G=no\u00a0break
# no\u00a0break
F="'x '"
E=""
LOGNAME=other
*/1 * * * *	PROBE percent 50\% 'a\\b' 'c\d' '\\\%'%one%two \% \\ \x\\%three
A=again
SHELL=/bin/bash
HOME=/usr
PATH=/bin:$PATH
FROM_PAM=mine
* * * * * PROBE bash {1,2} é '{}' "x: y"%ends%
""".replace(r"\u00a0", "\u00a0") + "* * * * * PROBE latin caf\udce9%\n"


class Import(StoredTest):
    def imported(self, text, *options, status=0):
        Path("tab").write_bytes(text)
        return self.phasectl("import-crontab", *options, "tab", status=status)

    def test_jobs_get_names_and_keep_their_comments(self):
        result = self.imported(CLEAN)
        self.assertIn('  # Nightly\n  backup:\n    cron: "30 2 * * *"\n', result.stdout)
        self.assertIn('  backup-2:\n    cron: "@daily"\n    run: backup\n    stdin: "x\\n"\n',
                      result.stdout)
        self.assertIn('    A: " b"\n', result.stdout)
        self.assertIn("out of cron", result.stderr)
        self.assertFalse(self.state.exists())

    def test_the_way_it_was_saved_changes_nothing(self):
        expected = self.imported(CLEAN).stdout
        for text in (CLEAN.replace(b"\n", b"\r\n"), CLEAN.rstrip(), b"\xef\xbb\xbf" + CLEAN,
                     CLEAN.replace(b"* ", b"*\t "), b"#caf\xe9\n\n" + CLEAN,
                     CLEAN.replace(b".sh", b".sh \t")):
            self.assertEqual(self.imported(text).stdout, expected)

    def test_what_is_left_out_is_named_with_its_line(self):
        result = self.imported(b"*/90 * * * * a\n61 * * * * b\n0 0 31 2 * c\n", status=1)
        self.assertEqual(re.findall(r"tab:(\d): left out", result.stderr), ["2", "3"])
        self.assertIn('"*/60 * * * *"', result.stdout)
        self.assertIn("tab:1: left out: it is for the user stranger",
                      self.imported(b"@daily stranger x\n", "--system").stderr)
        self.assertEqual(self.imported(b"", status=125).stdout, "")

    def take_seen(self, count):
        until(lambda: len(list(self.work.glob("*.json"))) == count)
        seen = {path.stem: json.loads(path.read_text()) for path in self.work.glob("*.json")}
        for _, _, variables, _ in seen.values():
            for name in list(variables):
                if re.match(r"PHASE_|USER$", name):
                    del variables[name]
        return seen

    @unittest.skipUnless(os.getuid() == 0 and shutil.which("faketime")
                         and Path("/usr/sbin/cron").exists(), "needs root, cron and faketime")
    def test_commands_see_what_they_do_under_cron(self):
        Path("probe").write_text(PROBE)
        Path("probe").chmod(0o755)
        Path("tab").write_bytes(os.fsencode(COMPARED.replace("PROBE", str(self.work / "probe"))))
        Path("environment").write_text('FROM_PAM="a b"\nPATH="/usr/games:/usr/bin:/bin"\n')
        cron = self.spawn(ROOT / "tests/hosts/with-cron.sh", "tab", "environment")
        expected = self.take_seen(4)
        stop(cron)
        for path in self.work.glob("*.json"):
            path.unlink()

        jobs = self.run_program(
            "unshare", "--mount", "sh", "-ec",
            'mount --bind environment /etc/environment; "$0" import-crontab tab',
            BUILD / "phasectl").stdout
        Path("jobs.yaml").write_text(jobs.replace('"* * * * *"', '"@yearly"')
                                     .replace('"*/1 * * * *"', '"@yearly"'))
        for line in self.phasectl("apply", "jobs.yaml").stdout.splitlines():
            self.wait(self.phasectl("start", line.removeprefix("add ")).stdout.strip())
        self.assertEqual(self.take_seen(4), expected)
