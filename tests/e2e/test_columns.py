"""Batches with several values for each command: lists in combination, and CSV files."""

import csv
import random
import unittest
from pathlib import Path

from stored import StoredDaemonTest

PEOPLE = [["Ann Lee", "in/a.wav"], ['Bo, "B"; Ng', "$(x) {1}.wav"], ["Zoë", ""]]
PEOPLE_CSV = 'name,file\nAnn Lee,in/a.wav\n"Bo, ""B""; Ng",$(x) {1}.wav\nZoë,\n'


class ColumnsTest(StoredDaemonTest):
    def batch(self, *arguments):
        return [int(word) for word in self.phasectl("add", *arguments).stdout.split()]

    def words(self, *arguments):
        """Each command's arguments, after the program."""
        ids = self.batch(*arguments)
        records = self.records()
        return [records[job]["argv"][1:] for job in ids]

    def file(self, text, name="rows.csv"):
        Path(name).write_bytes(text.encode())
        return "--each", name

    def rows(self, text, *words, options=()):
        return self.words(*self.file(text), "--csv", *options, "--", "true", *words)

    def assert_refused(self, cause, *arguments):
        self.assertRegex(self.refused("add", *arguments), cause)
        self.assertEqual(self.records(), {})


class Combinations(ColumnsTest):
    def setUp(self):
        super().setUp()
        self.lists = (*self.file("d/a.x\nb c.y\n", "A"), *self.file("1\n2.5\n", "B"))

    def test_the_last_list_changes_fastest(self):
        self.assertEqual(self.words(*self.lists, "true"),
                         [["d/a.x", "1"], ["d/a.x", "2.5"], ["b c.y", "1"], ["b c.y", "2.5"]])

    def test_as_gnu_parallel(self):
        command = ["printf", "[%s]", "{2}", "{1.}", "{1/}", "{1//}", "x{1/.}-{2.}", "{}", "{.}",
                   "{#}"]
        ids = self.batch(*self.lists, "--", *command)
        self.wait(*ids)
        expected = self.run_program("parallel", "--will-cite", "-k", "-q", *command, "::::", "A",
                                    "B").stdout
        self.assertEqual("".join(map(self.log, ids)), expected)

    def test_all_values_within_a_word(self):
        self.assertEqual(self.words(*self.lists, "true", "<{}>")[1], ["<d/a.x 2.5>"])

    def test_names_and_output_survive_a_restart(self):
        self.phasectl("queue", "default", "--pause")
        self.batch(*self.lists, "--name", "n{#}-{2}", "--output", "{1/.}-{2}.log", "echo", "{2}")
        self.restart()
        self.phasectl("queue", "default", "--resume")
        self.wait("n4-2.5")
        self.assertEqual(Path("b c-2.5.log").read_text(), "2.5\n")

    def test_an_edited_command_keeps_its_values(self):
        job = self.batch(*self.lists, "--in", "1h", "echo", "{2}", "{1}")[1]
        self.phasectl("edit", job, "--retry", "2")
        self.restart()
        self.assertEqual(self.show(job)["argv"], ["echo", "2.5", "d/a.x"])

    def test_one_list_has_one_column(self):
        self.assertEqual(self.words("--each", "B", "true", "{1}", "a{2}", "${1}")[0],
                         ["1", "a{2}", "${1}"])

    def test_an_empty_list_gives_no_combination(self):
        self.assertEqual(self.batch(*self.lists, *self.file("", "C"), "true", "{3}"), [])

    def test_refusals(self):
        self.assert_refused(r"no column \{3\}, only \{1\} \{2\}", *self.lists, "true", "{3}")
        self.assert_refused(r'write "\$2"', *self.lists, "-c", "echo {2}")
        self.assert_refused(r'"\$3", and put \{1.\} after', *self.lists, "-c", "echo {1.}")
        self.assert_refused("only one --each", "--each", "-", "--each", "-", "true")
        many = self.file("x\n" * 1001, "many")
        self.assert_refused("1000000 combinations", *many, *many, "true")
        wide = self.file(("x" * 100 + "\n") * 1000, "wide")
        self.assert_refused("64 MiB", *wide, *wide, "true")

    def test_the_daemon_counts_an_input_s_values(self):
        client = self.connect()
        client.send(caller={"directory": bytes(self.work)})
        for values in (b"a", b"a\0b\0"):
            client.submit({"exec": {"argv": [b"true"], "each": True, "placeholders": True,
                                    "detach": True, "columns": 2, "inputs": [b"a\0b", values]}})
            self.assertIn("as many values", client.expect("refusal").cause)
        self.assertEqual(self.records(), {})


class Csv(ColumnsTest):
    def test_as_people_save_it(self):
        semicolons = 'name;file\nAnn Lee;in/a.wav\n"Bo, ""B""; Ng";$(x) {1}.wav\nZoë;\n'
        tabs = 'name\tfile\nAnn Lee\tin/a.wav\n"Bo, ""B""; Ng"\t$(x) {1}.wav\nZoë\t\n'
        for text in (PEOPLE_CSV, semicolons, tabs, "sep=;\n" + semicolons, PEOPLE_CSV[:-1],
                     "\ufeff" + PEOPLE_CSV.replace("\n", "\r\n"), PEOPLE_CSV.replace("\n", "\r"),
                     "\n" + PEOPLE_CSV.replace("\n", "\n,\n \n"),
                     PEOPLE_CSV.replace("name,file", " Name , FILE")):
            with self.subTest(text):
                self.assertEqual(self.rows(text, "{name}", "{file}"), PEOPLE)

    def test_what_python_writes(self):
        generator = random.Random(15)
        for delimiter in ",;\t":
            rows = [["x" + "".join(generator.choices('a,;\t" \né{}', k=5)) + "y" for _ in "abc"]
                    for _ in range(40)]
            with open("rows.csv", "w", newline="", encoding="utf-8") as file:
                csv.writer(file, delimiter=delimiter).writerows([list("abc"), *rows])
            self.assertEqual(self.words("--each", "rows.csv", "--csv", "--header", "true"), rows)

    def test_decimal_commas_between_semicolons(self):
        self.assertEqual(self.rows("1,5;2,5\n3,5;4,5\n"), [["1,5", "2,5"], ["3,5", "4,5"]])

    def test_names_have_parts_and_serve_in_options(self):
        self.batch(*self.file("id,file name\n7,in/a.wav\n"), "--csv", "--name", "n{id}",
                   "--output", "{file name/.}.log", "echo", "{file name//}", "{1}")
        self.wait("n7")
        self.assertEqual(Path("a.log").read_text(), "in 7\n")

    def test_values_are_never_shell_code(self):
        ids = self.batch(*self.file(PEOPLE_CSV), "--csv", "-c", 'printf "%s|" "$1" "${2}" "$3"',
                         "{file/}")
        self.wait(*ids)
        self.assertEqual(self.log(ids[1]), 'Bo, "B"; Ng|$(x) {1}.wav|$(x) {1}.wav|')

    def test_when_the_first_row_is_a_header(self):
        for text, options, count in [("a.wav,x\nb.wav,y\n", [], 2), ("ann,3\nbo,4\n", [], 2),
                                     ("ann,red\nbo,red\n", [], 2), ("file,size\na,1\n", [], 1),
                                     ("ann,red\nbo,blue\n", ["--no-header"], 2),
                                     ("city,2024\nrome,1\n", ["--header"], 1)]:
            self.assertEqual(len(self.rows(text, "{1}", options=options)), count, text)

    def test_a_guessed_header_is_told(self):
        add = "add", *self.file(PEOPLE_CSV), "--csv", "true"
        self.assertIn("line 1: taken as the header", self.phasectl(*add, "{1}").stderr)
        self.assertEqual(self.phasectl(*add, "{name}").stderr, "")

    def test_other_programs_braces_stay_text(self):
        words = ["{print}", "{print $1}", "${name}", "%{url}", "{{x}}", '{"a": 1}', "[0-9]{4}"]
        self.assertEqual(self.rows("name\nx\n", *words, '{"n": "{name}"}'),
                         [[*words, '{"n": "x"}']])

    def test_two_files(self):
        self.assertEqual(self.words(*self.file("a,b\n1,2\n", "A"), *self.file("c\n3\n4\n", "B"),
                                    "--csv", "true", "{c}", "{b}"), [["3", "2"], ["4", "2"]])

    def test_refusals(self):
        for text, word, cause in [
                ('a,b\n"1\n2",3\n\n4\n', "{a}", "line 5: has 1 column, but line 1 has 2"),
                ("a;b\n1;2;3\n", "{a}", "line 2: has 3 columns"),
                ("Title\na;b\n1;2\n", "{1}", "line 2: has 2 columns, but line 1 has 1"),
                ('a,b\n1,2\n3,"4\n5,6\n', "{a}", "line 3: .* unclosed quote"),
                ("a,b\n1,2\n", "{c.}", r"line 1: there is no column \{c.\}, only \{a\} \{b\}"),
                ("a,b\n1,2\n", "{3}", r"no column \{3\}"),
                ("a,a\n1,2\n", "{a}", r"write \{1\} or \{2\}"),
                ("a,b\n1,\0\n", "{a}", "line 2: has a NUL"),
                ("a," * 1000 + "a\n", "{1}", "1000 columns")]:
            self.assert_refused(cause, *self.file(text), "--csv", "true", word)
        self.assert_refused(r'write "\$2"', *self.file(PEOPLE_CSV), "--csv", "-c", "cat {file}")
        self.assert_refused("--csv needs --each", "--csv", "true")


if __name__ == "__main__":
    unittest.main()
