"""Sizes and times that need more than 32 bits."""

import os

from harness import job
from stored import StoredDaemonTest

YEAR_2100 = 4102444800


class WideValues(StoredDaemonTest):
    def test_a_file_beyond_4_gib_and_the_year_2038(self):
        with open("sparse", "wb") as file:
            file.seek(2**32)
            file.write(b"end")
        os.utime("sparse", (YEAR_2100, YEAR_2100))
        status, end, whole = self.submit(
            job("status", "stat", path="sparse"), job("end", "read", path="sparse", offset=2**32),
            job("whole", "read", path="sparse"), status=1)
        self.assertEqual((status["stat"]["size"], status["stat"]["mtime"]), (2**32 + 3, YEAR_2100))
        self.assertEqual(end["data"], "end")
        self.assertEqual(whole["error"]["code"], "EFBIG")

    def test_a_time_after_2038(self):
        added = self.add("--at", "2100-01-01 01:00", "--tz", "Europe/Berlin", "true")
        self.assertRegex(self.show(added)["next_at"], "^2100-01-01T00:00:00")
