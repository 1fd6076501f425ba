/* The columns of a batch as its command names them: {2}, {file} or {file/.}. */
#pragma once

#include "common/arena.h"
#include "proto/frame.h"

typedef struct Column {
    ProtobufCBinaryData name; /* its value in the first row; empty if it can have no name */
    const char *source;       /* of that row */
    size_t line;
    bool is_named; /* the command has used the name */
} Column;

typedef struct Columns {
    Column *all;
    uint32_t count;
    bool refuse_unknown; /* else braces that name no column are text, as in [0-9]{4} */
} Columns;

/* The word with the number of each column in place of its name. It dies of an unknown one. */
const char *columns_number(Columns *columns, const char *word, Arena *arena);

/* Dies if the string of -c has a placeholder, since a value must never become shell code. */
void columns_check_script(const Columns *columns, const char *script);
