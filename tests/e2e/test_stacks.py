"""Services that crash, are stopped, or come after a job that has failed."""

import json
import os
import socket
from pathlib import Path

from harness import BUILD, until
from stored import StoredDaemonTest, StoredTest, lines

WEB = {"after": ["migrate"], "restart": "always", "run": "echo up >>starts; exec sleep 600"}


class Stacks(StoredDaemonTest):
    def apply(self, *options, **jobs):
        Path("jobs.yaml").write_text(json.dumps({"jobs": jobs}) + "\n")
        return self.phasectl("apply", *options, "jobs.yaml")

    def await_starts(self, count):
        until(lambda: len(lines("starts")) == count)

    def test_remove_gives_the_reason_for_each_job_that_it_keeps(self):
        self.apply(migrate={"run": "true"}, web=WEB)
        self.await_starts(1)
        self.phasectl("cancel", "web")
        self.wait("web", status=1)
        said = self.phasectl("remove", "--ended").stderr
        self.assertIn("kept 1 from a jobs file, or apply would run it again", said)
        self.assertNotIn("depend", said)

        self.add("--after", self.finish("true"), "--in", "1h", "true")
        said = self.phasectl("remove", "--ended").stderr
        self.assertIn("kept 1, on which jobs that have not ended depend", said)
        self.assertIn("kept 1 from a jobs file", said)
        self.phasectl("remove", "migrate")

    def test_start_and_restart_bring_back_a_cancelled_service(self):
        web = self.add("--name", "web", "--restart", "always", "-c",
                       "trap 'sleep 0.3; exit' TERM; echo up >>starts; sleep 600 & wait")
        for count, (verb, output) in enumerate([("start", f"{web}\n"), ("restart", "")], 1):
            self.await_starts(count)
            self.phasectl("cancel", "web")
            self.assertEqual(self.phasectl(verb, "web").stdout, output)
        self.await_starts(3)

        self.phasectl("cancel", "web")
        self.wait("web", status=1)
        once = self.finish("true")
        self.assertIn("retry runs it again", self.refused("restart", "web", once))
        self.assertEqual(self.states(web), ["cancelled"])
        self.add("--name", "web", "--in", "1h", "true")
        self.assertIn("now belongs to", self.refused("start", web))

    def test_after_a_failed_migration_the_cure_is_named(self):
        jobs = {"migrate": {"run": "test -e mended"}, "seed": {"after": "migrate", "run": "true"},
                "web": WEB | {"after": "seed"}}
        self.assertNotIn("skipped", self.apply(**jobs).stderr)
        self.wait("web", status=1)
        self.assertIn("did not end ok; retry that first", self.refused("start", "web"))
        for options in ["--dry-run"], []:
            result = self.apply(*options, **jobs)
            self.assertEqual(result.stdout, "add web\n")
            self.assertIn("web is skipped, since migrate did not end ok; 'phasectl retry migrate'",
                          result.stderr)
        self.wait("web", status=1)
        Path("mended").touch()
        self.phasectl("retry", "migrate")
        self.await_starts(1)

    def test_a_changed_migration_brings_no_warning(self):
        self.apply(migrate={"run": "false"}, web=WEB)
        self.wait("web", status=1)
        self.assertNotIn("skipped", self.apply(migrate={"run": "true"}, web=WEB).stderr)
        self.await_starts(1)

    def test_only_a_wait_in_the_command_holds_back_each_start(self):
        with socket.create_server(("127.0.0.1", 0)) as database:
            address = database.getsockname()
            port = f"127.0.0.1:{address[1]}"
            env = {"PHASE_STATE_DIR": str(self.state), "PATH": f"{BUILD}:{os.environ['PATH']}"}
            service = {"restart": "always", "env": env}
            self.apply(first=service | {"port": port, "run": WEB["run"]},
                       each=service | {"run": f"phasectl wait --port {port} && {WEB['run']}"})
            self.await_starts(2)
        self.phasectl("restart", "first", "each")
        self.await_starts(3)
        with socket.create_server(address):
            self.await_starts(4)

    def test_a_list_of_failures_tells_of_failing_services(self):
        self.phasectl("queue", "held", "--pause")
        self.add_each(range(3), "--queue", "held", "true")
        self.add("--restart", "always", "sleep", "600")
        web = self.add("--name", "web", "--restart", "always", "--backoff", "1m", "-c",
                       "test -e mended && exec sleep 600; exit 3")
        until(lambda: self.show(web)["failing"])
        result = self.phasectl("list", "--failed", "--since", "1m")
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, rf"\Aphasectl: service {web} \(web\) is failing: "
                                        r"last attempt failed with exit code 3; next in .*\n\Z")
        self.assertEqual(self.phasectl("list", "--failed", "--queue", "held").stderr, "")
        self.assertIn("retried 0", self.phasectl("retry", "--failed").stderr)

        Path("mended").touch()
        self.phasectl("start", web)
        until(lambda: self.states(web) == ["running"])
        self.assertIn("attempt 2 has run for less", self.phasectl("list", "--failed").stderr)
        self.phasectl("cancel", web)
        self.assertEqual(self.phasectl("list", "--failed").stderr, "")

    def test_a_wait_that_times_out_says_what_is_left_in_the_queue(self):
        self.phasectl("put", "mail", "letter")
        self.assertIn('timed out\nphasectl: the queue "mail" has 0 running, 1 queued and 0 waiting'
                      ", and no worker is taking its messages",
                      self.wait("--queue", "mail", "--timeout", "50ms", status=124).stderr)
        self.phasectl("queue", "mail", "--pause")
        self.assertIn("and is paused",
                      self.wait("--queue", "mail", "--timeout", "50ms", status=124).stderr)


class Log(StoredTest):
    def test_each_crash_of_a_service_is_logged(self):
        web = self.add("--name", "web", "--restart", "always", "--backoff", "10ms", "-c", "exit 3")
        for attempt in 1, 2:
            entry = f"attempt {attempt} of job {web} (web) ended: failed, exit code 3; it will"
            until(lambda entry=entry: entry in (self.state / "phased.log").read_text())
