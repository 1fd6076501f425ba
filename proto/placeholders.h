/* GNU parallel's placeholders, which stand for one input of a batch or for a part of it. */
#pragma once

#include "common/arena.h"
#include "proto/frame.h"
#include "proto/limits.h"

typedef struct Input {
    ProtobufCBinaryData text;
    uint64_t number;  /* in its batch, from 1 */
    bool only_whole;  /* {} is the one placeholder, and other braces are text */
    uint32_t columns; /* if not 0, `text` is that many values with NULs between, {1} and on */
} Input;

/* Takes the first value off an input's text. */
ProtobufCBinaryData placeholders_take_value(ProtobufCBinaryData *rest);

/* Whether the word has a placeholder for such an input, whose text does not matter. */
bool placeholders_used(ProtobufCBinaryData word, Input input);

/* The first placeholder that would put some of an input into the word, such as "{.}", or NULL. */
const char *placeholders_first_of_text(ProtobufCBinaryData word);

/* The most that the word can grow to, with inputs of up to that size. */
size_t placeholders_bound(ProtobufCBinaryData word, Input longest);

/* The word with each placeholder replaced, and a NUL after it. `data` is NULL without memory. */
ProtobufCBinaryData placeholders_expand(ProtobufCBinaryData word, Input input, Arena *arena);

/* Whether the values become further arguments of a command, for want of a placeholder. */
bool placeholders_append(const ProtobufCBinaryData *words, size_t count, Input input);

/* A command's arguments. A word such as {} becomes one for each value. Check `arena->failed`. */
ProtobufCBinaryData *placeholders_command(const ProtobufCBinaryData *words, size_t count,
                                          Input input, Arena *arena, size_t *ret_count);
