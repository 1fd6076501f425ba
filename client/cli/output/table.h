/* Columns of text on standard output. A terminal gets lines that fit it, and a pipe whole ones. */
#pragma once

#include "cli/output/text.h"

typedef struct Column {
    const char *heading;
    bool elastic; /* users' text, which on a terminal gets only a share of the line */
    bool hidden;
    size_t width;
} Column;

typedef struct Table {
    Column *columns; /* the last has no heading, and the one before it takes the rest of the line */
    size_t line_width;
    size_t column, room; /* of the line being printed */
} Table;

Table table_start(Column *columns);

/* Widens the columns for a row that is to come. */
void table_measure(Table *table, const char *const cells[]);
void table_print_headings(Table *table);

/* Prints the line's next cell. */
void table_cell(Table *table, const char *text, Colour colour);

/* The columns that its last cell may take beside that remark. */
size_t table_room(const Table *table, const char *remark);

/* A line of its own, about the row above it. */
void table_print_note(Table *table, const char *note, Colour colour);

/* Prints its last cell, and then a remark if that is not empty. */
void table_end_line(Table *table, const char *text, const char *remark);
