/* A job's output on its way to ours: as whole lines after a label, or only its last lines. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "common/buffer.h"
#include "common/list.h"
#include "proto/limits.h"

#define LINES_LONGEST MIB /* under a label, a longer line is printed as several */

typedef struct Lines {
    const char *label;   /* or NULL, and then the bytes stay as they are; not copied */
    const size_t *width; /* to which labels are padded */
    char *prefix;        /* the label as it was last printed; for the owner to free */
    size_t prefix_size, prefix_width;
    Buffer unfinished[2]; /* a line of standard output, and one of standard error */
    bool holds;
    size_t held_count, held_most;
    List held;
} Lines;

/* Prints nothing until lines_release(), and then only the last `count` lines. */
void lines_hold(Lines *lines, size_t count);
void lines_release(Lines *lines);

/* `stream` is stdout or stderr. */
void lines_write(Lines *lines, FILE *stream, const char *bytes, size_t size);

/* What has no newline yet will get none, so it counts as a line. This also frees it. */
void lines_finish(Lines *lines);
