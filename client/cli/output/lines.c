#include "cli/output/lines.h"

#include "cli/die.h"
#include "cli/output/text.h"

typedef struct HeldLine {
    List link;
    FILE *stream;
    size_t size;
    char bytes[];
} HeldLine;

/* Each stream is flushed before the other is written, since they may be the same file. */
static void print(const Lines *lines, FILE *stream, const char *bytes, size_t size) {
    if (stream == stderr)
        must_flush();
    if (lines->label) {
        size_t width = text_print(stream, lines->label, strlen(lines->label), TEXT_WHOLE);
        fprintf(stream, "%*s | ", (int)(MAX(*lines->width, width) - width), "");
    }
    bool is_written = fwrite(bytes, 1, size, stream) == size;
    if (lines->label && bytes[size - 1] != '\n')
        putc('\n', stream);
    if (stream == stderr && (!is_written || fflush(stderr) != 0))
        die("cannot write to standard error: %s", strerror(errno));
    if (!is_written)
        must_flush();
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

static void end_line(Lines *lines, FILE *stream) {
    Buffer *line = unfinished_of(lines, stream);

    if (buffer_size(line) == 0)
        return;
    if (lines->holds)
        hold(lines, stream, buffer_data(line), buffer_size(line));
    else
        print(lines, stream, buffer_data(line), buffer_size(line));
    buffer_clear(line);
}

void lines_write(Lines *lines, FILE *stream, const char *bytes, size_t size) {
    Buffer *line = unfinished_of(lines, stream);

    if (!lines->label && !lines->holds) {
        print(lines, stream, bytes, size);
        return;
    }
    while (size > 0) {
        if (lines->label && buffer_size(line) == LINES_LONGEST && *bytes != '\n')
            end_line(lines, stream);
        const char *newline = memchr(bytes, '\n', size);
        size_t part = newline ? (size_t)(newline - bytes) + 1 : size;
        if (lines->label && buffer_size(line) + part - (newline ? 1 : 0) > LINES_LONGEST) {
            part = LINES_LONGEST - buffer_size(line);
            newline = NULL;
        }
        memcpy(must(buffer_reserve(line, part)), bytes, part);
        line->end += part;
        if (newline)
            end_line(lines, stream);
        bytes += part;
        size -= part;
    }
}

void lines_finish(Lines *lines) {
    end_line(lines, stdout);
    end_line(lines, stderr);
    buffer_free(unfinished_of(lines, stdout));
    buffer_free(unfinished_of(lines, stderr));
}

void lines_hold(Lines *lines, size_t count) {
    lines->holds = true;
    lines->held_count = 0;
    lines->held_most = count;
    list_init(&lines->held);
}

void lines_release(Lines *lines) {
    if (!lines->holds)
        return;
    if (!lines->label)
        lines_finish(lines);
    lines->holds = false;
    for (HeldLine *line; (line = LIST_POP(&lines->held, HeldLine, link));) {
        print(lines, line->stream, line->bytes, line->size);
        free(line);
    }
}
