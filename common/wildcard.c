#include "common/wildcard.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool has_wildcard(const char *name) {
    return strpbrk(name, "*?") || fnmatch("*\\[?*]*", name, 0) == 0 ||
           fnmatch("*{*,*}*", name, 0) == 0;
}

static bool is_missing(const char *path) {
    struct stat status;
    return lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

const char *wildcard_check_path(const char *path, size_t spelled) {
    char prefix[PATH_MAX];
    size_t first = strlen(path) - spelled;

    for (size_t start = first, end; path[start]; start = end + strspn(path + end, "/")) {
        end = start + strcspn(path + start, "/");
        if (end >= sizeof(prefix))
            break;
        snprintf(prefix, sizeof(prefix), "%.*s", (int)end, path);
        if (start == first && strcmp(prefix + start, "~") == 0 && is_missing(prefix))
            return "only a shell expands ~, and not in quotes; write the home directory out";
        if (has_wildcard(prefix + start) && is_missing(prefix))
            return "a watch takes a path and not a pattern, and no file has that name; watch the "
                   "directory";
    }
    return NULL;
}
