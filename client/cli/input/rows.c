#include "cli/input/rows.h"

#include <csv.h>
#include <ctype.h>

#include "cli/die.h"
#include "proto/limits.h"
#include "proto/placeholders.h"

/* Where several fit, the first wins: a value is likelier to have a comma than a tab. */
static const char delimiters[] = "\t;,";

typedef struct Row {
    size_t size, line;
} Row;

/* The file as it reads with one delimiter. */
typedef struct Reading {
    Buffer values;              /* each ends with a NUL */
    Buffer rows;                /* of Row */
    size_t line;                /* that is being read */
    size_t row_line, row_start; /* of the current row */
    size_t width;               /* its values so far */
    size_t columns, first_line; /* of the first row */
    size_t count, split;        /* all rows, and those with several values */
    size_t ragged_line, ragged_width;
    size_t bad_quote_line;
} Reading;

static void put(Buffer *buffer, const void *bytes, size_t size) {
    must(buffer_reserve(buffer, size));
    buffer_append(buffer, bytes, size);
}

static void take_value(void *value, size_t size, void *context) {
    Reading *reading = context;

    put(&reading->values, value, size);
    put(&reading->values, "", 1);
    reading->width++;
}

static void keep_row(Reading *reading, Row row) {
    if (reading->count++ == 0) {
        reading->columns = reading->width;
        reading->first_line = row.line;
    }
    if (reading->width != reading->columns && !reading->ragged_line) {
        reading->ragged_line = row.line;
        reading->ragged_width = reading->width;
    }
    reading->split += reading->width > 1;
    put(&reading->rows, &row, sizeof(row));
}

static void take_row(int terminator, void *context) {
    Reading *reading = context;
    size_t size = reading->values.end - reading->row_start;
    bool is_empty = size == reading->width;

    if (is_empty)
        reading->values.end = reading->row_start;
    else
        keep_row(reading, (Row){size - 1, reading->row_line});
    reading->row_start = reading->values.end;
    reading->row_line = reading->line + 1;
    reading->width = 0;
}

/* Takes off a line, which ends with LF, CRLF or CR. */
static ProtobufCBinaryData take_line(ProtobufCBinaryData *rest) {
    size_t size = 0;

    while (size < rest->len && rest->data[size] != '\n' && rest->data[size] != '\r')
        size++;
    ProtobufCBinaryData line = bytes_of(rest->data, size);
    if (size + 1 < rest->len && memcmp(rest->data + size, "\r\n", 2) == 0)
        size++;
    size = MIN(size + 1, rest->len);
    *rest = bytes_of(rest->data + size, rest->len - size);
    return line;
}

static bool feed(struct csv_parser *parser, ProtobufCBinaryData text, Reading *reading) {
    return csv_parse(parser, text.data, text.len, take_value, take_row, reading) == text.len;
}

static Reading read_with(ProtobufCBinaryData text, const char *source, size_t lines_before,
                         char delimiter) {
    Reading reading = {.line = lines_before, .row_line = lines_before + 1};
    struct csv_parser parser;
    bool is_valid = true;

    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)delimiter);
    csv_set_blk_size(&parser, 64 * KIB);
    while (is_valid && text.len > 0) {
        ProtobufCBinaryData line = each_clean_line(take_line(&text), source, ++reading.line);
        is_valid = feed(&parser, line, &reading) && feed(&parser, bytes_of_string("\n"), &reading);
    }
    if (csv_error(&parser) == CSV_ENOMEM)
        die("out of memory");
    if (!is_valid || csv_fini(&parser, take_value, take_row, &reading) != 0)
        reading.bad_quote_line = reading.row_line;
    csv_free(&parser);
    return reading;
}

static void reading_free(Reading *reading) {
    buffer_free(&reading->values);
    buffer_free(&reading->rows);
}

/* Higher is better. A file that is wrong with its own delimiter must not pass as one column. */
static int fitness(const Reading *reading) {
    bool splits = reading->columns > 1 || 2 * reading->split > reading->count ||
                  (reading->count == 0 && reading->width > 0);
    bool is_clean = !reading->ragged_line && !reading->bad_quote_line;
    return 2 * splits + (splits && is_clean);
}

/* Excel's first line, such as "sep=;". Returns 0 and leaves the text alone if there is none. */
static char take_declared_delimiter(ProtobufCBinaryData *text, const char *source) {
    ProtobufCBinaryData rest = *text, line = each_clean_line(take_line(&rest), source, 1);

    if (line.len != strlen("sep=;") || memcmp(line.data, "sep=", strlen("sep=")) != 0)
        return 0;
    *text = rest;
    return (char)line.data[line.len - 1];
}

static Reading read_best(ProtobufCBinaryData text, const char *source) {
    char declared = take_declared_delimiter(&text, source);
    if (declared)
        return read_with(text, source, 1, declared);

    Reading best = read_with(text, source, 0, delimiters[0]);
    for (const char *delimiter = delimiters + 1; *delimiter; delimiter++) {
        Reading other = read_with(text, source, 0, *delimiter);
        /* If none splits the rows, it is the last that judges a stray one. */
        if (fitness(&other) > fitness(&best) || fitness(&best) == 0) {
            reading_free(&best);
            best = other;
        } else {
            reading_free(&other);
        }
    }
    return best;
}

Each rows_read(const char *path) {
    Each rows = {0};

    each_load(&rows, path);
    Reading reading =
        read_best(bytes_of(buffer_data(&rows.text), buffer_size(&rows.text)), rows.source);
    buffer_free(&rows.text);
    rows.text = reading.values;
    rows.columns = reading.columns;

    const Row *row = buffer_data(&reading.rows);
    for (size_t i = 0, at = 0; i < reading.count; at += row[i++].size + 1)
        each_add(&rows, bytes_of(rows.text.bytes + at, row[i].size), row[i].line);
    buffer_free(&reading.rows);

    if (reading.ragged_line)
        die("%s, line %zu: has %zu %s, but line %zu has %zu", rows.source, reading.ragged_line,
            reading.ragged_width, reading.ragged_width == 1 ? "column" : "columns",
            reading.first_line, reading.columns);
    if (reading.bad_quote_line)
        die("%s, line %zu: has a stray or unclosed quote; write a value that has one as "
            "\"5\"\" disk\"",
            rows.source, reading.bad_quote_line);
    return rows;
}

/* ---- The header ---- */

/* Unlike a number, a date, a path, a file's name or an address. */
static bool could_be_name(ProtobufCBinaryData value) {
    if (value.len > 0 && (isdigit(value.data[0]) || value.data[0] == '-'))
        return false;
    for (size_t i = 0; i < value.len; i++)
        if (strchr("/@=", value.data[i]) || (value.data[i] == '.' && i + 1 < value.len))
            return false;
    return true;
}

static bool share_a_value(ProtobufCBinaryData row, ProtobufCBinaryData other, size_t columns) {
    for (size_t i = 0; i < columns; i++) {
        ProtobufCBinaryData value = placeholders_take_value(&row);
        if (bytes_equal(value, placeholders_take_value(&other)) && value.len > 0)
            return true;
    }
    return false;
}

bool rows_seem_to_have_header(const Each *rows) {
    ProtobufCBinaryData first = each_input(rows, 0), rest = first;

    for (size_t i = 0; i < rows->columns; i++)
        if (!could_be_name(placeholders_take_value(&rest)))
            return false;
    for (size_t i = 1; i < rows->count; i++)
        if (share_a_value(first, each_input(rows, i), rows->columns))
            return false;
    return true;
}
