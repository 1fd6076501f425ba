#include "cli/output/lines.h"

#include "cli/die.h"
#include "cli/output/text.h"

typedef struct HeldLine {
    List link;
    FILE *stream;
    size_t size;
    char bytes[];
} HeldLine;

/* Of each line: the label as a terminal may see it, padded. */
static void make_prefix(Lines *lines) {
    if (lines->prefix && lines->prefix_width == *lines->width)
        return;
    free(lines->prefix);
    lines->prefix_width = *lines->width;

    FILE *text = must(open_memstream(&lines->prefix, &lines->prefix_size));
    size_t width = text_print(text, lines->label, strlen(lines->label), TEXT_WHOLE);
    fprintf(text, "%*s | ", (int)(MAX(*lines->width, width) - width), "");
    if (fclose(text) != 0)
        die("out of memory");
}

/* Each stream is flushed before the other is written, since they may be the same file. */
static void write_out(FILE *stream, const char *bytes, size_t size) {
    if (stream == stderr)
        must_flush();
    bool is_written = fwrite(bytes, 1, size, stream) == size;
    if (stream == stderr && (!is_written || fflush(stderr) != 0))
        die("cannot write to standard error: %s", strerror(errno));
    if (!is_written)
        must_flush();
}

static void append(Buffer *text, const char *bytes, size_t size) {
    if (buffer_append(text, bytes, size) < 0)
        die("out of memory");
}

static void add_line(Lines *lines, Buffer *text, const char *bytes, size_t size) {
    if (lines->label) {
        make_prefix(lines);
        append(text, lines->prefix, lines->prefix_size);
    }
    append(text, bytes, size);
    if (lines->label && bytes[size - 1] != '\n')
        append(text, "\n", 1);
}

static void print_text(FILE *stream, Buffer *text) {
    if (buffer_size(text) > 0)
        write_out(stream, buffer_data(text), buffer_size(text));
    buffer_clear(text);
}

static void hold(Lines *lines, FILE *stream, const char *bytes, size_t size) {
    HeldLine *line = must(malloc(sizeof(*line) + size));

    *line = (HeldLine){.stream = stream, .size = size};
    memcpy(line->bytes, bytes, size);
    list_append(&lines->held, &line->link);
    if (lines->held_count < lines->held_most)
        lines->held_count++;
    else
        free(LIST_POP(&lines->held, HeldLine, link));
}

static Buffer *unfinished_of(Lines *lines, const FILE *stream) {
    return &lines->unfinished[stream == stderr];
}

static void end_line(Lines *lines, FILE *stream, Buffer *text) {
    Buffer *line = unfinished_of(lines, stream);

    if (buffer_size(line) == 0)
        return;
    if (lines->holds)
        hold(lines, stream, buffer_data(line), buffer_size(line));
    else
        add_line(lines, text, buffer_data(line), buffer_size(line));
    buffer_clear(line);
}

void lines_write(Lines *lines, FILE *stream, const char *bytes, size_t size) {
    AUTO_BUFFER Buffer text = {0}; /* so that many lines take one write */
    Buffer *line = unfinished_of(lines, stream);

    if (!lines->label && !lines->holds) {
        write_out(stream, bytes, size);
        return;
    }
    while (size > 0) {
        if (lines->label && buffer_size(line) == LINES_LONGEST && *bytes != '\n')
            end_line(lines, stream, &text);
        const char *newline = memchr(bytes, '\n', size);
        size_t part = newline ? (size_t)(newline - bytes) + 1 : size;
        if (lines->label && buffer_size(line) + part - (newline ? 1 : 0) > LINES_LONGEST) {
            part = LINES_LONGEST - buffer_size(line);
            newline = NULL;
        }
        memcpy(must(buffer_reserve(line, part)), bytes, part);
        line->end += part;
        if (newline)
            end_line(lines, stream, &text);
        bytes += part;
        size -= part;
    }
    print_text(stream, &text);
}

static void finish_stream(Lines *lines, FILE *stream) {
    AUTO_BUFFER Buffer text = {0};

    end_line(lines, stream, &text);
    print_text(stream, &text);
    buffer_free(unfinished_of(lines, stream));
}

void lines_finish(Lines *lines) {
    finish_stream(lines, stdout);
    finish_stream(lines, stderr);
}

void lines_hold(Lines *lines, size_t count) {
    lines->holds = true;
    lines->held_count = 0;
    lines->held_most = count;
    list_init(&lines->held);
}

void lines_release(Lines *lines) {
    AUTO_BUFFER Buffer text = {0};

    if (!lines->holds)
        return;
    if (!lines->label)
        lines_finish(lines);
    lines->holds = false;
    for (HeldLine *line; (line = LIST_POP(&lines->held, HeldLine, link));) {
        add_line(lines, &text, line->bytes, line->size);
        print_text(line->stream, &text);
        free(line);
    }
}
