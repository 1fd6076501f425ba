/* Shortening commands that are nearly the same, so that what tells them apart stays. */
#pragma once

#include <stddef.h>

/* Commands in a row that have the same program and as many words. */
typedef struct Sweep {
    size_t count;
    size_t
        *shared; /* for each word, the bytes with which all begin, or SIZE_MAX if all are equal */
    size_t words;
} Sweep;

/* The one that begins with the first of these commands, and may have no other. */
Sweep sweep_find(char *const commands[], size_t count);
void sweep_free(Sweep *sweep);

/* One of its commands, with as little left out as fits it in `columns`. The caller frees it. */
char *sweep_shorten(const Sweep *sweep, const char *command, size_t columns);
