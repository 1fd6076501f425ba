/*
 * A job's output as a terminal would have left it. It obeys what progress bars and colours need,
 * within its own lines, and drops every other control sequence.
 */
#pragma once

#include "proto/limits.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <wchar.h>

#define SCROLLBACK_COLUMNS 512U /* a longer line goes on in the next */

typedef struct Cell {
    wchar_t character;
    uint8_t colour; /* a Colour of cli/output/text.h */
} Cell;

typedef struct Line {
    size_t length;
    Cell cells[SCROLLBACK_COLUMNS];
} Line;

typedef enum Escape {
    ESCAPE_NONE,
    ESCAPE_BEGUN,
    ESCAPE_PARAMETERS,
    ESCAPE_STRING,
} Escape;

typedef struct Scrollback {
    uint64_t last, row; /* lines are numbered from 0 for good */
    size_t column;
    uint8_t colour;
    Escape escape;
    unsigned parameters[8];
    size_t parameter;
    mbstate_t decoder;
    Line lines[LIMIT_TOP_LINES];
} Scrollback;

void scrollback_clear(Scrollback *log);
void scrollback_write(Scrollback *log, const char *bytes, size_t size);

/* A line that is not the job's own. */
void scrollback_note(Scrollback *log, const char *note);

/* The lines that are kept are those from the first up to, and without, the end. */
uint64_t scrollback_first(const Scrollback *log);
uint64_t scrollback_end(const Scrollback *log);
const Line *scrollback_line(const Scrollback *log, uint64_t number);
