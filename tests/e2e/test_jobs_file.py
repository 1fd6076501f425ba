"""The jobs file: apply and export."""

import json
import os
import subprocess
import unittest
from datetime import datetime, timedelta, timezone
from pathlib import Path

from harness import BUILD, ROOT, until
from stored import StoredDaemonTest, lines

FILE = """\
defaults:
  overlap: allow
  env: {LANG: C.UTF-8, ZONE: a}
queues:
  slow: {limit: 2, rate: 5/2m}
jobs:
  web:
    after: [migrate]
    restart: always
    run: [sleep, 1000]
  migrate:
    run: echo done >>migrated
  backup:
    cron: "30 2 * * *"
    queue: slow
    run: |
      tar cf backup.tar .
      echo 'né'
    retry: 3
"""


class JobsFileTest(StoredDaemonTest):
    def apply(self, text, *options, path="jobs.yaml"):
        Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
        return sorted(self.phasectl("apply", *options, path).stdout.splitlines())

    def export(self):
        return self.phasectl("export").stdout

    def queue(self, name):
        return json.loads(self.phasectl("queue", "--json", name).stdout)

    def service_pid(self, name):
        until(lambda: self.show(name).get("pid"))
        return self.show(name)["pid"]


class Applying(JobsFileTest):
    def test_only_what_differs_changes(self):
        added = ["add backup", "add migrate", "add web"]
        self.assertEqual(self.apply(FILE, "--dry-run"), added)
        self.assertEqual(self.records(), {})
        self.assertEqual(self.apply(FILE), added)
        pid, backup = self.service_pid("web"), self.show("backup")["id"]

        os.mkdir("elsewhere")
        os.symlink(self.work, "elsewhere/link")
        again = self.phasectl("apply", "link/jobs.yaml", cwd="elsewhere", umask=0o077,
                              env=os.environ | {"TZ": "Asia/Tokyo", "OTHER": "shell"})
        self.assertEqual(again.stdout, "")
        self.assertEqual(self.apply(FILE.replace("30 2", "45 3")), ["update backup"])
        self.assertEqual(self.show("backup")["id"], backup)
        self.assertEqual((self.service_pid("web"), lines("migrated")), (pid, ["done"]))

        self.add("--name", "other", "--every", "1h", "true")
        self.assertEqual(self.apply("jobs: {}"), ["remove backup", "remove web"])
        self.assertEqual(self.show("other")["state"], "waiting")

    def test_what_a_command_sees(self):
        os.mkdir("site")
        self.apply("""
defaults:
  env: {A: default, B: gone, C: 010}
  shell: /bin/bash
jobs:
  text: &text
    run: echo "$A|${B-unset}|$C|$D|${BASH_VERSION:+bash}|$PWD"; cat
    env: {A: own, B: null, D: false}
    stdin: "in\\tput"
  merged:
    <<: *text
    stdin: other
  list:
    run: [printf, "%s|", "$A", null, "", no]
""", path="site/jobs.yaml")
        self.wait("text", "merged", "list")
        seen = f"own|unset|010|false|bash|{Path('site').resolve()}\n"
        self.assertEqual(self.log("text"), seen + "in\tput")
        self.assertEqual(self.log("merged"), seen + "other")
        self.assertEqual(self.log("list"), "$A|null||no|")

    def test_a_default_goes_only_where_it_suits(self):
        self.apply("""
defaults: {overlap: queue, tz: Asia/Tokyo, missed: skip, debounce: 2s, retry: 2, jitter: 1s,
           merge: true}
jobs:
  once: {run: "true", retry: null, merge: false}
  nightly: {run: "true", cron: "@yearly"}
  service: {run: sleep 1000, restart: always}
""")
        once, nightly, service = map(self.show, ["once", "nightly", "service"])
        self.assertEqual((nightly["tz"], nightly["overlap"], nightly["retry"], nightly["merge"]),
                         ("Asia/Tokyo", "queue", 2, True))
        self.assertFalse(once.get("retry") or once.get("merge") or service.get("retry"))

    def test_a_time_that_has_passed_is_no_fault_the_second_time(self):
        soon = datetime.now(timezone.utc) + timedelta(seconds=2)
        text = f"jobs:\n  soon:\n    run: echo >>ran\n    at: {soon:%Y-%m-%dT%H:%M:%SZ}\n"
        self.apply(text)
        self.wait("soon")
        self.assertEqual((self.apply(text), lines("ran")), ([], [""]))

    def test_a_queue_goes_back_to_its_defaults_but_stays_paused(self):
        processors = self.queue("default")["limit"]
        self.apply("queues: {q: {limit: 4, rate: 1/s}, default: {limit: 77}}\njobs: {}")
        self.assertEqual((self.queue("q")["limit"], self.queue("default")["limit"]), (4, 77))
        self.phasectl("queue", "q", "--pause")
        self.apply("queues: {q: {}, default: {}}\njobs: {}")
        queue = self.queue("q")
        self.assertEqual((queue["limit"], queue["rate"], queue["paused"]), (1, 0, True))
        self.assertEqual(self.queue("default")["limit"], processors)

    def test_as_editors_save_it(self):
        self.apply(FILE)
        for text in (FILE.replace("\n", "\r\n"), "\ufeff" + FILE, FILE.rstrip(), "---\n" + FILE,
                     FILE.encode("utf-16"), FILE.replace("jobs:\n", "\njobs:  # all\n\n")):
            self.assertEqual(self.apply(text), [], text)


class Meaning(JobsFileTest):
    def test_the_first_of_several_merged_maps_wins(self):
        start = "jobs:\n  a: &a {run: x, every: 1h}\n  b: &b {run: y, every: 2h, retry: 1}\n"
        self.apply(start + "  c: {run: z, every: 1h, retry: 1}\n")
        self.assertEqual(self.apply(start + "  c: {<<: [*a, *b], run: z}\n"), [])

    def test_a_merge_key_in_quotes_is_text(self):
        self.apply('jobs: {a: {every: 1h, run: x, env: {"<<": b}}}')
        self.assertIn('"<<": b', self.export())
        self.assertEqual(self.apply(self.export()), [])

    def test_null_takes_a_variable_out_of_a_list_of_defaults(self):
        self.apply("jobs: {a: {every: 1h, run: x, env: [B=2]}}")
        self.assertEqual(self.apply("defaults: {env: [A=1, B=2]}\n"
                                    "jobs: {a: {every: 1h, run: x, env: {A: null}}}"), [])


class Refusing(JobsFileTest):
    def test_a_bad_file_is_refused_whole_with_its_line(self):
        self.apply("jobs: {kept: {run: x, every: 1h}}")
        self.add("--name", "taken", "--every", "1h", "true")
        before = self.export(), list(self.records())
        start = "jobs:\n  good: {run: x, every: 1h}\n  bad:\n    run: x\n"
        laughs = "".join(f"- &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))
        for text, line, words in [
                ("", 1, "jobs: {}"),
                ("# nothing\n", 1, "jobs: {}"),
                ("queues: {}\n", 1, "cut off"),
                ("queues: {}\njobs:\n", 2, "jobs: {}"),
                ("job: {}\n", 1, 'unknown key "job"'),
                ("jobs:\n  a:\n", 2, "run: COMMAND"),
                ("jobs:\n  a: {every: 1h}\n", 2, "no command"),
                (start + "    cron:", 5, "has no value"),
                (start + '    cron: "1 2\n\n', 5, "cut off"),
                (start + "    cron: */5 * * * *\n", 5, "needs quotes"),
                (start + "    cron: * * * * *\n", 5, "needs quotes"),
                (start + "    cron: @daily\n", 5, "in quotes"),
                (start + "\tretry: 1\n", 5, "spaces"),
                (start + "    \xa0retry: 1\n", 5, "no-break space"),
                (start + "    on-failure: echo\xa0x\n", 5, "no-break space"),
                (start + "    retries: 1\n", 5, 'unknown key "retries"'),
                (start + "    On_Failure: x\n", 5, 'write "on-failure"'),
                (start + "    run: y\n", 5, "already on line 4"),
                (start + "  good: {run: y}\n", 5, "already on line 2"),
                (start + "    retry: many\n", 5, "bad: retry needs a whole number"),
                (start + "    merge: maybe\n", 5, "true or false"),
                (start + "    chdir: ~\n", 5, 'write "~"'),
                (start + "    on-failure: ! grep x\n", 5, "in quotes"),
                (start + '    output: "a\\0b"\n', 5, "NUL"),
                (start + "    overlap: skip\n", 5, "overlap needs every"),
                (start + "    cron: 61 * * * *\n", 5, "61"),
                (start + "    cron: 61 * * * *\n    timeout: 61\n", 3, "61"),
                (start + "    cron: 1 * * * *\n    tz: Mars\n", 6, "Mars"),
                (start + "    stop-signal: LOUD\n", 5, "a name or a number"),
                (start + "    after: ! [good]\n", 5, "a tag"),
                (start + "    env: !include {A: b}\n", 5, "a tag"),
                (start + "    <<: [x]\n", 5, "list of maps"),
                (start + "    <<: {}\n    <<: {}\n", 6, "[*one, *other]"),
                (start + "    after: nobody\n", 5, "nobody"),
                (start + "    after: bad\n", 5, "circle"),
                (start + "  taken: {run: x}\n", 5, "taken"),
                (start + "---\njobs: {}\n", 5, "second document"),
                (start.encode() + b"# caf\xe9\n", 5, "UTF-8"),
                ("[" * 100000, 1, "limit of 16"),
                ("- &a0 x\n" + laughs, 7, "aliases")]:
            with self.subTest(text=text[-40:]):
                Path("jobs.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
                message = self.refused("apply", "jobs.yaml")
                self.assertIn(f"jobs.yaml:{line}: ", message)
                self.assertIn(words, message)
        self.assertEqual((self.export(), list(self.records())), before)

    def test_only_a_file_has_a_place(self):
        os.mkfifo("fifo")
        for path in "-", "/dev/stdin", "fifo":
            self.assertIn("save it", self.refused("apply", path, input=FILE))
        self.assertIn("No such file", self.refused("apply", "missing.yaml"))
        self.assertIn("Is a directory", self.refused("apply", "."))


class Exporting(JobsFileTest):
    def add_all_sorts(self):
        os.mkdir("src")
        self.phasectl("queue", "slow", "--limit", 3, "--rate", "5/90s", "--on-failure", "echo: x")
        self.add("--every", "90 minutes", "--timeout", "1.5s", "--priority=-2", "--env", "A=1",
                 "--env", "A=2", "--stdin", "printf", "", "null", "a: b", "#", "\xa0",
                 b"\xff", "\x1b[m",
                 input="two\nlines\0")
        self.add("--name", "nightly", "--cron", "*/5 3 1 1 *", "--tz", "Asia/Tokyo", "--queue",
                 "slow", "--env", "ON=true", "--chdir", "src", "-c", "echo 'a'\necho \"b\"",
                 env=os.environ | {"TOKEN": "secret"})
        self.add("--name", "false", "--watch", "src", "--ignore", "*.o", "--no-recursive", "true")
        self.add("--name", "vcs", "--watch", self.work / "src", "--with-vcs", "true")
        ended = self.finish("true")
        self.add("--name", "web", "--restart", "always", "--grace", "0", "--after", ended,
                 "sleep", "1000")
        self.add("--name", "later", "--in", "1h", "true")

    def test_apply_of_an_export_changes_nothing(self):
        self.add_all_sorts()
        pid, text = self.service_pid("web"), self.export()
        for absent in "secret", "later", ".git":
            self.assertNotIn(absent, text)
        for line in f"chdir: {self.work.resolve()}/src\n", f"watch: {self.work.resolve()}/src\n":
            self.assertIn(line, text)
        os.mkdir("saved")
        for path in "jobs.yaml", "saved/jobs.yaml":
            self.assertEqual(self.apply(text, path=path), [])
        self.assertEqual((self.service_pid("web"), self.export()), (pid, text))

    def test_an_export_makes_the_same_jobs_again(self):
        self.add_all_sorts()
        text, argv = self.export(), self.show(1).get("argv_base64")
        for name in 1, "nightly", "false", "vcs", "web":
            self.phasectl("cancel", name)
        until(lambda: self.show("web")["state"] == "cancelled")
        os.mkdir("saved")
        self.assertEqual(len(self.apply(text, path="saved/jobs.yaml")), 5)
        self.assertEqual(self.export(), text)
        self.assertEqual(self.show("job-1")["argv_base64"], argv)

    def test_an_export_names_a_schedule_that_it_leaves_out(self):
        schedule = int(self.phasectl("put", "reports", "--every", "1h", "x").stdout)
        text = self.export()
        self.assertIn(f"\n# Left out: job {schedule} puts messages", text)
        self.assertEqual(self.apply(text), [])

    def test_an_export_can_take_the_place_of_its_file(self):
        self.apply(FILE)
        self.service_pid("web")
        self.assertEqual(self.apply(self.export()), [])

    def test_a_schedule_keeps_the_zone_of_the_shell_that_added_it(self):
        self.add("--cron", "@yearly", "true", env=os.environ | {"TZ": "Asia/Tokyo"})
        self.assertIn("tz: Asia/Tokyo\n", self.export())
        self.assertEqual(self.apply(self.export()), [])

    def test_with_no_jobs(self):
        self.assertEqual(self.apply(self.export()), [])


class Linking(JobsFileTest):
    def link(self, call, *libraries):
        Path("main.c").write_text(
            "#include <phase.h>\nint arena_alloc, tree_parse;\nint main(void) {"
            f"phase_t *p = phase_new(0); {call};"
            "int r = phase_run(p); phase_close(p); return r; }")
        subprocess.run(["cc", f"-I{ROOT}/client/include", "main.c", BUILD / "libphase.a",
                        "-lprotobuf-c", *libraries], check=True)
        self.run_program("./a.out")

    @unittest.skipIf(BUILD.name in ("sanitize", "thread"), "it would need the sanitizer's library")
    def test_only_the_jobs_file_needs_libyaml(self):
        self.link("phase_after(p, 0, 0, 0)")
        Path("jobs.yaml").write_text("jobs: {linked: {run: x, every: 1h}}")
        self.link('phase_apply(p, "jobs.yaml", false, 0, 0)', "-lyaml")
        self.assertEqual(self.show("linked")["state"], "waiting")
