#include "kinds/watch/ignore.h"

#include <fnmatch.h>
#include <string.h>

#include "proto/limits.h"

const char *ignore_check(const Pb__Watch *watch) {
    if (watch->n_ignore > LIMIT_WATCH_IGNORE)
        return "there are more than 256 patterns to ignore";
    for (size_t i = 0; i < watch->n_ignore; i++) {
        ProtobufCBinaryData pattern = watch->ignore[i];
        if (pattern.len == 0 || pattern.len > LIMIT_NAME || memchr(pattern.data, '\0', pattern.len))
            return "a pattern to ignore is empty, is longer than 1 KiB or contains a NUL byte";
        if (pattern.data[0] == '!' || memmem(pattern.data, pattern.len, "**", 2))
            return "a pattern to ignore cannot use ! or **; one with no slash holds at any depth";
    }
    return NULL;
}

static size_t without_last_slashes(ProtobufCBinaryData text) {
    while (text.len > 0 && text.data[text.len - 1] == '/')
        text.len--;
    return text.len;
}

static const char *from_root(const char *pattern) {
    while (*pattern == '/' || (pattern[0] == '.' && pattern[1] == '/'))
        pattern++;
    return pattern;
}

/* A shell completes a pattern to "src/gen" when "src" is watched, so that form counts too. */
static bool matches_path(const char *pattern, ProtobufCBinaryData watched, const char *below) {
    size_t length = without_last_slashes(watched);

    return fnmatch(from_root(pattern), below, FNM_PATHNAME) == 0 ||
           (strncmp(pattern, (const char *)watched.data, length) == 0 && pattern[length] == '/' &&
            fnmatch(from_root(pattern + length), below, FNM_PATHNAME) == 0);
}

bool ignore_matches(const Pb__Watch *watch, const char *below) {
    const char *slash = strrchr(below, '/');
    char pattern[LIMIT_NAME + 1];

    for (size_t i = 0; i < watch->n_ignore; i++) {
        size_t length = without_last_slashes(watch->ignore[i]);
        *(char *)mempcpy(pattern, watch->ignore[i].data, length) = '\0';
        if (strchr(pattern, '/') ? matches_path(pattern, watch->path, below)
                                 : fnmatch(pattern, slash ? slash + 1 : below, 0) == 0)
            return true;
    }
    return false;
}
