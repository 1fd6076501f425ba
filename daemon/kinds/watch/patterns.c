#include "kinds/watch/patterns.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "kinds/watch/glob.h"
#include "kinds/watch/records.h"
#include "proto/limits.h"

/* A rule's key. Its value is a Match. */
typedef enum RuleType {
    RULE_NAME,
    RULE_PATH,
} RuleType;

/* ---- Braces ---- */

/* The first "," or "}" from `text` on that is in no further braces, or NULL. */
static const char *end_of_alternative(const char *text) {
    for (unsigned depth = 0; *text; text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (*text == '{')
            depth++;
        else if (depth == 0 && (*text == ',' || *text == '}'))
            return text;
        else if (*text == '}')
            depth--;
    }
    return NULL;
}

/* The "}" that closes alternatives. As in a shell, braces without a comma are text. */
static const char *closing_brace(const char *open) {
    const char *end = end_of_alternative(open + 1);
    if (!end || *end == '}')
        return NULL;
    while (end && *end == ',')
        end = end_of_alternative(end + 1);
    return end;
}

static const char *opening_brace(const char *text) {
    for (; *text; text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (*text == '{' && closing_brace(text))
            return text;
    }
    return NULL;
}

/* Gives the patterns without braces, as records. -E2BIG if there are too many. */
static int expand(ProtobufCBinaryData text, Buffer *ret) {
    char pattern[LIMIT_NAME + 1], choice[LIMIT_NAME + 1];
    Buffer waiting = {0};
    unsigned count = 1;

    snprintf(pattern, sizeof(pattern), "%.*s", BYTES_ARGS(text));
    int r = records_add(&waiting, 0, 0, pattern);
    for (const Record *next; r == 0 && (next = records_first(&waiting));) {
        snprintf(pattern, sizeof(pattern), "%s", next->text);
        buffer_consume(&waiting, next->size);
        const char *open = opening_brace(pattern);
        if (!open) {
            r = records_add(ret, 0, 0, pattern);
            continue;
        }
        const char *close = closing_brace(open);
        count--;
        for (const char *before = open, *end; r == 0 && before != close; before = end) {
            end = end_of_alternative(before + 1);
            snprintf(choice, sizeof(choice), "%.*s%.*s%s", (int)(open - pattern), pattern,
                     (int)(end - before - 1), before + 1, close + 1);
            if (++count > LIMIT_WATCH_BRACES)
                r = -E2BIG;
            else
                r = records_add(&waiting, 0, 0, choice);
        }
    }
    buffer_free(&waiting);
    return r;
}

/* ---- Checking ---- */

static Match take_negation(ProtobufCBinaryData *text) {
    if (text->len == 0 || text->data[0] != '!')
        return MATCH_PLAIN;
    *text = bytes_of(text->data + 1, text->len - 1);
    return MATCH_NEGATED;
}

static const char *check_expanded(const char *pattern) {
    const char *open = strchr(pattern, '{'), *dots = open ? strstr(open, "..") : NULL;
    const char *slash = strrchr(pattern, '/');

    if (*pattern == '!')
        return "a ! comes first, outside any braces; write \\! for a name that begins with one";
    if (strncmp(pattern, "~/", 2) == 0)
        return "only a shell expands ~, and not in quotes; write the home directory out";
    if (dots && dots < open + strcspn(open, "}") && strchr(dots, '}'))
        return "braces take a list such as {1,2,3}, and no range";
    if (fnmatch("*[*?]*/..", pattern, FNM_LEADING_DIR) == 0)
        return "it has .. after a wildcard";
    if (pattern[strspn(pattern, "./")] == '\0' && !strstr(slash ? slash : pattern, "..."))
        return "it names no entry of the watched directory";
    return NULL;
}

const char *pattern_check(ProtobufCBinaryData text) {
    Buffer expanded = {0};
    const char *cause = NULL;

    take_negation(&text);
    if (text.len == 0 || text.len > LIMIT_NAME || memchr(text.data, '\0', text.len))
        return "it is empty, is longer than 1 KiB or contains a NUL byte";
    int r = expand(text, &expanded);
    if (r == -E2BIG) /* LIMIT_WATCH_BRACES */
        cause = "its braces make more than 64 patterns";
    else if (r < 0)
        cause = "the daemon has no memory for it";
    for (const Record *next; !cause && (next = records_first(&expanded));) {
        cause = check_expanded(next->text);
        buffer_consume(&expanded, next->size);
    }
    buffer_free(&expanded);
    return cause;
}

/* ---- Compiling ---- */

void tidy_path(char *path) {
    char *out = path;

    for (const char *name = path; *(name += strspn(name, "/"));) {
        size_t length = strcspn(name, "/");
        if (length != 1 || *name != '.') {
            *out++ = '/';
            out = (char *)memmove(out, name, length) + length;
        }
        name += length;
    }
    *out = '\0';
}

static char *copy_escaped(char *out, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (strchr("*?[\\", text[i]))
            *out++ = '\\';
        *out++ = text[i];
    }
    return out;
}

/* Resolves as many of the directories on the way as exist. `base` is a path, and not a glob. */
static int add_path_rule(Patterns *patterns, ProtobufCBinaryData base, const char *pattern,
                         Match match) {
    char path[PATH_MAX + LIMIT_NAME + 3], real[PATH_MAX] = "";
    char rule[2 * (sizeof(real) + sizeof(path))];

    snprintf(path, sizeof(path), "/%.*s", BYTES_ARGS(base));
    tidy_path(path);
    char *glob = strchr(path, '\0');
    snprintf(glob, LIMIT_NAME + 2, "/%s", pattern);
    tidy_path(glob);

    char *rest = strrchr(path, '/');
    if (!rest)
        return 0;
    for (bool resolved = false; !resolved && rest > path;) {
        *rest = '\0';
        resolved = realpath(path, real) != NULL;
        char *shorter = strrchr(path, '/');
        *rest = '/';
        if (!resolved)
            rest = shorter;
    }

    char *end = rule;
    if (rest > path && strcmp(real, "/") != 0)
        end = copy_escaped(end, real, strlen(real));
    if (rest < glob)
        end = copy_escaped(end, rest, (size_t)(glob - rest));
    stpcpy(end, MAX(rest, glob));
    return records_add(&patterns->rules, RULE_PATH, match, rule);
}

static int add_rules(Patterns *patterns, const char *pattern, Match match, const char *root,
                     ProtobufCBinaryData directory) {
    char name[LIMIT_NAME + 1];
    size_t length = strcspn(pattern, "/");

    if (pattern[length + strspn(pattern + length, "/")] == '\0') {
        snprintf(name, sizeof(name), "%.*s", (int)length, pattern);
        return records_add(&patterns->rules, RULE_NAME, match, name);
    }
    int r = add_path_rule(patterns, bytes_of_string(root), pattern, match);
    /* From anywhere else, it could match the names that lead to the root. */
    if (r < 0 || strncmp(pattern + strspn(pattern, "/"), "**/", strlen("**/")) == 0)
        return r;
    if (*pattern == '/')
        r = add_path_rule(patterns, bytes_of_string("/"), pattern, match);
    else if (directory.len > 0 && directory.len < PATH_MAX)
        r = add_path_rule(patterns, directory, pattern, match);
    return r;
}

int patterns_add(Patterns *patterns, ProtobufCBinaryData text, const char *root,
                 ProtobufCBinaryData directory) {
    Match match = take_negation(&text);
    Buffer expanded = {0};

    int r = expand(text, &expanded);
    for (const Record *next; r == 0 && (next = records_first(&expanded));) {
        r = add_rules(patterns, next->text, match, root, directory);
        buffer_consume(&expanded, next->size);
    }
    buffer_free(&expanded);
    return r == -E2BIG ? 0 : r; /* only one that was stored before there was a limit */
}

/* ---- Matching ---- */

static bool rule_matches(const Record *rule, const char *path) {
    if (rule->key == RULE_NAME)
        return fnmatch(rule->text, strrchr(path, '/') + 1, 0) == 0;
    return glob_match(rule->text, path);
}

static bool rule_covers(const Record *rule, const char *path, size_t above) {
    char directory[PATH_MAX];

    for (const char *end = path + above; (end = strchr(end, '/')); end++) {
        *(char *)mempcpy(directory, path, (size_t)(end - path)) = '\0';
        if (rule_matches(rule, directory))
            return true;
    }
    return rule_matches(rule, path);
}

Match patterns_match(const Patterns *patterns, const char *path, size_t above) {
    Buffer rules = patterns->rules;
    Match match = MATCH_NONE;

    for (const Record *rule; (rule = records_first(&rules)); rules.start += rule->size)
        if (rule->value != match && rule_covers(rule, path, above))
            match = (Match)rule->value;
    return match;
}

void patterns_free(Patterns *patterns) {
    buffer_free(&patterns->rules);
}
