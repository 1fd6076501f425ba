/* GNU parallel's placeholders, which stand for one input of a batch or for a part of it. */
#pragma once

#include "common/arena.h"
#include "proto/frame.h"

typedef struct Input {
    ProtobufCBinaryData text;
    uint64_t number; /* in its batch, from 1 */
    bool only_whole; /* {} is the one placeholder, and other braces are text */
} Input;

bool placeholders_found(ProtobufCBinaryData word, bool only_whole);

/* The first placeholder that would put some of an input into the word, such as "{.}", or NULL. */
const char *placeholders_first_of_text(ProtobufCBinaryData word);

/* The most that the word can grow to, with inputs of up to that size. */
size_t placeholders_most(ProtobufCBinaryData word, bool only_whole, size_t input_size);

/* The word with each placeholder replaced, and a NUL after it. `data` is NULL without memory. */
ProtobufCBinaryData placeholders_expand(ProtobufCBinaryData word, Input input, Arena *arena);
