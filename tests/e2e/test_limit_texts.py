"""The figures in docs/reference/limits.md and in messages are those of proto/limits.h."""

import re
import unittest

from harness import ROOT
from limits import LIMITS

SECOND = 10**9
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "ms": 10**6, "s": SECOND, "minute": 60 * SECOND,
         "hour": 3600 * SECOND, "day": 86400 * SECOND, "year": 36525 * 864 * SECOND}
FIGURE = rf"\b(\d+(?:,\d\d\d)*)(?: ({'|'.join(UNITS)})s?)?\b"
STATES_A_LIMIT = re.compile(
    rf"(?:limit of|(?:more|longer|larger) than|at most|from (?=\d+ \w+ to)|from (?!0)\d.* to"
    rf"|the first|\(default:) ?(?!0|1$){FIGURE}")
NEARBY = 4  # lines before a message, in which its constant must be named


def value_of(number, unit):
    return int(number.replace(",", "")) * UNITS.get(unit, 1)


def figures_in(text):
    values = [value_of(*figure) for figure in re.findall(FIGURE, text)]
    return values + [sum(values[-2:])] * ("MiB and" in text)  # as in "64 MiB and 64 KiB"


def table_rows():
    """For each row, the text of its limit and the names of its constants."""
    lines = (ROOT / "docs/reference/limits.md").read_text().splitlines()
    rows = [line.split("|") for line in lines if line.startswith("| ")]
    return [(row[2], re.findall(r"`(\w+)`", row[-2])) for row in rows]


def stated_limits():
    """For each limit that is typed into a string, its place, its value and the constants nearby."""
    for path in [path for part in ("client/cli", "client/lib", "common", "daemon", "proto")
                 for path in (ROOT / part).rglob("*.[ch]")]:
        lines = path.read_text().splitlines()
        for index, line in enumerate(lines):
            nearby = " ".join(lines[max(index - NEARBY, 0):index + 1])
            for text in re.findall(r'"((?:[^"\\]|\\.)*)"', line):
                for figure in STATES_A_LIMIT.findall(text):
                    yield (f"{path.relative_to(ROOT)}:{index + 1}", value_of(*figure),
                           re.findall(r"\bLIMIT_(\w+)", nearby))


class LimitTexts(unittest.TestCase):
    maxDiff = None

    def test_the_table_has_every_limit_and_no_other(self):
        self.assertEqual({name for _, names in table_rows() for name in names}, set(LIMITS))

    def test_the_table_has_their_values(self):
        self.assertEqual([(name, text) for text, names in table_rows() for name in names
                          if LIMITS[name] not in figures_in(text)], [])

    def test_a_figure_in_a_message_is_that_of_the_constant_beside_it(self):
        stated = list(stated_limits())
        self.assertGreater(len(stated), 20)
        self.assertEqual([place for place, value, names in stated
                          if value not in [LIMITS[name] for name in names]], [])
