#include "proto/placeholders.h"

#include <ctype.h>

#include "common/macros.h"
#include "proto/reference.h"

typedef enum Part {
    WHOLE,
    NO_EXTENSION,
    BASE_NAME,
    DIRECTORY,
    BASE_NAME_NO_EXTENSION,
    NUMBER,
    NONE,
} Part;

typedef struct Placeholder {
    Part part;
    uint64_t column; /* from 1; 0 for all of them */
    size_t size;     /* of its spelling */
} Placeholder;

static const char *const spellings[NONE] = {"{}", "{.}", "{/}", "{//}", "{/.}", "{#}"};

static Placeholder placeholder_at(ProtobufCBinaryData word, size_t at, Input input) {
    const Placeholder text = {.part = NONE, .size = 1};
    uint64_t column = 0;
    size_t end = at + 1;

    if (word.data[at] != '{')
        return text;
    for (; end < word.len && isdigit(word.data[end]); end++) {
        column = 10 * column + (uint64_t)(word.data[end] - '0');
        if (column == 0 || column > input.columns)
            return text;
    }
    for (Part part = WHOLE; part < (column ? NUMBER : NONE); part++) {
        const char *rest = spellings[part] + 1;
        if (word.len - end < strlen(rest) || memcmp(word.data + end, rest, strlen(rest)) != 0)
            continue;
        bool is_the_shells = (part == NUMBER || column) && at > 0 && word.data[at - 1] == '$';
        if (is_the_shells || (input.only_whole && part != WHOLE))
            return text;
        return (Placeholder){part, column, end + strlen(rest) - at};
    }
    return text;
}

/* ---- The parts of a path ---- */

static size_t base_name_start(ProtobufCBinaryData path) {
    size_t start = path.len;
    while (start > 0 && path.data[start - 1] != '/')
        start--;
    return start;
}

static ProtobufCBinaryData base_name(ProtobufCBinaryData path) {
    size_t start = base_name_start(path);
    return start > 0 ? bytes_of(path.data + start, path.len - start) : path;
}

/* A leading dot is no extension, or each of .bashrc and .profile would become the empty name. */
static ProtobufCBinaryData without_extension(ProtobufCBinaryData path) {
    size_t start = base_name_start(path);

    while (start < path.len && path.data[start] == '.')
        start++;
    for (size_t end = path.len; end > start; end--)
        if (path.data[end - 1] == '.')
            return bytes_of(path.data, end - 1);
    return path;
}

static ProtobufCBinaryData without_last_slashes(ProtobufCBinaryData path) {
    while (path.len > 1 && path.data[path.len - 1] == '/')
        path.len--;
    return path;
}

/* As dirname(1). */
static ProtobufCBinaryData directory(ProtobufCBinaryData path) {
    size_t end = base_name_start(without_last_slashes(path));
    return end > 0 ? without_last_slashes(bytes_of(path.data, end)) : bytes_of_string(".");
}

static ProtobufCBinaryData part_of(ProtobufCBinaryData value, Part part) {
    switch (part) {
    case NO_EXTENSION:
        return without_extension(value);
    case BASE_NAME:
        return base_name(value);
    case DIRECTORY:
        return directory(value);
    case BASE_NAME_NO_EXTENSION:
        return without_extension(base_name(value));
    default:
        return value;
    }
}

/* ---- Values ---- */

static size_t value_count(Input input) {
    return MAX(input.columns, 1U);
}

ProtobufCBinaryData placeholders_take_value(ProtobufCBinaryData *rest) {
    const uint8_t *nul = rest->len > 0 ? memchr(rest->data, '\0', rest->len) : NULL;
    ProtobufCBinaryData value = bytes_of(rest->data, nul ? (size_t)(nul - rest->data) : rest->len);

    *rest = nul ? bytes_of(nul + 1, rest->len - value.len - 1) : bytes_of_string("");
    return value;
}

/* A word that is being made. With no `data` it is only measured. */
static void append(ProtobufCBinaryData *out, ProtobufCBinaryData text) {
    if (out->data && text.len > 0)
        memcpy(out->data + out->len, text.data, text.len);
    out->len += text.len;
}

static void append_values(ProtobufCBinaryData *out, Placeholder placeholder, Input input) {
    size_t last = placeholder.column ? placeholder.column : value_count(input);

    for (size_t column = 1; column <= last; column++) {
        ProtobufCBinaryData value = placeholders_take_value(&input.text);
        if (column < placeholder.column)
            continue;
        append(out, part_of(value, placeholder.part));
        if (column < last)
            append(out, bytes_of_string(" "));
    }
}

/* ---- Words ---- */

bool placeholders_used(ProtobufCBinaryData word, Input input) {
    for (size_t at = 0; at < word.len; at++)
        if (placeholder_at(word, at, input).part != NONE)
            return true;
    return false;
}

const char *placeholders_first_of_text(ProtobufCBinaryData word) {
    for (size_t at = 0; at < word.len; at++) {
        Part part = placeholder_at(word, at, (Input){0}).part;
        if (part != NONE && part != NUMBER)
            return spellings[part];
    }
    return NULL;
}

static void substitute(ProtobufCBinaryData word, Input input, ProtobufCBinaryData *out) {
    for (size_t at = 0; at < word.len;) {
        Placeholder placeholder = placeholder_at(word, at, input);

        if (placeholder.part == NONE) {
            append(out, bytes_of(word.data + at, 1));
        } else if (placeholder.part == NUMBER) {
            Reference digits = reference_of(input.number);
            append(out, bytes_of_string(digits.text));
        } else {
            append_values(out, placeholder, input);
        }
        at += placeholder.size;
    }
}

size_t placeholders_bound(ProtobufCBinaryData word, Input longest) {
    size_t size = word.len;

    for (size_t at = 0; at < word.len; at++) {
        Placeholder placeholder = placeholder_at(word, at, longest);
        if (placeholder.part == NONE)
            continue;
        size += placeholder.part == NUMBER ? sizeof(Reference) : longest.text.len;
        if (placeholder.part == DIRECTORY)
            size += value_count(longest); /* that of an empty value is "." */
        size -= placeholder.size;
    }
    return size;
}

ProtobufCBinaryData placeholders_expand(ProtobufCBinaryData word, Input input, Arena *arena) {
    ProtobufCBinaryData measured = {0};

    substitute(word, input, &measured);
    ProtobufCBinaryData expanded = {.data = arena_alloc(arena, measured.len + 1)};
    if (expanded.data) {
        substitute(word, input, &expanded);
        expanded.data[expanded.len] = '\0';
    }
    return expanded;
}

/* ---- Commands ---- */

/* The part that a word such as "{}" or "{.}" takes of every value, or NONE for any other word. */
static Part part_of_all(ProtobufCBinaryData word, Input input) {
    if (word.len == 0)
        return NONE;
    Placeholder first = placeholder_at(word, 0, input);
    return first.size == word.len && !first.column && first.part != NUMBER ? first.part : NONE;
}

bool placeholders_append(const ProtobufCBinaryData *words, size_t count, Input input) {
    for (size_t i = 0; i < count; i++)
        if (placeholders_used(words[i], input))
            return false;
    return true;
}

static ProtobufCBinaryData *spread(ProtobufCBinaryData *next, Part part, Input input,
                                   Arena *arena) {
    for (size_t i = 0; i < value_count(input); i++)
        *next++ = bytes_copy(arena, part_of(placeholders_take_value(&input.text), part));
    return next;
}

ProtobufCBinaryData *placeholders_command(const ProtobufCBinaryData *words, size_t count,
                                          Input input, Arena *arena, size_t *ret_count) {
    bool appends = placeholders_append(words, count, input);
    size_t total = appends ? value_count(input) : 0;

    for (size_t i = 0; i < count; i++)
        total += part_of_all(words[i], input) == NONE ? 1 : value_count(input);
    ProtobufCBinaryData *argv = arena_alloc(arena, total * sizeof(*argv)), *next = argv;
    *ret_count = argv ? total : 0;
    if (!argv)
        return NULL;

    for (size_t i = 0; i < count; i++) {
        Part part = part_of_all(words[i], input);
        if (part == NONE)
            *next++ = placeholders_expand(words[i], input, arena);
        else
            next = spread(next, part, input, arena);
    }
    if (appends)
        spread(next, WHOLE, input, arena);
    return argv;
}
