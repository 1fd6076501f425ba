/* Users' text on a terminal: nothing in it can move the cursor or pass for another line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define UTF8_MARK "\xef\xbb\xbf"

#define TEXT_WHOLE SIZE_MAX

/*
 * Escapes control characters and bytes that are not UTF-8, and cuts the text short with an ellipsis
 * if it needs more than `columns`. Returns the columns that it took.
 */
size_t text_print(FILE *out, const void *text, size_t size, size_t columns);

/* The columns that text_print() needs for all of it, or `most` if that is less. */
size_t text_width(const void *text, size_t size, size_t most);

/* The width of the terminal, or TEXT_WHOLE if `fd` is not one. */
size_t text_columns(int fd);

/* Whether `fd` is a terminal that understands escape sequences. */
bool text_can_draw(int fd);

typedef enum Colour {
    COLOUR_PLAIN = 0,
    COLOUR_BOLD = 1,
    COLOUR_DIM = 2,
    COLOUR_RED = 31,
    COLOUR_GREEN = 32,
    COLOUR_YELLOW = 33,
    COLOUR_BLUE = 34,
    COLOUR_MAGENTA = 35,
    COLOUR_CYAN = 36,
} Colour;

/* For what follows on standard output, if that is a terminal and NO_COLOR is not set. */
void text_colour(Colour colour);
