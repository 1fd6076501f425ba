/* What the libFuzzer targets share. Each is a *_fuzz.c, with its seeds in seeds.py. */
#pragma once

#undef NDEBUG
#include <assert.h>

#include "common/fault.h"
#include "proto/frame.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A copy of exactly the string's size, so that a read past its end is caught. */
static inline char *text_of(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    assert(text);
    return text;
}

/* Whether a parser took its input. If not, it must have said why. */
static inline bool accepted(int result, const Fault *fault) {
    assert(result == 0 || (result == -EINVAL && fault->number == EINVAL && *fault->message));
    return result == 0;
}
