import base64
import os
from pathlib import Path

from harness import DaemonTest, cancel, job, names


class Files(DaemonTest):
    def do(self, kind, path, umask=-1, **fields):
        (event,) = self.submit(job("it", kind, path=path, **fields), umask=umask)
        self.assertEqual((event["kind"], event["status"], event["phase"]), (kind, "ok", "poll"))
        return event

    def assert_fails(self, kind, path, code=None, **fields):
        (event,) = self.submit(job("it", kind, path=path, **fields), status=1)
        self.assertEqual((event["status"], event["phase"]), ("error", "pending"))
        self.assertIn(path, event["error"]["message"])
        if code:
            self.assertEqual(event["error"]["code"], code)

    def test_read_whole_and_in_part(self):
        Path("f").write_text("0123456789")
        for fields, data in (({}, "0123456789"), ({"offset": 7}, "789"), ({"length": 2}, "01"),
                             ({"offset": 8, "length": 9}, "89"), ({"offset": 99}, ""),
                             ({"length": 0}, "")):
            self.assertEqual(self.do("read", "f", **fields)["data"], data)

    def test_read_of_a_file_that_has_no_size(self):
        path = "/proc/version"
        self.assertEqual(self.do("read", path)["data"], Path(path).read_text())

    def test_text_stays_text(self):
        text = 'é "quoted" \\ \x1b[31m \0 \u2028 😀\r\n'
        Path("f").write_bytes(text.encode())
        self.assertEqual(self.do("read", "f")["data"], text)

    def test_other_bytes_come_as_base64(self):
        for data in (b"\xff", b"\xc3", b"\xed\xa0\x80", b"\xc0\x80", bytes(range(256)) * 8192):
            Path("f").write_bytes(data)
            event = self.do("read", "f")
            self.assertNotIn("data", event)
            self.assertEqual(base64.b64decode(event["data_base64"]), data)

    def test_a_file_past_the_limit_is_refused(self):
        with open("huge", "wb") as file:
            file.truncate(1 << 32)
        self.assert_fails("read", "huge", "EFBIG")
        self.assertEqual(self.do("read", "huge", offset=1 << 31, length=1)["data"], "\0")

    def test_failures_name_the_path(self):
        Path("folder").mkdir()
        self.assert_fails("read", "missing", "ENOENT")
        self.assert_fails("stat", "missing", "ENOENT")
        self.assert_fails("read", "folder", "EISDIR")
        self.assert_fails("write", "folder", "EISDIR", data="x")
        self.assert_fails("write", "missing/f", "ENOENT", data="x")
        self.assertEqual(os.listdir(), ["folder"])

    def test_stat(self):
        Path("f").write_text("abc")
        os.chmod("f", 0o640)
        stat = self.do("stat", "f")["stat"]
        self.assertEqual((stat["type"], stat["size"], stat["mode"]), ("file", 3, 0o640))
        self.assertEqual(self.do("stat", ".")["stat"]["type"], "directory")

    def test_write_replaces_atomically_and_keeps_the_mode(self):
        Path("f").write_text("the old text")
        os.chmod("f", 0o664)
        with open("f") as reader:
            self.do("write", "f", data="new", umask=0o077)
            self.assertEqual(reader.read(), "the old text")
        self.assertEqual(Path("f").read_text(), "new")
        self.assertEqual(os.stat("f").st_mode & 0o777, 0o664)
        self.assertEqual(os.listdir(), ["f"])

    def test_write_goes_through_symlinks(self):
        Path("folder").mkdir()
        os.symlink("target", "folder/inner")
        os.symlink("folder/inner", "outer")
        for data in ("the link dangles", "the target exists"):
            self.do("write", "outer", data=data)
            self.assertEqual(Path("folder/target").read_text(), data)
            self.assertTrue(Path("outer").is_symlink() and Path("folder/inner").is_symlink())

    def test_a_loop_of_symlinks_fails(self):
        os.symlink("loop", "loop")
        self.assert_fails("write", "loop", "ELOOP", data="x")

    def test_write_takes_the_longest_name(self):
        self.do("write", "n" * 255, data="x")
        self.assertEqual(os.listdir(), ["n" * 255])

    def test_a_new_file_takes_the_callers_umask(self):
        for umask in (0o027, 0):
            for fields in ({}, {"append": True}, {"offset": 0}):
                self.do("write", "f", data="x", umask=umask, **fields)
                self.assertEqual(os.stat("f").st_mode & 0o777, 0o666 & ~umask, fields)
                os.unlink("f")

    def test_offset_and_append_write_in_place(self):
        Path("f").write_text("abcdef")
        inode = os.stat("f").st_ino
        self.do("write", "f", data="X", offset=0)
        self.do("write", "f", data="Y", offset=3)
        self.do("write", "f", data="!", append=True)
        self.assertEqual((Path("f").read_text(), os.stat("f").st_ino), ("XbcYef!", inode))

    def test_file_jobs_run_in_the_order_of_their_start(self):
        events = self.submit(*(job("w", "write", path="f", data=f"{n},", append=True)
                               for n in range(50)), job("r", "read", path="f"))
        self.assertEqual(events[-1]["data"], "".join(f"{n}," for n in range(50)))

    def test_the_daemons_own_descriptors_are_refused(self):
        for path in ("/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/proc/self/fd/1"):
            for step in (job("it", "read", path=path), job("it", "write", path=path, data="x")):
                self.assertEqual(self.submit(step, status=125), [], step)

    def test_a_link_to_the_daemons_own_descriptors_fails(self):
        os.symlink("/dev/stdout", "link")
        self.assert_fails("write", "link", data="x")
        self.assert_fails("write", "link", data="x", append=True)
        self.assert_fails("read", "link")

    def test_a_relative_path_starts_in_the_clients_directory(self):
        folder = Path(os.fsdecode(b"not-utf8-\xff"))
        folder.mkdir()
        (folder / "f").write_text("inner")
        Path("f").write_text("outer")
        events = self.submit(job("a", "read", path="f"), job("b", "read", path="../f"), cwd=folder)
        self.assertEqual([event["data"] for event in events], ["inner", "outer"])

    def test_a_cancelled_write_tells_the_truth(self):
        for number, kind in enumerate(["tick", "immediate"] * 5):
            events = self.submit(job("w", "write", path=f"f{number}", data="x"),
                                 job("stop", kind, then=[cancel("w")]))
            self.assertEqual("w" in names(events), Path(f"f{number}").exists())
