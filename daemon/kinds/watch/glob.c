#include "kinds/watch/glob.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

/* The "]" that closes it, or NULL. */
static const char *closing_bracket(const char *open) {
    const char *next = open + 1;

    if (*next == '!' || *next == '^')
        next++;
    if (*next == ']')
        next++;
    for (; *next && *next != ']'; next++) {
        const char *close = next[0] == '[' && next[1] == ':' ? strchr(next + 2, ']') : NULL;
        if (close && close > next + 2 && close[-1] == ':')
            next = close;
        else if (*next == '\\' && next[1])
            next++;
    }
    return *next ? next : NULL;
}

bool glob_is_complete(const char *glob) {
    for (; *glob; glob++) {
        if (*glob == '\\' && glob[1])
            glob++;
        else if (*glob == '[')
            glob = closing_bracket(glob);
        if (!glob)
            return false;
    }
    return true;
}

/* Of the glob's first name. Gives the next in `ret_rest`, or NULL. */
static size_t split_glob(const char *glob, const char **ret_rest) {
    const char *end = glob;

    for (; *end && *end != '/'; end++) {
        const char *close = *end == '[' ? closing_bracket(end) : NULL;
        if (end[0] == '\\' && end[1] == '/') {
            *ret_rest = end + 2;
            return (size_t)(end - glob);
        }
        if (close)
            end = close;
        else if (*end == '\\' && end[1])
            end++;
    }
    *ret_rest = *end ? end + 1 : NULL;
    return (size_t)(end - glob);
}

static const char *next_name(const char *path) {
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

static bool first_name_matches(const char *glob, size_t length, const char *path) {
    char name[PATH_MAX];

    if (length >= sizeof(name))
        return false;
    *(char *)mempcpy(name, glob, length) = '\0';
    return fnmatch(name, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

/* Only the latest two stars ever need to take more, so no glob makes it slow. */
bool glob_match(const char *glob, const char *path) {
    const char *after_stars = NULL, *not_taken = NULL, *rest = NULL;

    while (path) {
        size_t length = glob ? split_glob(glob, &rest) : 0;
        if (length >= 2 && strspn(glob, "*") == length) {
            if (!rest)
                return true;
            glob = after_stars = rest;
            not_taken = path;
        } else if (glob && first_name_matches(glob, length, path)) {
            glob = rest;
            path = next_name(path);
        } else if (after_stars) {
            glob = after_stars;
            path = not_taken = next_name(not_taken);
        } else {
            return false;
        }
    }
    return !glob;
}
