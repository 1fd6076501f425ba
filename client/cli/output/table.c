#include "cli/output/table.h"

#include <string.h>

#include "common/macros.h"

#define GAP "  "
#define REMARK_MARK GAP "# "

enum {
    ELASTIC_SHARE = 6 /* an elastic column takes at most one part in so many of a line */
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

void table_cell(Table *table, const char *text, Colour colour) {
    size_t width = table->columns[table->column++].width;
    size_t padding = width - put(table, text, width, colour) + strlen(GAP);

    padding = MIN(padding, table->room);
    printf("%*s", (int)padding, "");
    table->room -= padding;
}

static void new_line(Table *table) {
    putchar('\n');
    table->column = 0;
    table->room = table->line_width;
}

void table_end_line(Table *table, const char *text, const char *remark) {
    size_t most = table->room - table->room / 5;
    size_t kept = *remark ? strlen(REMARK_MARK) + text_width(remark, strlen(remark), most) : 0;

    put(table, text, table->room - MIN(kept, most), COLOUR_PLAIN);
    if (*remark) {
        put(table, REMARK_MARK, TEXT_WHOLE, COLOUR_DIM);
        put(table, remark, TEXT_WHOLE, COLOUR_DIM);
    }
    new_line(table);
}

void table_print_headings(Table *table) {
    const Column *column = table->columns;
    for (; column[1].heading; column++)
        table_cell(table, column->heading, COLOUR_BOLD);
    put(table, column->heading, TEXT_WHOLE, COLOUR_BOLD);
    new_line(table);
}
