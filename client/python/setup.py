"""Builds the extension against the libphase that pkg-config finds."""

import shlex
import subprocess
from glob import glob

from setuptools import Extension, setup

MISSING = """\
The phased package needs libphase, and `pkg-config phase` does not find it.
Install pkg-config, and run `make deps && make && sudo make install` in phased's source tree.
After `make install PREFIX=DIR`, set PKG_CONFIG_PATH=DIR/lib/pkgconfig."""


def pkg_config(option):
    try:
        return shlex.split(subprocess.check_output(["pkg-config", option, "phase"], text=True))
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit(MISSING) from None


def extension(name, folder):
    return Extension(
        name,
        sources=sorted(glob(f"{folder}/*.c")),
        depends=glob(f"{folder}/*.h"),
        extra_compile_args=["-std=gnu11", "-fvisibility=hidden", "-pthread",
                            *pkg_config("--cflags")],
        extra_link_args=[*pkg_config("--libs"), "-lm", "-pthread"],
        runtime_library_dirs=pkg_config("--variable=libdir"),
    )


setup(ext_modules=[extension("phased._native", "native"),
                   extension("phased._worker", "native/worker")])
