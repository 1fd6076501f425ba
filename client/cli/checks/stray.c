#include "cli/checks/stray.h"

#include <string.h>
#include <sys/stat.h>

#include "cli/checks/program.h"

static bool takes(const Option *option, const char *value) {
    return strcmp(option->value, value) == 0;
}

static bool has_separator(char **words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(words[i], "--") == 0)
            return true;
    return false;
}

static size_t depth_of(const char *path) {
    size_t depth = 0;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        depth++;
    return depth;
}

static bool exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

static bool share_an_extension(const char *first, const char *second) {
    const char *one = strrchr(basename(first), '.'), *other = strrchr(basename(second), '.');
    return one && other && strcmp(one, other) == 0;
}

static bool may_share_a_glob(const char *first, const char *second) {
    /* The command first: it is seldom a file here, and the value may lie on a mount that hangs. */
    if (strcmp(first, second) == 0 || !exists(second) || !exists(first))
        return false;
    return depth_of(first) == depth_of(second) || share_an_extension(first, second);
}

static bool share_a_subfolder(const char *first, const char *second) {
    size_t length = (size_t)(basename(first) - first);
    if (length == 0 || strncmp(first, "./", length) == 0)
        return false;
    return strncmp(first, second, length) == 0;
}

bool stray_follows(const Option *option, const char *value, char **words, size_t count,
                   bool for_shell) {
    bool takes_files = takes(option, "PATH") || takes(option, "PATTERN") || takes(option, "FILE");
    bool takes_many = takes(option, "PATH") || takes(option, "PATTERN") || takes(option, "JOB");

    if (has_separator(words, count))
        return takes_many || may_share_a_glob(value, words[0]) ||
               (!for_shell && !program_exists(words[0]));

    /* With no "--" at all, it takes more to doubt a command. */
    if (!takes_files || !may_share_a_glob(value, words[0]))
        return false;
    return share_an_extension(value, words[0]) || share_a_subfolder(value, words[0]) ||
           !program_exists(words[0]);
}
