#include "cli/input/each.h"

#include <fcntl.h>

#include "cli/die.h"
#include "cli/input/input.h"
#include "cli/output/text.h"
#include "proto/limits.h"

static bool starts_with(ProtobufCBinaryData text, const char *start) {
    return text.len >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static bool is_blank(ProtobufCBinaryData line) {
    for (size_t i = 0; i < line.len; i++)
        if (line.data[i] != ' ' && line.data[i] != '\t')
            return false;
    return true;
}

/* Files that were joined have a byte-order mark on later lines too. */
ProtobufCBinaryData each_clean_line(ProtobufCBinaryData line, const char *source, size_t number) {
    if (starts_with(line, "\xff\xfe") || starts_with(line, "\xfe\xff"))
        die("%s, line %zu: this is UTF-16; save it as UTF-8", source, number);
    if (memchr(line.data, '\0', line.len))
        die("%s, line %zu: has a NUL byte; use -0 if NULs separate the inputs, or save UTF-16 as "
            "UTF-8",
            source, number);
    if (starts_with(line, UTF8_MARK))
        line = bytes_of(line.data + strlen(UTF8_MARK), line.len - strlen(UTF8_MARK));
    while (line.len > 0 && line.data[line.len - 1] == '\r')
        line.len--;
    return line;
}

void each_add(Each *each, ProtobufCBinaryData input, size_t number) {
    if (each->count == LIMIT_EACH)
        die("%s has more than the limit of %u inputs", each->source, LIMIT_EACH);
    if (each->count == 0)
        each->first_number = number;
    if (powerof2(each->count))
        each->inputs = must(reallocarray(each->inputs, 2 * each->count + 1, sizeof(*each->inputs)));
    each->inputs[each->count++] = (struct iovec){input.data, input.len};
    if (input.len > each->longest_size) {
        each->longest_size = input.len;
        each->longest_number = number;
    }
}

static void split(Each *each, const char *source, bool nul_separated) {
    const uint8_t *next = buffer_data(&each->text), *end = next + buffer_size(&each->text);

    for (size_t number = 1; next < end; number++) {
        const uint8_t *stop = memchr(next, nul_separated ? '\0' : '\n', (size_t)(end - next));
        ProtobufCBinaryData input = bytes_of(next, (size_t)((stop ? stop : end) - next));
        next = stop ? stop + 1 : end;

        if (!nul_separated) {
            input = each_clean_line(input, source, number);
            if (number == 1 && !stop && memchr(input.data, '\r', input.len))
                die("%s, line 1: its lines end with CR alone; save it with LF or CRLF", source);
        }
        if (nul_separated || !is_blank(input))
            each_add(each, input, number);
    }
}

void each_load(Each *each, const char *path) {
    bool is_stdin = strcmp(path, "-") == 0;
    AUTO_CLOSE int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

    each->source = is_stdin ? "standard input" : path;
    input_must_read(fd, each->source, LIMIT_DATA, &each->text);
}

Each each_read(const char *path, bool nul_separated) {
    Each each = {.columns = 1, .nul_separated = nul_separated};

    each_load(&each, path);
    split(&each, each.source, nul_separated);
    return each;
}

void each_refuse_longest(const Each *each, const char *rule) {
    die("%s, %s %zu: has %zu bytes; %s", each->source, each->nul_separated ? "input" : "line",
        each->longest_number, each->longest_size, rule);
}

void each_free(Each *each) {
    buffer_free(&each->text);
    free(each->inputs);
}
