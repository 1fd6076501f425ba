#include "kinds/watch/gitignore.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "kinds/watch/git_config.h"
#include "kinds/watch/glob.h"
#include "proto/limits.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A rule's key. Its value is the length of the directory from which it counts. */
enum {
    RULE_NEGATED = 1,
    RULE_DIRECTORY = 2,
    RULE_ANCHORED = 4,
};

typedef struct Followed {
    Route route;
    GitIgnore *ignore;
    List link;
} Followed;

/* ---- Files ---- */

/* Empty, and so no file's, if it is too long. */
__attribute__((format(printf, 2, 3))) static const char *make_path(char ret[static PATH_MAX],
                                                                   const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    if (vsnprintf(ret, PATH_MAX, format, arguments) >= PATH_MAX)
        *ret = '\0';
    va_end(arguments);
    return ret;
}

static const char *path_from(char ret[static PATH_MAX], const char *directory, const char *path) {
    if (*path == '/')
        return make_path(ret, "%s", path);
    return make_path(ret, "%s/%s", directory, path);
}

static void on_followed_event(Route *route, uint32_t mask, bool at_end) {
    GitIgnore *ignore = CONTAINER_OF(route, Followed, route)->ignore;

    if (mask & (IN_ENTRIES | IN_CLOSE_WRITE))
        ignore->changed(ignore->owner);
}

static void follow(GitIgnore *ignore, const char *path) {
    Scan *scan = ignore->sources->scan;
    Followed *followed = scan_alloc(scan, sizeof(*followed));

    if (!followed) {
        scan_fail(scan, -ENOMEM);
        return;
    }
    followed->ignore = ignore;
    followed->route = (Route){.sources = ignore->sources,
                              .notify = on_followed_event,
                              .hops = LIST_INIT(followed->route.hops)};
    list_append(&ignore->followed, &followed->link);
    int r = route_follow(&followed->route, path);
    if (r == -ENOMEM || r == -ENOSPC)
        scan_fail(scan, r);
}

static char *read_text(Scan *scan, int fd, Buffer *text) {
    struct stat status;

    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    if ((uint64_t)status.st_size > LIMIT_GIT_FILE) {
        scan_refuse(scan, "a .gitignore or a file of git's settings is larger than 1 MiB");
        return NULL;
    }
    char *start = buffer_reserve(text, (size_t)status.st_size + 1);
    ssize_t size = start ? read(fd, start, (size_t)status.st_size) : -1;
    if (size < 0) {
        scan_fail(scan, start ? -errno : -ENOMEM);
        return NULL;
    }
    start[size] = '\0';
    if (strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        start += strlen(BYTE_ORDER_MARK);
    return start;
}

/* As for git, a file that may not be read is none. */
static char *read_file(Scan *scan, const char *path, int flags, Buffer *text) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);

    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
            scan_fail(scan, -errno);
        return NULL;
    }
    char *start = read_text(scan, fd, text);
    close(fd);
    return start;
}

static char *read_followed(void *context, const char *path, Buffer *text) {
    GitIgnore *ignore = context;

    if (*path != '/')
        return NULL;
    follow(ignore, path);
    return read_file(ignore->sources->scan, path, 0, text);
}

/* ---- Rules ---- */

static void trim_line(char *line) {
    char *end = strchr(line, '\0'), *kept = line;

    if (end > line && end[-1] == '\r')
        end[-1] = '\0';
    for (char *next = line; *next; next++) {
        if (*next == '\\' && next[1])
            kept = ++next + 1;
        else if (*next != ' ')
            kept = next + 1;
    }
    *kept = '\0';
}

static int add_rule(Buffer *rules, char *line, const char *directory) {
    int flags = 0;

    trim_line(line);
    if (*line == '#')
        return 0;
    if (*line == '!') {
        flags |= RULE_NEGATED;
        line++;
    }
    char *end = strchr(line, '\0');
    if (end > line && end[-1] == '/') {
        flags |= RULE_DIRECTORY;
        end[-1] = '\0';
    }
    if (strchr(line, '/'))
        flags |= RULE_ANCHORED;
    if (*line == '/')
        line++;
    if (!*line || !glob_is_complete(line))
        return 0;
    return records_add(rules, flags, (uint32_t)strlen(directory), line);
}

static void add_rules(GitIgnore *ignore, char *text, const char *directory) {
    for (char *line; (line = strsep(&text, "\n"));)
        scan_fail(ignore->sources->scan, add_rule(&ignore->rules, line, directory));
}

static void add_followed(GitIgnore *ignore, const char *path, const char *directory) {
    AUTO_BUFFER Buffer text = {0};
    add_rules(ignore, read_followed(ignore, path, &text), directory);
}

static void add_gitignore(GitIgnore *ignore, const char *directory, bool is_above) {
    AUTO_BUFFER Buffer text = {0};
    char path[PATH_MAX];

    if (*path_from(path, directory, ".gitignore") && is_above)
        follow(ignore, path);
    add_rules(ignore, read_file(ignore->sources->scan, path, O_NOFOLLOW, &text), directory);
}

/* ---- Repositories. The root directory is "" here. ---- */

static bool is_top(const char *directory) {
    char path[PATH_MAX];
    return access(path_from(path, directory, ".git"), F_OK) == 0;
}

/* Leaves `directory` as it is if that is in no repository. */
static void go_to_top(char directory[static PATH_MAX]) {
    char above[PATH_MAX];

    make_path(above, "%s", directory);
    while (!is_top(above)) {
        if (!*above)
            return;
        *strrchr(above, '/') = '\0';
    }
    make_path(directory, "%s", above);
}

/* Sets `target` if `base`/`name` is a file that has a path after `prefix`. */
static void read_pointer(Scan *scan, const char *base, const char *name, const char *prefix,
                         char target[static PATH_MAX]) {
    AUTO_BUFFER Buffer file = {0};
    char path[PATH_MAX];

    char *text = read_file(scan, path_from(path, base, name), 0, &file);
    if (!text || strncmp(text, prefix, strlen(prefix)) != 0)
        return;
    text[strcspn(text, "\r\n")] = '\0';
    make_path(target, "%s", path_from(path, base, text + strlen(prefix)));
}

/* A submodule's and a worktree's are elsewhere. */
static void find_git_directory(Scan *scan, const char *top, char ret[static PATH_MAX]) {
    path_from(ret, top, ".git");
    read_pointer(scan, top, ".git", "gitdir: ", ret);
    read_pointer(scan, ret, "commondir", "", ret);
}

/* The client's if it has sent its environment, or else the daemon's. "" if it is not set. */
static const char *variable(const Caller *caller, const char *name) {
    size_t length = strlen(name);

    if (!caller || caller->spec->n_environment == 0) {
        const char *value = getenv(name);
        return value ? value : "";
    }
    for (size_t i = 0; i < caller->spec->n_environment; i++) {
        ProtobufCBinaryData entry = caller->spec->environment[i];
        if (entry.len > length && entry.data[length] == '=' && !memcmp(entry.data, name, length))
            return (const char *)entry.data + length + 1;
    }
    return "";
}

static void add_excludes(GitIgnore *ignore, const char *top, const Caller *caller) {
    GitConfig config = {.home = variable(caller, "HOME"), .read = read_followed, .context = ignore};
    const char *config_home = variable(caller, "XDG_CONFIG_HOME");
    char git[PATH_MAX], settings[PATH_MAX], path[PATH_MAX];

    if (*config_home)
        path_from(settings, config_home, "git");
    else
        path_from(settings, config.home, ".config/git");
    find_git_directory(ignore->sources->scan, top, git);

    path_from(config.excludes_file, settings, "ignore");
    git_config_read(&config, "/etc/gitconfig");
    git_config_read(&config, path_from(path, settings, "config"));
    git_config_read(&config, path_from(path, config.home, ".gitconfig"));
    git_config_read(&config, path_from(path, git, "config"));
    if (*config.excludes_file)
        add_followed(ignore, path_from(path, top, config.excludes_file), top);
    add_followed(ignore, path_from(path, git, "info/exclude"), top);
}

/* From the weakest rules to the strongest. */
static void add_all_above(GitIgnore *ignore, const char *directory, const Caller *caller) {
    char above[PATH_MAX];

    make_path(above, "%s", directory);
    go_to_top(above);
    add_excludes(ignore, above, caller);
    for (const char *end = directory + strlen(above); *end; end = strchrnul(end + 1, '/'))
        add_gitignore(ignore, make_path(above, "%.*s", (int)(end - directory), directory), true);
}

GitIgnore *gitignore_read(const GitIgnore *blank, GitPlace place) {
    const char *directory = strcmp(place.directory, "/") == 0 ? "" : place.directory;
    Scan *scan = blank->sources->scan;

    GitIgnore *ignore = scan_alloc(scan, sizeof(*ignore));
    if (!ignore) {
        scan_fail(scan, -ENOMEM);
        return NULL;
    }
    *ignore = *blank;
    list_init(&ignore->followed);
    ignore->is_top = place.is_watched_path || is_top(directory);
    if (ignore->is_top)
        add_all_above(ignore, directory, place.caller);
    add_gitignore(ignore, directory, false);
    scan->memory += buffer_size(&ignore->rules);
    if (ignore->is_top || records_first(&ignore->rules))
        return ignore;
    gitignore_free(ignore);
    return NULL;
}

void gitignore_free(GitIgnore *ignore) {
    if (!ignore)
        return;
    Scan *scan = ignore->sources->scan;
    for (Followed *followed; (followed = LIST_POP(&ignore->followed, Followed, link));) {
        route_clear(&followed->route);
        scan_free(scan, followed, sizeof(*followed));
    }
    scan->memory -= buffer_size(&ignore->rules);
    buffer_free(&ignore->rules);
    scan_free(scan, ignore, sizeof(*ignore));
}

bool gitignore_depends_on(const char *name, uint32_t mask) {
    return mask & (IN_ENTRIES | IN_CLOSE_WRITE) &&
           (strcmp(name, ".gitignore") == 0 || strcmp(name, ".git") == 0);
}

Match gitignore_match(const GitIgnore *ignore, const char *path, bool is_directory) {
    const char *name = strrchr(path, '/') + 1;
    Buffer rules = ignore->rules;
    Match match = MATCH_NONE;

    for (const Record *rule; (rule = records_first(&rules)); rules.start += rule->size) {
        Match outcome = rule->key & RULE_NEGATED ? MATCH_NEGATED : MATCH_PLAIN;
        if (outcome == match || (rule->key & RULE_DIRECTORY && !is_directory))
            continue;
        if (glob_match(rule->text, rule->key & RULE_ANCHORED ? path + rule->value + 1 : name))
            match = outcome;
    }
    return match;
}
