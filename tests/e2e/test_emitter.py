"""on and emit, and following all events."""

import json
import os
from pathlib import Path

from harness import BUILD, DaemonTest, cancel, job, outline, pb


class Emitter(DaemonTest):
    def listen(self, kind, **hello):
        """A client whose job has started."""
        client = self.connect(**hello)
        client.submit(kind, {"tick": {}})
        client.expect("event")
        return client

    def observe(self, *options, followers=1):
        follower = self.spawn(BUILD / "phasectl", "events", *options)
        client = self.connect()
        while client.status().jobs < followers:
            self.assertIsNone(follower.poll())
        return follower

    def test_reaches_those_who_listened_in_their_order(self):
        events = self.submit(
            job("b", "on", event="e", unref=True), job("a", "on", event="e", count=1),
            job("other", "on", event="E", unref=True), job("emit", "emit", event="e", data="hi"),
            job("late", "on", event="e", unref=True))
        self.assertEqual(outline(events[:3]), "b@poll a@poll emit@poll")
        self.assertEqual([event.get("data") for event in events[:2]], ["hi", "hi"])
        self.assertEqual(events[2]["reached"], 2)
        self.assertEqual({event["status"] for event in events[3:]}, {"cancelled"})

    def test_a_listener_that_is_used_up_or_cancelled_is_not_reached(self):
        events = self.submit(job("once", "on", event="e", count=1), job("gone", "on", event="e"),
                             cancel("gone"), *[job("emit", "emit", event="e")] * 2)
        self.assertEqual([event["reached"] for event in events if "reached" in event], [1, 0])

    def test_an_emit_cannot_be_cancelled_once_it_has_started(self):
        events = self.submit(job("emit", "emit", event="e"), cancel("emit"))
        self.assertEqual(outline(events), "emit@poll")

    def test_across_processes_in_order_of_registration(self):
        observer = self.listen({"observe": {}})
        clients = [self.connect() for _ in range(5)]
        for index in (3, 0, 4, 1, 2):
            clients[index].submit({"name": str(index), "on": {"event": "e"}}, {"tick": {}})
            clients[index].expect("event")
            observer.expect("event")
        self.phasectl("emit", "e", "hi")
        self.assertEqual([client.expect("event").data for client in clients], [b"hi"] * 5)
        seen = [pb.Event.FromString(observer.expect("event").observed) for _ in range(6)]
        self.assertEqual("".join(event.name for event in seen), "30412")

    def test_a_listener_that_has_left_is_not_reached(self):
        self.listen({"on": {"event": "e"}}).close()
        client = self.connect()
        while client.status().jobs:
            pass
        self.assertEqual(json.loads(self.phasectl("emit", "--json", "e").stdout)["reached"], 0)

    def test_a_subscriber_that_never_reads_fails_alone(self):
        deaf, keen = self.listen({"on": {"event": "e"}}), self.listen({"on": {"event": "e"}})
        emitter, reached = self.connect(), []
        for number in range(4096):  # 256 MiB
            data = number.to_bytes(65536, "little")
            emitter.submit({"emit": {"event": "e", "data": data}})
            reached.append(emitter.expect("event").reached)
            self.assertEqual(keen.expect("event").data, data)

        kept = reached.count(2)
        self.assertEqual(reached, [2] * kept + [1] * (4096 - kept))
        self.assertTrue(500 < kept < 600, f"{kept} events were kept, which is not about 32 MiB")
        for number in range(kept):
            self.assertEqual(int.from_bytes(deaf.expect("event").data, "little"), number)
        failure = deaf.expect("event")
        self.assertEqual((failure.error.code, failure.last), ("ENOBUFS", True))

    def test_emit_takes_standard_input_byte_for_byte(self):
        listener = self.listen({"on": {"event": "e"}})
        data = bytes(range(256)) * 256
        Path("data").write_bytes(data)
        with open("data", "rb") as file:
            self.assertEqual(self.phasectl("emit", "e", "-", stdin=file).stdout, "")
        self.assertEqual(listener.expect("event").data, data)
        with open("/dev/zero", "rb") as file:
            self.assertIn("64 KiB", self.phasectl("emit", "e", "-", stdin=file, status=125).stderr)

    def test_events_shows_other_clients_without_their_data(self):
        follower = self.observe("--json")
        self.listen({"observe": {}})
        tick = json.loads(follower.stdout.readline())
        own = self.submit(job("on", "on", event="e", count=1),
                          job("emit", "emit", event="e", data="secret"),
                          job("stat", "stat", path="missing", catch=[]))
        for expected in own:
            seen = json.loads(follower.stdout.readline())
            self.assertEqual(seen.pop("client"), tick["client"] + 1)
            seen["seq"] -= 1
            self.assertEqual(seen, {key: value for key, value in expected.items()
                                    if key not in ("data", "reached")})

    def test_events_shows_stored_jobs_start_and_end_without_their_environment(self):
        follower, drawer = self.observe("--json"), self.observe(followers=2)
        self.phasectl("add", "--name", "n", "-c", "echo $TOKEN; exit 3",
                      env=os.environ | {"TOKEN": "secret"})
        seen = []
        while len(seen) < 2:
            line = follower.stdout.readline()
            self.assertNotIn("secret", line)
            if "state" in (event := json.loads(line)):
                seen.append([*map(event.get, ("job", "name", "state", "exit_code", "last"))])
        self.assertEqual(seen, [[1, "n", "running", None, False], [1, "n", "failed", 3, True]])
        self.assertRegex(next(line for line in drawer.stdout if "failed" in line),
                         r"s +- +- .* n +exec +error job=1 exit_code=3 state=failed queue=default$")

    def test_events_draws_a_column_of_clients(self):
        follower = self.observe()
        self.submit(job("a\x1bb", "immediate"))
        self.assertEqual(follower.stdout.readline().split()[:3], ["TIME", "CLIENT", "ITERATION"])
        self.assertRegex(follower.stdout.readline(), r"s +3 +\d+ ┌ check +a\\\w+b +immediate +ok$")

    def test_an_observer_that_falls_behind_is_told_how_many_it_missed(self):
        observer, busy, total = self.listen({"observe": {}}), self.connect(), 50_000
        busy.submit({"name": "n" * 1000, "immediate": {}, "copies": total}, tell_idle=True)
        busy.events_until("idle")
        seen = 0
        while (event := observer.expect("event")).observed:
            seen += 1
        self.assertGreater(event.missed, 0)
        self.assertEqual(seen + event.missed, total)
        busy.submit({"name": "after", "tick": {}})
        self.assertEqual(pb.Event.FromString(observer.expect("event").observed).name, "after")
