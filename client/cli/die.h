/* phasectl lives briefly and holds nothing that needs undoing, so an error simply ends it. */
#pragma once

#include <stdnoreturn.h>

#include "common/macros.h"

enum {
    EXIT_TIMEOUT = 124,
    EXIT_TROUBLE = 125 /* bad usage, bad input or a lost daemon */
};

/* Both print a line on standard error, with any control characters in it escaped. */
void complain(const char *format, ...) PRINTF(1);
noreturn void die(const char *format, ...) PRINTF(1);

/* Passes on the result of an allocation that succeeded. */
void *must(void *memory) __attribute__((returns_nonnull));

/* Dies if anything printed on standard output so far could not be written. */
void must_flush(void);
