#include "cli/plan/document.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>

#include "cli/die.h"
#include "cli/input/input.h"
#include "cli/output/text.h"
#include "proto/limits.h"

_Static_assert(LIMIT_PLAN_NESTING == JSON_PARSER_MAX_DEPTH, "jansson sets this limit");

enum {
    PLACE_LINKS = 24 /* that a message has room for */
};

static Document *parsing; /* jansson's allocator takes no context */

void *document_alloc(Document *document, size_t size) {
    return must(arena_alloc(&document->arena, size));
}

static void *tree_alloc(size_t size) {
    if (parsing->arena.size > LIMIT_PLAN_TREE)
        die("%s: too many values: they need more than the limit of %zu MiB of memory",
            parsing->name, LIMIT_PLAN_TREE / MIB);
    return document_alloc(parsing, size);
}

static void tree_free(void *memory) {
    /* It goes with the arena. */
}

/* For what other dialects of JSON allow. The parser stops just after the token that it refuses. */
static const char *cure_for(const json_error_t *error, const char *text) {
    if (json_error_code(error) == json_error_invalid_utf8)
        return "; save it as UTF-8";
    if (json_error_code(error) != json_error_invalid_syntax || error->position < 1)
        return "";

    const char *token = text + error->position - 1, *before = token;
    while (before > text && isspace((unsigned char)before[-1]))
        before--;
    if ((*token == '}' || *token == ']') && before > text && before[-1] == ',')
        return "; JSON allows no comma after the last item";
    if (*token == '/' || *token == '#')
        return "; JSON allows no comments";
    return "";
}

static int refuse_syntax(Document *document, const json_error_t *error, const char *text) {
    if (json_error_code(error) == json_error_stack_overflow)
        return fault_set(&document->fault, EINVAL,
                         "%s:%d:%d: nested deeper than the limit of %d levels of JSON",
                         document->name, error->line, error->column, LIMIT_PLAN_NESTING);
    return fault_set(&document->fault, EINVAL, "%s:%d:%d: %s%s", document->name, error->line,
                     error->column, error->text, cure_for(error, text));
}

static bool is_blank(const char *text, size_t size) {
    while (size > 0 && text[size - 1] && strchr(" \t\r\n", text[size - 1]))
        size--;
    return size == 0;
}

static bool is_utf16(const char *text, size_t size) {
    return size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0 ||
                         !text[0] != !text[1]);
}

int document_parse(Document *document, const char *name, const char *text, size_t size) {
    *document = (Document){.name = name};
    size_t mark = strlen(UTF8_MARK);
    if (size >= mark && memcmp(text, UTF8_MARK, mark) == 0) {
        text += mark;
        size -= mark;
    }
    if (is_blank(text, size))
        return document_refuse(document, NULL, "is empty");
    if (is_utf16(text, size))
        return document_refuse(document, NULL, "is in UTF-16 or UTF-32; save it as UTF-8");

    json_error_t error;
    parsing = document;
    json_set_alloc_funcs(tree_alloc, tree_free);
    document->root =
        json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &error);
    json_set_alloc_funcs(malloc, free);
    parsing = NULL;
    return document->root ? 0 : refuse_syntax(document, &error, text);
}

int document_load(Document *document, const char *path) {
    bool piped = strcmp(path, "-") == 0;
    const char *name = piped ? "standard input" : path;
    *document = (Document){.name = name};

    Buffer text = {0};
    AUTO_CLOSE int fd = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int r = input_read(fd, LIMIT_PLAN_FILE, &text);
    if (r == -EFBIG)
        document_refuse(document, NULL, "is larger than the limit of %zu MiB",
                        LIMIT_PLAN_FILE / MIB);
    else if (r < 0)
        fault_system(&document->fault, -r, "cannot read %s", name);
    else
        r = document_parse(document, name, buffer_data(&text), buffer_size(&text));
    buffer_free(&text);
    return r;
}

void document_free(Document *document) {
    arena_free(&document->arena);
    document->root = NULL;
}

static void place_print(FILE *out, const Place *place, unsigned links) {
    if (!place)
        return;
    if (links == 0) {
        fputs("..", out);
        return;
    }
    place_print(out, place->outer, links - 1);
    if (place->key)
        fprintf(out, "%s%s", place->outer ? "." : "", place->key);
    else
        fprintf(out, "[%zu]", place->index);
}

int document_refuse(Document *document, const Place *place, const char *format, ...) {
    char message[sizeof(document->fault.message)] = "";
    FILE *out = must(fmemopen(message, sizeof(message) - 1, "w"));
    place_print(out, place, PLACE_LINKS);
    if (place)
        fputs(": ", out);

    va_list arguments;
    va_start(arguments, format);
    vfprintf(out, format, arguments);
    va_end(arguments);
    fclose(out);
    return fault_set(&document->fault, EINVAL, "%.300s: %s", document->name, message);
}

int document_expected(Document *document, const Place *place, const char *wanted,
                      const json_t *found) {
    static const char *const types[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array", [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number",  [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    return document_refuse(document, place, "expected %s, not %s", wanted,
                           types[json_typeof(found)]);
}
