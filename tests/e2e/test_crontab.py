"""import-crontab, and what its jobs do beside those of Debian's cron."""

import json
import os
import pwd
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

    def test_an_output_file_is_never_replaced(self):
        expected = self.imported(CLEAN).stdout
        self.assertEqual(self.imported(CLEAN, "-o", "cron.yaml").stdout, "")
        self.assertIn("cron.yaml exists",
                      self.imported(b"# moved\n", "-o", "cron.yaml", status=125).stderr)
        self.assertEqual(Path("cron.yaml").read_text(), expected)
        self.assertEqual(Path("cron.yaml").stat().st_mode & 0o077, 0)

    def test_a_failure_leaves_no_output_file(self):
        self.assertIn("cron.yaml was not written",
                      self.imported(CLEAN + b"61 * * * * b\n", "-o", "cron.yaml", status=1).stderr)
        self.imported(b"", "-o", "cron.yaml", status=125)
        Path("tab").write_bytes(CLEAN)
        full = "trap '' XFSZ; ulimit -f 0; phasectl import-crontab -o cron.yaml tab"
        self.assertIn("cannot write", self.run_program("sh", "-c", full, status=125).stderr)
        self.assertFalse(Path("cron.yaml").exists())

    def test_a_percent_sign_that_cuts_a_command_short_is_named(self):
        cut = ["a $(date +%F)", "a `date +%F`", "a '5%'", 'a "5%"', 'a "$(date "+%F")"', "a ${x%y}"]
        whole = [r"a $(date +\%F)", "a $(b) 'c' `d`%it's", "a \"it's\"%b", r"a \'%b", "a # it's 5%"]
        said = self.imported("".join(f"@daily {line}\n" for line in cut + whole).encode()).stderr
        self.assertEqual(re.findall(r"tab:(\d+): warning: .*write \\%", said), list("123456"))

    def applied(self, text):
        """Each job's lines in the export, once the import has been applied."""
        Path("jobs.yaml").write_text(self.imported(text).stdout)
        self.phasectl("apply", "jobs.yaml")
        jobs = self.phasectl("export").stdout.partition("\njobs:\n")[2]
        return dict(re.findall(r"^  (\w+):\n((?:    .*\n)+)", jobs, re.M))

    def settings(self, key, text):
        return {name: "".join(re.findall(f"^    {key}: (.*)", job, re.M))
                for name, job in self.applied(text).items()}

    def test_the_user_is_mailed_until_mailto_says_otherwise(self):
        Path("sendmail").symlink_to("/bin/true")
        path, user = f"PATH={self.work}\n".encode(), pwd.getpwuid(os.getuid()).pw_name
        self.assertEqual(self.settings("mail", path + b"@yearly a\n"), {"a": user})
        self.assertEqual(self.settings("mail", path + b'MAILTO=""\n@yearly a\n'), {"a": ""})
        self.assertEqual(
            self.settings("mail", path + b'@yearly a\nMAILTO=x@y\n@yearly b\nMAILTO=""\n@yearly c'),
            {"a": user, "b": "x@y", "c": ""})

    @unittest.skipIf(shutil.which("sendmail", path="/usr/bin:/usr/sbin:/usr/lib"), "it has one")
    def test_sendmail_is_looked_for_on_the_path_of_the_job(self):
        Path("sendmail").symlink_to("/bin/true")
        env = os.environ | {"PATH": f"{self.work}:{os.environ['PATH']}"}
        result = self.phasectl("import-crontab", input="@yearly a\n", env=env)
        self.assertIn("no sendmail", result.stderr)
        self.assertNotIn("mail", result.stdout)
        add = "add", "--in", "1h", "--mail", "x"
        self.assertIn("no sendmail", self.phasectl(*add, "--clean-env", "true", env=env).stderr)
        self.assertNotIn("sendmail", self.phasectl(*add, f"--env=PATH={self.work}", "true").stderr)

    def test_random_delay_is_the_jitter_of_the_jobs_below_it(self):
        self.assertEqual(
            self.settings("jitter", b"@yearly a\nRANDOM_DELAY=5\n@yearly b\n@reboot c\n"
                                    b"RANDOM_DELAY=0\n@yearly d\n"),
            {"a": "", "b": "5m", "c": "5m", "d": ""})
        for value in b"2h", b"soon", b"-1", b"1441", b"9" * 30:
            result = self.imported(b"RANDOM_DELAY=" + value + b"\n@yearly a\n", status=1)
            self.assertIn("tab:1: left out: RANDOM_DELAY is a number of minutes", result.stderr)

    def test_an_option_of_cronie_is_not_taken_for_a_command(self):
        self.assertIn("tab:1: left out", self.imported(b"@daily -n a\n", status=1).stderr)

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
