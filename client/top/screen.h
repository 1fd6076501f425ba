/* Text on the terminal, through ncurses. */
#pragma once

#include "cli/output/text.h"
#include "common/macros.h"
#include "top/scrollback.h"

/* Writes along one line, and never past its end. */
typedef struct Pen {
    int y, x, end;
    bool reversed;
} Pen;

typedef struct Area {
    int y, x, height, width;
} Area;

/* The terminal is given back at exit. */
void screen_open(void);

Pen pen_at(Area area, int line);

/* These escape control characters, and cut what does not fit. */
void pen_write(Pen *pen, Colour colour, const char *text);
void pen_print(Pen *pen, Colour colour, const char *format, ...) PRINTF(3);

/* A column and the space after it. As in printf(), a negative width aligns to the left. */
void pen_column(Pen *pen, Colour colour, int width, const char *text);

void pen_repeat(Pen *pen, Colour colour, const char *glyph, int count);
void pen_fill(Pen *pen, Colour colour, const char *glyph);
void pen_cell(Pen *pen, Cell cell);
