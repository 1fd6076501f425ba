#include "cli/output/table.h"

#include <string.h>

#include "common/macros.h"

#define GAP "  "
#define REMARK_MARK GAP "# "

enum {
    ELASTIC_SHARE = 5 /* an elastic column takes at most one part in so many of a line */
};

Table table_start(Column *columns) {
    size_t width = text_columns(STDOUT_FILENO);
    for (Column *column = columns; column->heading; column++)
        column->width = strlen(column->heading);
    return (Table){.columns = columns, .line_width = width, .room = width};
}

void table_measure(Table *table, const char *const cells[]) {
    for (Column *column = table->columns; column[1].heading; column++, cells++) {
        size_t most = column->elastic ? table->line_width / ELASTIC_SHARE : TEXT_WHOLE;
        column->width = MAX(column->width, text_width(*cells, strlen(*cells), most));
    }
}

/* Returns the columns that it took. */
static size_t put(Table *table, const char *text, size_t most, Colour colour) {
    most = MIN(most, table->room);
    if (most == 0)
        return 0;
    if (colour != COLOUR_PLAIN)
        text_colour(colour);
    size_t width = text_print(stdout, text, strlen(text), most);
    if (colour != COLOUR_PLAIN)
        text_colour(COLOUR_PLAIN);
    table->room -= width;
    return width;
}

static bool utf8_continues(char byte) {
    return (byte & 0xc0) == 0x80;
}

/* Names often differ only at their ends, so it is the middle that goes. */
static size_t put_both_ends(Table *table, const char *text, size_t most, Colour colour) {
    if (text_width(text, strlen(text), most + 1) <= most)
        return put(table, text, most, colour);

    size_t head = put(table, text, (most + 1) / 2, colour), left = most - head;
    while (text_width(text, strlen(text), left + 1) > left || utf8_continues(*text))
        text++;
    return head + put(table, text, left, colour);
}

void table_cell(Table *table, const char *text, Colour colour) {
    const Column *column = &table->columns[table->column++];

    if (column->hidden)
        return;
    size_t padding =
        column->width - put_both_ends(table, text, column->width, colour) + strlen(GAP);

    padding = MIN(padding, table->room);
    printf("%*s", (int)padding, "");
    table->room -= padding;
}

static void new_line(Table *table) {
    putchar('\n');
    table->column = 0;
    table->room = table->line_width;
}

size_t table_room(const Table *table, const char *remark) {
    size_t most = table->room - table->room / 5;
    size_t kept = *remark ? strlen(REMARK_MARK) + text_width(remark, strlen(remark), most) : 0;

    return table->room - MIN(kept, most);
}

void table_end_line(Table *table, const char *text, const char *remark) {
    put(table, text, table_room(table, remark), COLOUR_PLAIN);
    if (*remark) {
        put(table, REMARK_MARK, TEXT_WHOLE, COLOUR_DIM);
        put(table, remark, TEXT_WHOLE, COLOUR_DIM);
    }
    new_line(table);
}

void table_print_note(Table *table, const char *note, Colour colour) {
    table_cell(table, "", COLOUR_PLAIN);
    put(table, "# ", TEXT_WHOLE, colour);
    put(table, note, TEXT_WHOLE, colour);
    new_line(table);
}

void table_print_headings(Table *table) {
    const Column *column = table->columns;
    for (; column[1].heading; column++)
        table_cell(table, column->heading, COLOUR_BOLD);
    put(table, column->heading, TEXT_WHOLE, COLOUR_BOLD);
    new_line(table);
}
