"""Both ways to install, each used by an ordinary user once the checkout is gone."""

import re
import shlex

from harness import BUILD, ROOT
from machine import MachineTest

PLAN = '{"jobs": [{"name": "soon", "immediate": {}}, {"name": "first", "tick": {}}]}'
INSTALL_DEB = f"dpkg --install {shlex.quote(str(BUILD))}/phased_*.deb"


class Install(MachineTest):
    def check_use(self):
        self.shell('cp "$CHECKOUT/client/examples/hello.c" home; mount -t tmpfs tmpfs "$CHECKOUT"')
        self.assertRegex(self.as_user(f"echo '{PLAN}' | phasectl submit -"), "(?s)first.*soon")
        self.as_user("phasectl add --name who -- whoami; phasectl wait who")
        self.assertEqual(self.as_user("phasectl log who; phasectl shutdown"), "tester\n")
        for flags in "$(pkg-config --cflags --libs phase)", \
                     "-static $(pkg-config --static --cflags --libs phase)":
            self.assertRegex(self.as_user(f"cc -o hello hello.c {flags}; ./hello; phasectl shutdown"),
                             "first\nsoon\ntimeout\n$")
        self.assertIn("package phase.v1;", self.as_user('cat "$(pkg-config --variable=proto phase)"'))
        self.assertEqual(self.as_user("phasectl --version"),
                         "phasectl " + self.as_user("pkg-config --modversion phase"))
        self.shell('umount "$CHECKOUT"')

    def check_binaries(self, prefix):
        header = re.sub(r"/\*.*?\*/|typedef void.*?;", "",
                        (ROOT / "client/include/phase.h").read_text(), flags=re.DOTALL)
        library = self.shell("pkg-config --variable=libdir phase").strip() + "/libphase"
        declared = set(re.findall(r"\b(phase_\w+)\(", header))
        listing = "nm --defined-only --just-symbols"
        self.assertEqual(set(self.shell(f"{listing} --dynamic {library}.so").split()), declared)
        # The archive's two members share inner names, under a prefix that no program has.
        archived = self.shell(f"{listing} --extern-only {library}.a").split()
        self.assertEqual({name for name in archived if not name.startswith("phase__")}, declared)
        for file in f"{prefix}/bin/phased", f"{prefix}/bin/phasectl", f"{library}.so":
            elf = self.shell(f"readelf --wide --segments --dynamic --dyn-syms {file}")
            for mark in "type is DYN", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail", "printf_chk":
                self.assertTrue(mark in elf, f"{file} lacks {mark}")
            if not file.endswith("phased"):
                self.assertNotRegex(elf, "libsystemd|libsqlite")
        self.assertIn("[libphase.so.0]", self.shell(f"readelf --dynamic {library}.so"))

    def check_units(self):
        self.assertEqual(self.shell("systemd-analyze verify phased@tester.{socket,service} 2>&1"), "")
        self.assertEqual(self.as_user(
            "XDG_RUNTIME_DIR=$HOME systemd-analyze --user verify phased.{socket,service} 2>&1"), "")
        self.assertEqual(self.shell("find /etc/systemd -name 'phased*'"), "")

    def check_manual(self):
        for page, words in [("1 phasectl", "--after-any JOB"), ("1 phased", "PHASE_KEEP_FOR"),
                            ("3 libphase", "phase_set_payload"), ("5 phase-plan", "microtask")]:
            text = self.as_user(f"man --warnings {page} 2>warnings")
            self.assertIn(words, text)
            self.assertEqual(self.as_user("cat warnings"), "")

    def check(self, prefix):
        self.check_use()
        self.check_binaries(prefix)
        self.check_units()
        self.check_manual()

    def test_from_a_clone_with_clang_and_flags_of_ones_own(self):
        make = "make -s -j2 -C clone CC=clang CFLAGS='-O1 -Werror'"
        self.shell(f"""git config --global safe.directory '*'; git clone -q "$CHECKOUT" clone
                       {make} install DESTDIR='/run/a stage' PREFIX=/opt/p""")
        self.assertEqual(self.new_files(), [])
        self.assertIn("ExecStart=/opt/p/bin/phased\n",
                      self.shell("cat 'a stage/opt/p/share/systemd/user/phased.service'"))
        self.assertIn("cannot install in here", self.shell(f"! {make} install PREFIX=here 2>&1"))

        self.shell(f"umask 077; {make} install; rm -r clone 'a stage'")
        self.check("/usr/local")
        self.shell(f'git clone -q "$CHECKOUT" clone; {make} uninstall')
        self.assertEqual(self.new_files(), [])
        self.assertNotIn("libphase", self.shell("ldconfig -p"))

    def test_from_the_package(self):
        # Containers' images leave out man pages.
        self.shell(f"rm -f /etc/dpkg/dpkg.cfg.d/*; {INSTALL_DEB}")
        self.check("/usr")
        self.assertEqual(self.shell("dpkg-query --show --showformat='${Version}\n' phased"),
                         self.shell("pkg-config --modversion phase"))
        self.shell("dpkg --purge phased")
        self.assertEqual(self.new_files(), [])
        self.assertNotEqual(self.as_user("ls .local/state/phased"), "")
