#include "cli/input/columns.h"

#include <ctype.h>
#include <stdio.h>

#include "cli/die.h"
#include "proto/placeholders.h"

/* A pair of braces with none inside. */
typedef struct Braces {
    ProtobufCBinaryData all;
    ProtobufCBinaryData name; /* or number */
    const char *part;         /* such as "/." */
} Braces;

static const char *const parts[] = {"//", "/.", "/", "."};

/* Those of ${HOME} are the shell's. */
static bool next_braces(const char *word, const char *from, Braces *ret) {
    for (const char *open = from; (open = strchr(open, '{')); open++) {
        size_t size = strcspn(open + 1, "{}");
        if (open[size + 1] != '}' || (open > word && open[-1] == '$'))
            continue;
        *ret = (Braces){bytes_of(open, size + 2), bytes_of(open + 1, size), ""};
        return true;
    }
    return false;
}

static const char *after(const Braces *braces) {
    return (const char *)braces->all.data + braces->all.len;
}

static void split_part(Braces *braces) {
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        size_t size = strlen(parts[i]);
        if (braces->name.len >= size && strncmp(after(braces) - 1 - size, parts[i], size) == 0) {
            braces->name.len -= size;
            braces->part = parts[i];
            return;
        }
    }
}

typedef int Compare(const char *, const char *, size_t);

static uint32_t find_by(const Columns *columns, ProtobufCBinaryData name, Compare *compare) {
    uint32_t found = 0;

    for (uint32_t number = 1; number <= columns->count && name.len > 0; number++) {
        const Column *column = &columns->all[number - 1];
        if (column->name.len != name.len ||
            compare((const char *)column->name.data, (const char *)name.data, name.len) != 0)
            continue;
        if (found)
            die("%s, line %zu: two columns are named %.*s; write {%u} or {%u}", column->source,
                column->line, BYTES_ARGS(name), found, number);
        found = number;
    }
    return found;
}

static uint32_t find(const Columns *columns, ProtobufCBinaryData name) {
    uint32_t exact = find_by(columns, name, strncmp);
    return exact ? exact : find_by(columns, name, strncasecmp);
}

static bool is_number(ProtobufCBinaryData name) {
    return name.len > 0 && strspn((const char *)name.data, "0123456789") >= name.len;
}

/* The number of the column that has the name, or 0. A header may itself end as a part does. */
static uint32_t resolve(const Columns *columns, Braces *braces) {
    uint32_t number = is_number(braces->name) ? 0 : find(columns, braces->name);
    if (number)
        return number;
    split_part(braces);
    return is_number(braces->name) ? 0 : find(columns, braces->name);
}

/* Unlike {a,b}, {"a": 1}, {{name}}, curl's %{url}, git's @{u}, or awk's {print} and {print NF}. */
static bool looks_like_name(const char *word, const Braces *braces) {
    const char *open = (const char *)braces->all.data;
    ProtobufCBinaryData name = braces->name;

    if (name.len == 0 || name.data[0] == ' ' || (open > word && strchr("{%@^", open[-1])) ||
        strncmp(open, "{print}", strlen("{print}")) == 0 ||
        strncmp(open, "{print ", strlen("{print ")) == 0)
        return false;
    for (size_t i = 0; i < name.len; i++)
        if (isascii(name.data[i]) && !isalnum(name.data[i]) && !strchr("_- ", name.data[i]))
            return false;
    return true;
}

static bool is_placeholder(const Columns *columns, const Braces *braces) {
    return placeholders_used(braces->all, (Input){.columns = columns->count});
}

static noreturn void refuse_unknown(const Columns *columns, const Braces *braces) {
    char *known = NULL;
    size_t size;
    FILE *list = must(open_memstream(&known, &size));

    for (uint32_t i = 0; i < columns->count; i++) {
        const Column *column = &columns->all[i];
        if (column->name.len > 0)
            fprintf(list, "%s{%.*s}", i ? " " : "", BYTES_ARGS(column->name));
        else
            fprintf(list, "%s{%u}", i ? " " : "", i + 1);
    }
    fclose(list);
    die("%s, line %zu: there is no column %.*s, only %.500s; in the string of -c, braces stay text",
        columns->all[0].source, columns->all[0].line, BYTES_ARGS(braces->all), known);
}

static bool has_names(const Columns *columns) {
    for (uint32_t i = 0; i < columns->count; i++)
        if (columns->all[i].name.len > 0)
            return true;
    return false;
}

/* After ] or ), a number in braces is a regular expression's count. */
static bool is_unknown(const Columns *columns, const char *word, const Braces *braces) {
    const char *open = (const char *)braces->all.data;

    if (!columns->refuse_unknown || is_placeholder(columns, braces))
        return false;
    if (is_number(braces->name))
        return open == word || !strchr("])", open[-1]);
    return has_names(columns) && looks_like_name(word, braces);
}

static void check_word(const Columns *columns, const char *word) {
    const char *rest = word;

    for (Braces braces; next_braces(word, rest, &braces); rest = after(&braces))
        if (!resolve(columns, &braces) && is_unknown(columns, word, &braces))
            refuse_unknown(columns, &braces);
}

const char *columns_number(Columns *columns, const char *word, Arena *arena) {
    const char *rest = word;
    char *text = NULL;
    size_t size;

    check_word(columns, word);
    FILE *out = must(open_memstream(&text, &size));
    for (Braces braces; next_braces(word, rest, &braces); rest = after(&braces)) {
        uint32_t number = resolve(columns, &braces);
        fwrite(rest, 1, (size_t)((const char *)braces.all.data - rest), out);
        if (number) {
            columns->all[number - 1].is_named = true;
            fprintf(out, "{%u%s}", number, braces.part);
        } else {
            fwrite(braces.all.data, 1, braces.all.len, out);
        }
    }
    fputs(rest, out);
    fclose(out);
    const char *numbered = must(arena_copy_string(arena, must(text)));
    free(text);
    return numbered;
}

void columns_check_script(const Columns *columns, const char *script) {
    const char *rest = script;

    for (Braces braces; next_braces(script, rest, &braces); rest = after(&braces)) {
        unsigned long number = resolve(columns, &braces);
        if (!number && (!is_placeholder(columns, &braces) || braces.name.data[0] == '#'))
            continue;
        if (*braces.part)
            die("%.*s in -c would run each line as shell code; write \"$%u\", and put %.*s after "
                "the string",
                BYTES_ARGS(braces.all), columns->count + 1, BYTES_ARGS(braces.all));
        if (!number)
            number = MAX(strtoul((const char *)braces.name.data, NULL, 10), 1UL);
        die(number < 10 ? "%.*s in -c would run each line as shell code; write \"$%lu\""
                        : "%.*s in -c would run each line as shell code; write \"${%lu}\"",
            BYTES_ARGS(braces.all), number);
    }
}
