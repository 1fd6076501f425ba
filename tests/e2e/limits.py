"""The constants of proto/limits.h, by their names after LIMIT_."""

import re

from harness import ROOT

HEADERS = "".join((ROOT / name).read_text() for name in ("common/clock.h", "proto/limits.h"))
MACROS = dict(re.findall(r"^#define (\w+) (.+?)(?: */\*.*)?$", HEADERS, re.MULTILINE))


def evaluate(name):
    text = re.sub(r"\(\w+_t\)|UINT64_C|(?<=\d)U\w*", "", MACROS[name])
    return eval(re.sub(r"[A-Z]\w+", lambda macro: str(evaluate(macro[0])), text))


LIMITS = {name.removeprefix("LIMIT_"): evaluate(name) for name in MACROS
          if name.startswith("LIMIT_")}
