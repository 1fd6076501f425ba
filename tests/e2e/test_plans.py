"""What `phasectl submit` accepts, and how it refuses the rest."""

import json
from pathlib import Path

from harness import DaemonTest, cancel, job, names

SIDE_EFFECT = job("first", "write", path="written", data="x")


class Plans(DaemonTest):
    def assert_refused(self, text, *fragments):
        Path("plan.json").write_text(text)
        result = self.phasectl("submit", "--json", "plan.json", status=125)
        self.assertEqual(result.stdout, "")
        for fragment in ("plan.json", *fragments):
            self.assertIn(fragment, result.stderr)
        self.assertFalse(Path("written").exists())

    def test_a_syntax_error_names_its_line(self):
        self.assert_refused('{"jobs": [\n\n{"tick": {}} {"tick": {}}]}', ":3")

    def test_a_repeated_key_is_named(self):
        self.assert_refused('{"jobs": [\n{"name": "a", "name": "b", "tick": {}}]}', ":2", "name")

    def test_a_bad_step_refuses_the_whole_plan_with_place_and_cause(self):
        for step, *causes in (
            ({"tick": {}, "colour": 1}, "colour"),
            ({"timer": {"aftr": "1s"}}, "aftr"),
            ({"tick": {}, "name": 7}, "name", "string"),
            ({"tick": {}, "unref": "yes"}, "unref"),
            ({"tick": {}, "then": {}}, "then"),
            ({"tick": {}, "immediate": {}}, "tick", "immediate"),
            ({"name": "nothing"}, "kind"),
            ({"timer": {}}, "after"),
            ({"timer": {"after": "-1s"}}, "negative"),
            ({"timer": {"after": "1h30"}}, "1h30"),
            ({"timer": {"after": "1s", "every": "1s"}}, "after", "every"),
            ({"timer": {"every": "1s", "count": 0}}, "count"),
            ({"read": {}}, "path"),
            ({"read": {"path": "f", "offset": -1}}, "offset"),
            ({"write": {"path": "f", "data": "", "offset": 1, "append": True}}, "append"),
            ({"tick": {}, "id": 5}, "id"),
            (cancel("nobody"), "no job", "nobody"),
        ):
            with self.subTest(step):
                plan = {"jobs": [SIDE_EFFECT, job("parent", "tick", then=[step])]}
                self.assert_refused(json.dumps(plan), "jobs[1].then[0]", *causes)

    def test_what_is_no_plan_is_refused(self):
        self.assert_refused("")
        self.assert_refused("[]")
        self.assert_refused('{"job": []}', "job")
        self.assert_refused('{"jobs": [], "drain": "never"}', "drain")
        self.assert_refused('{"jobs": ' + '[{"tick": {}, "then": ' * 100_000)

    def test_a_missing_file_is_named(self):
        self.assertIn("absent.json", self.phasectl("submit", "absent.json", status=125).stderr)

    def test_an_empty_plan_has_no_events(self):
        self.assertEqual(self.submit(), [])

    def test_a_byte_order_mark_and_crlf_change_nothing(self):
        text = json.dumps({"jobs": [job("a", "tick")]}, indent=1).replace("\n", "\r\n")
        output = self.phasectl("submit", "--json", "-", input=f"\ufeff{text}\r\n").stdout
        self.assertEqual(json.loads(output)["name"], "a")

    def test_a_large_plan_keeps_its_order(self):
        expected = [str(number) for number in range(20_000)]
        events = self.submit(*(job(name, "immediate") for name in expected))
        self.assertEqual(names(events), expected)

    def test_the_drawing_shows_phases_and_keeps_names_inert(self):
        plan = {"jobs": [job("ring\x1b[2J", "timer", after=0), job("soon", "immediate")]}
        output = self.phasectl("submit", "-", input=json.dumps(plan)).stdout
        self.assertRegex(output, r"(?s)check.*soon.*timers.*ring")
        self.assertNotIn("\x1b", output)
