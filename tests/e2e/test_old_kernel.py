"""A kernel that lacks a system call, as a seccomp filter plays one."""

import ctypes
import errno
import struct

from harness import BUILD, ScratchTest

CALLS = {"pidfd_send_signal": 424, "pidfd_open": 434, "openat2": 437}  # on all but Alpha and MIPS
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL, KILL = 0x7fff0000, 0x50000, 0x80000000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2


def denying(number, action):
    def install():
        steps = ((LOAD, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, number),
                 (RETURN, 0, 0, action), (RETURN, 0, 0, ALLOW))
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_ulong(0)
        assert prctl(PR_SET_NO_NEW_PRIVS, ctypes.c_ulong(1), zero, zero, zero) == 0
        assert prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), program) == 0
    return install


class OldKernel(ScratchTest):
    def test_the_daemon_names_the_call_and_touches_nothing(self):
        for name, number in CALLS.items():
            for action in FAIL | errno.ENOSYS, FAIL | errno.EPERM, KILL:
                result = self.run_program(BUILD / "phased", status=1,
                                          preexec_fn=denying(number, action))
                self.assertRegex(result.stderr, f"{name} fails .* Linux 5.6 .* seccomp")
        self.assertFalse(self.state.exists())

    def test_a_client_that_starts_it_hears_why(self):
        result = self.phasectl("add", "true", status=125,
                               preexec_fn=denying(CALLS["pidfd_open"], FAIL | errno.ENOSYS))
        self.assertIn("Linux 5.6", result.stderr)
