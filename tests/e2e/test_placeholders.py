"""What --each puts in the place of {}, {.}, {/}, {//}, {/.} and {#}."""

import unittest
from pathlib import Path

from stored import StoredDaemonTest

PARTS = {  # {.}, {/}, {//}, {/.}
    "a.txt": ["a", "a.txt", ".", "a"],
    "dir/b.tar.gz": ["dir/b.tar", "b.tar.gz", "dir", "b.tar"],
    "/c": ["/c", "c", "/", "c"],
    "v1.2/readme": ["v1.2/readme", "readme", "v1.2", "readme"],
    "home/.profile": ["home/.profile", ".profile", "home", ".profile"],
    ".config.old": [".config", ".config.old", ".", ".config"],
    "a//b/": ["a//b/", "", "a", ""],
    "{.} $(x).{}": ["{.} $(x)", "{.} $(x).{}", ".", "{.} $(x)"],
}


class Placeholders(StoredDaemonTest):
    def test_each_file_gets_its_own_new_name(self):
        for name in "abc":
            Path(f"{name}.txt").write_text(name)
        self.add_each(["a.txt", "b.txt", "c.txt"], "--", "mv", "{}", "{.}.md")
        self.wait("--queue", "default")
        self.assertEqual({path.name: path.read_text() for path in self.work.iterdir()},
                         {"a.md": "a", "b.md": "b", "c.md": "c"})

    def test_the_parts_of_a_path(self):
        ids = self.add_each(PARTS, "--", "printf", "%s\\n", "{.}", "{/}", "{//}", "{/.}", "{#}")
        self.wait("--queue", "default")
        self.restart()
        for number, (job, parts) in enumerate(zip(ids, PARTS.values()), 1):
            self.assertEqual(self.log(job).split("\n")[:-1], [*parts, str(number)])
            self.assertEqual(self.records()[job]["argv"][2:], [*parts, str(number)])

    def test_other_braces_stay_text(self):
        job, = self.add_each(["x"], "--", "echo", "{a,b}", "{ }", "${#}", "{..}")
        self.assertEqual(self.show(job)["argv"], ["echo", "{a,b}", "{ }", "${#}", "{..}", "x"])

    def test_in_names_and_output(self):
        ids = self.add_each(["in/a.wav", "in/b.wav"], "--name", "encode-{/.}", "--output",
                            "{#}-{/.}.log", "--", "echo")
        self.wait("encode-a", "encode-b")
        self.assertEqual(Path("2-b.log").read_text(), "in/b.wav\n")
        self.restart()
        self.assertEqual([self.show(name)["id"] for name in ("encode-a", "encode-b")], ids)

    def test_names_that_clash_add_nothing(self):
        self.add("--name", "n-c", "--in", "1h", "--", "true")
        for inputs, name, cause in [("x/a\ny/a\n", "n-{/}", "input 2"), ("a\n", "{#}", "number"),
                                    ("b\nc\n", "n-{}", "belongs to job 1"),
                                    ("a\n", "n", "share")]:
            self.assertIn(cause, self.refused("add", "--each", "-", "--name", name, "--", "true",
                                              input=inputs))
        self.assertEqual(len(self.records()), 1)

    def test_a_line_never_becomes_shell_code(self):
        self.assertIn('"$2"', self.refused("add", "--each", "-", "-c", "echo {.}", input="a\n"))
        job, = self.add_each(["$(x).y"], "-c", 'echo "$2" ${#}', "{.}")
        self.wait(job)
        self.assertEqual(self.log(job), "$(x) 2\n")

    def test_an_argument_that_linux_would_refuse(self):
        said = self.refused("add", "--each", "-", "--", "true", "{}{}", input="a\n" + "x" * 70000)
        self.assertRegex(said, "line 2: .* 128 KiB")
        plan = '{"jobs": [{"exec": {"argv": ["true", "%s"]}}]}' % ("x" * 140000)
        self.assertIn("128 KiB", self.refused("submit", "-", input=plan))
        self.assertEqual(self.records(), {})


if __name__ == "__main__":
    unittest.main()
