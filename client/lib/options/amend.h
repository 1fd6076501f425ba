/* Options on top of a job that is already there. */
#pragma once

#include "lib/options/options.h"

#define UNSET_OPTION "unset" /* its value is another option's name, or "env=NAME" */

typedef struct Amendment {
    const char *name;
    const char *text; /* NULL for a flag */
} Amendment;

/* What is unset goes first. The result points into the amendments and the arena. */
int options_amend(Pb__Exec *exec, const Amendment *amendments, size_t count, Arena *arena,
                  Fault *fault);
