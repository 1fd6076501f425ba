#include "proto/placeholders.h"

#include "proto/reference.h"

typedef enum Placeholder {
    WHOLE,
    NO_EXTENSION,
    BASE_NAME,
    DIRECTORY,
    BASE_NAME_NO_EXTENSION,
    NUMBER,
    NONE,
} Placeholder;

static const char *const spellings[NONE] = {"{}", "{.}", "{/}", "{//}", "{/.}", "{#}"};

static Placeholder placeholder_at(ProtobufCBinaryData word, size_t at, bool only_whole) {
    if (word.data[at] != '{')
        return NONE;
    for (Placeholder each = WHOLE; each < NONE; each++) {
        size_t size = strlen(spellings[each]);
        if (word.len - at < size || memcmp(word.data + at, spellings[each], size) != 0)
            continue;
        bool is_the_shells = each == NUMBER && at > 0 && word.data[at - 1] == '$';
        return is_the_shells || (only_whole && each != WHOLE) ? NONE : each;
    }
    return NONE;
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

static ProtobufCBinaryData value_of(Placeholder placeholder, Input input, Reference *digits) {
    switch (placeholder) {
    case NO_EXTENSION:
        return without_extension(input.text);
    case BASE_NAME:
        return base_name(input.text);
    case DIRECTORY:
        return directory(input.text);
    case BASE_NAME_NO_EXTENSION:
        return without_extension(base_name(input.text));
    case NUMBER:
        *digits = reference_of(input.number);
        return bytes_of_string(digits->text);
    default:
        return input.text;
    }
}

/* ---- Words ---- */

bool placeholders_found(ProtobufCBinaryData word, bool only_whole) {
    for (size_t at = 0; at < word.len; at++)
        if (placeholder_at(word, at, only_whole) != NONE)
            return true;
    return false;
}

const char *placeholders_first_of_text(ProtobufCBinaryData word) {
    for (size_t at = 0; at < word.len; at++) {
        Placeholder placeholder = placeholder_at(word, at, false);
        if (placeholder != NONE && placeholder != NUMBER)
            return spellings[placeholder];
    }
    return NULL;
}

/* Returns the result's size. With no `out` it only measures. */
static size_t substitute(ProtobufCBinaryData word, Input input, uint8_t *out) {
    size_t size = 0;

    for (size_t at = 0; at < word.len;) {
        Placeholder placeholder = placeholder_at(word, at, input.only_whole);
        ProtobufCBinaryData part = bytes_of(word.data + at, 1);
        Reference digits;

        if (placeholder == NONE) {
            at++;
        } else {
            part = value_of(placeholder, input, &digits);
            at += strlen(spellings[placeholder]);
        }
        if (out && part.len > 0)
            memcpy(out + size, part.data, part.len);
        size += part.len;
    }
    return size;
}

size_t placeholders_most(ProtobufCBinaryData word, bool only_whole, size_t input_size) {
    size_t size = word.len;

    for (size_t at = 0; at < word.len; at++) {
        Placeholder placeholder = placeholder_at(word, at, only_whole);
        if (placeholder != NONE)
            size += (placeholder == NUMBER ? sizeof(Reference) : input_size) -
                    strlen(spellings[placeholder]);
    }
    return size;
}

ProtobufCBinaryData placeholders_expand(ProtobufCBinaryData word, Input input, Arena *arena) {
    size_t size = substitute(word, input, NULL);
    uint8_t *expanded = arena_alloc(arena, size + 1);

    if (expanded) {
        substitute(word, input, expanded);
        expanded[size] = '\0';
    }
    return bytes_of(expanded, size);
}
