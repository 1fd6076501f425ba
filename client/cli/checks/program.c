#include "cli/checks/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/output/text.h"
#include "common/macros.h"

#define DEFAULT_PATH "/bin:/usr/bin" /* of execvp() */
#define SHELL_SYNTAX " \t\n|&;<>()$`*?=~"

enum {
    FIRST_LINE = 256 /* as much as Linux reads of it */
};

/* 0, or the negative errno value that explains why it cannot be executed. */
static int check_file(const Place *place, const char *name) {
    char storage[PATH_MAX];
    struct stat status;

    const char *path = place_file(place, name, storage);
    if (stat(path, &status) < 0)
        return -errno;
    if (S_ISDIR(status.st_mode))
        return -EISDIR;
    if (!S_ISREG(status.st_mode) || access(path, X_OK) < 0)
        return -EACCES;
    return 0;
}

static bool file_exists(const Place *place, const char *name) {
    char storage[PATH_MAX];
    return access(place_file(place, name, storage), F_OK) == 0;
}

static int search_path(const Place *place, const char *name, char path[static PATH_MAX]) {
    const char *folder = place->path;

    if (!folder)
        folder = DEFAULT_PATH;
    for (;;) {
        int length = (int)strcspn(folder, ":");
        if (length == 0)
            snprintf(path, PATH_MAX, "./%s", name);
        else
            snprintf(path, PATH_MAX, "%.*s/%s", length, folder, name);
        if (check_file(place, path) == 0)
            return 0;
        if (folder[length] == '\0')
            return -ENOENT;
        folder += length + 1;
    }
}

static int find_in(const Place *place, const char *name, char path[static PATH_MAX]) {
    if (!strchr(name, '/'))
        return search_path(place, name, path);
    snprintf(path, PATH_MAX, "%s", name);
    return check_file(place, name);
}

int program_find(const char *name, char path[static PATH_MAX]) {
    return find_in(&(Place){.path = getenv("PATH")}, name, path);
}

bool program_exists(const char *name) {
    char path[PATH_MAX];
    return program_find(name, path) == 0;
}

bool sendmail_exists(const Place *place) {
    char path[PATH_MAX];
    return find_in(place, "sendmail", path) == 0 || check_file(place, "/usr/sbin/sendmail") == 0 ||
           check_file(place, "/usr/lib/sendmail") == 0;
}

static bool is_shell_code(const Place *place, const char *name) {
    static const char *const builtins[] = {".", "cd", "exec", "export", "for", "if", "source"};

    for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
        if (strcmp(name, builtins[i]) == 0)
            return true;
    return strpbrk(name, SHELL_SYNTAX) && !file_exists(place, name);
}

static void suggest_shell(const char *name, char *warning) {
    snprintf(warning, PROGRAM_WARNING,
             "warning: there is no program \"%.200s\"; for a line of shell, use -c 'STRING'", name);
}

static void check_interpreter(const Place *place, const char *path, char *warning) {
    char line[FIRST_LINE + 1] = "", storage[PATH_MAX];

    AUTO_CLOSE int fd = open(place_file(place, path, storage), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || read(fd, line, FIRST_LINE) < 0)
        return;
    if (strncmp(line, UTF8_MARK "#!", strlen(UTF8_MARK "#!")) == 0) {
        snprintf(warning, PROGRAM_WARNING,
                 "warning: a byte-order mark hides the #! line of %s; save it without one", path);
        return;
    }
    if (strncmp(line, "#!", 2) != 0)
        return;
    line[strcspn(line, "\n")] = '\0';
    if (strchr(line, '\r')) {
        snprintf(warning, PROGRAM_WARNING,
                 "warning: the #! line of %s ends with a CR, as on Windows; save it with LF", path);
        return;
    }
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t")] = '\0';
    int r = *interpreter ? check_file(place, interpreter) : 0;
    if (r < 0)
        snprintf(warning, PROGRAM_WARNING, "warning: cannot run %s, the interpreter of %s: %s",
                 interpreter, path, strerror(-r));
}

void program_check(const Place *place, const char *name, char warning[static PROGRAM_WARNING]) {
    char path[PATH_MAX];

    if (place->directory && access(place->directory, X_OK) < 0) {
        snprintf(warning, PROGRAM_WARNING, "warning: cannot enter %s, the directory of --chdir: %s",
                 place->directory, strerror(errno));
        return;
    }
    int r = find_in(place, name, path);
    if (r == 0)
        check_interpreter(place, path, warning);
    else if (r == -EACCES && file_exists(place, name))
        snprintf(warning, PROGRAM_WARNING, "warning: %s is not executable; see chmod +x", name);
    else if (r == -ENOENT && !strchr(name, '/') && check_file(place, name) == 0)
        snprintf(warning, PROGRAM_WARNING,
                 "warning: %s is not on PATH; for the one here, write ./%s", name, name);
    else if (is_shell_code(place, name))
        suggest_shell(name, warning);
    else if (!strchr(name, '/'))
        snprintf(warning, PROGRAM_WARNING, "warning: there is no program \"%.200s\" on PATH", name);
    else
        snprintf(warning, PROGRAM_WARNING, "warning: cannot run %s: %s", name, strerror(-r));
}

void program_check_for_shell(const Place *place, const char *name,
                             char warning[static PROGRAM_WARNING]) {
    char path[PATH_MAX];

    if (is_shell_code(place, name) && find_in(place, name, path) < 0)
        suggest_shell(name, warning);
}
