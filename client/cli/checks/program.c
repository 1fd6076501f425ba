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
static int check_file(const char *path) {
    struct stat status;

    if (stat(path, &status) < 0)
        return -errno;
    if (S_ISDIR(status.st_mode))
        return -EISDIR;
    if (!S_ISREG(status.st_mode) || access(path, X_OK) < 0)
        return -EACCES;
    return 0;
}

static int search_path(const char *name, char path[static PATH_MAX]) {
    const char *folder = getenv("PATH");

    if (!folder)
        folder = DEFAULT_PATH;
    for (;;) {
        int length = (int)strcspn(folder, ":");
        if (length == 0)
            snprintf(path, PATH_MAX, "./%s", name);
        else
            snprintf(path, PATH_MAX, "%.*s/%s", length, folder, name);
        if (check_file(path) == 0)
            return 0;
        if (folder[length] == '\0')
            return -ENOENT;
        folder += length + 1;
    }
}

int program_find(const char *name, char path[static PATH_MAX]) {
    if (!strchr(name, '/'))
        return search_path(name, path);
    snprintf(path, PATH_MAX, "%s", name);
    return check_file(name);
}

bool program_exists(const char *name) {
    char path[PATH_MAX];
    return program_find(name, path) == 0;
}

static bool is_shell_code(const char *name) {
    static const char *const builtins[] = {".", "cd", "exec", "export", "for", "if", "source"};

    for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
        if (strcmp(name, builtins[i]) == 0)
            return true;
    return strpbrk(name, SHELL_SYNTAX) && access(name, F_OK) < 0;
}

static void suggest_shell(const char *name, char *warning) {
    snprintf(warning, PROGRAM_WARNING,
             "warning: there is no program \"%.200s\"; for a line of shell, use -c 'STRING'", name);
}

static void check_interpreter(const char *path, char *warning) {
    char line[FIRST_LINE + 1] = "";

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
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
    int r = *interpreter ? check_file(interpreter) : 0;
    if (r < 0)
        snprintf(warning, PROGRAM_WARNING, "warning: cannot run %s, the interpreter of %s: %s",
                 interpreter, path, strerror(-r));
}

void program_check(const char *name, char warning[static PROGRAM_WARNING]) {
    char path[PATH_MAX];

    int r = program_find(name, path);
    if (r == 0)
        check_interpreter(path, warning);
    else if (r == -EACCES && access(name, F_OK) == 0)
        snprintf(warning, PROGRAM_WARNING, "warning: %s is not executable; see chmod +x", name);
    else if (r == -ENOENT && !strchr(name, '/') && check_file(name) == 0)
        snprintf(warning, PROGRAM_WARNING,
                 "warning: %s is not on PATH; for the one here, write ./%s", name, name);
    else if (is_shell_code(name))
        suggest_shell(name, warning);
    else if (!strchr(name, '/'))
        snprintf(warning, PROGRAM_WARNING, "warning: there is no program \"%.200s\" on PATH", name);
    else
        snprintf(warning, PROGRAM_WARNING, "warning: cannot run %s: %s", name, strerror(-r));
}

void program_check_for_shell(const char *name, char warning[static PROGRAM_WARNING]) {
    if (is_shell_code(name) && !program_exists(name))
        suggest_shell(name, warning);
}
