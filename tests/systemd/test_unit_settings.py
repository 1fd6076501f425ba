"""Commands under a unit have their caller's settings, and an ordinary caller gets no warning."""

from host import BIN, UserTest

REPORT = ("sh", "-c", "nice; ionice; nproc; ulimit -Sn")


class UserUnit(UserTest):
    def setUp(self):
        super().setUp()
        self.systemctl("start", self.socket_unit)

    def test_the_callers_settings_apply_without_a_warning(self):
        for wrapper in [("prlimit", "--nofile=1024:"),
                        ("nice", "ionice", "-c3", "prlimit", "--nofile=100:")]:
            expected = self.run_program(*wrapper, *REPORT, **self.as_user()).stdout
            result = self.run_program(*wrapper, BIN / "phasectl", "run", "--", *REPORT,
                                      **self.as_user())
            self.assertEqual((result.stdout, result.stderr), (expected, ""))
        self.assertEqual(self.status()["pid"], self.main_pid())
