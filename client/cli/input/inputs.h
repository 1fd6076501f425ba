/* What --each, --csv and -0 make together: every combination of the lists' lines or rows. */
#pragma once

#include <sys/uio.h>

#include "cli/command.h"
#include "common/arena.h"

enum {
    OPTION_INPUTS = OPTION_LONG_ONLY + 128
};

// clang-format off
#define INPUTS_OPTIONS \
    {"each", OPTION_INPUTS, "FILE", "One command for each line; - is standard input"}, \
    {"null", '0', NULL, "The inputs of --each end with NUL, not newline"}, \
    {"csv", OPTION_INPUTS + 1, NULL, "The file of --each has columns: {1}, {2} or {name}"}, \
    {"header", OPTION_INPUTS + 2, NULL, "The first row of --csv names the columns"}, \
    {"no-header", OPTION_INPUTS + 3, NULL, "The first row of --csv is an input too"}
// clang-format on

typedef struct Inputs {
    struct iovec *items; /* each is `columns` values, with NULs between them */
    size_t count;
    uint32_t columns; /* 0 without --each */
    Arena arena;      /* has the items and the rewritten words */
} Inputs;

/*
 * Reads the lists, and dies with the place of what is wrong in them or in the placeholders. Each
 * {name} in `argv`, --name and --output becomes its {N}, so this goes before arguments_apply.
 * `script` is the word of `argv` that -c gave, or NULL.
 */
Inputs inputs_read(Arguments *arguments, const char **argv, const char *script);
void inputs_free(Inputs *inputs);
