#include "common/process/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/macros.h"

#define DEFAULT_PATH "/bin:/usr/bin" /* that of execvp() */

typedef struct Search {
    char **argv, **environment;
    void (*before_exec)(const Program *);
    Program *first;
} Search;

int exec_input_file(const void *bytes, size_t size) {
    AUTO_CLOSE int fd = memfd_create("stdin", MFD_CLOEXEC);
    ssize_t written = fd < 0 ? -1 : pwrite(fd, bytes, size, 0);
    if (written < 0)
        return -errno;
    return (size_t)written == size ? fd_take(&fd) : -ENOSPC;
}

int exec_lead_tree(TreeScope scope, const int streams[static EXEC_STREAMS]) {
    sigset_t none;

    if (scope == TREE_SESSION && setsid() < 0)
        return -errno;
    if (scope == TREE_GROUP && setpgid(0, 0) < 0)
        return -errno;
    for (int i = 0; i < EXEC_STREAMS; i++)
        if (streams[i] >= 0 && dup2(streams[i], i) < 0)
            return -errno;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return 0;
}

static void read_first_line(const char *path, Program *program) {
    char line[BINPRM_BUF_SIZE];

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, line, sizeof(line) - 1);
    if (size < 2 || line[0] != '#' || line[1] != '!')
        return;
    line[size] = '\0';
    program->has_carriage_return = line[strcspn(line, "\n") - 1] == '\r';

    const char *interpreter = line + 2 + strspn(line + 2, " \t");
    memcpy(program->interpreter, interpreter, strcspn(interpreter, " \t\n"));
}

static int try_file(const Search *search, const char *path) {
    Program program = {.exists = true};
    struct stat status;

    if (stat(path, &status) < 0 || access(path, X_OK) < 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return EACCES;
    read_first_line(path, &program);
    if (!search->first->exists)
        *search->first = program;
    if (search->before_exec)
        search->before_exec(&program);
    execvpe(path, search->argv, search->environment); /* gives a script with no "#!" to the shell */
    return errno;
}

static const char *path_of(char **environment) {
    for (; *environment; environment++)
        if (strncmp(*environment, "PATH=", strlen("PATH=")) == 0)
            return *environment + strlen("PATH=");
    return DEFAULT_PATH;
}

static int try_folder(const Search *search, const char *folder, size_t length) {
    const char *name = search->argv[0];
    char path[PATH_MAX];

    if (length + strlen(name) + sizeof("./") > sizeof(path))
        return ENOENT;
    char *end = length > 0 ? mempcpy(path, folder, length) : stpcpy(path, ".");
    stpcpy(stpcpy(end, "/"), name);
    return try_file(search, path);
}

static bool is_not_there(int error) {
    return error == ENOENT || error == ENOTDIR || error == ESTALE || error == ENODEV ||
           error == ETIMEDOUT;
}

int exec_program(char **argv, char **environment, void (*before_exec)(const Program *),
                 Program *ret) {
    Search search = {argv, environment, before_exec, ret};
    int result = ENOENT;

    *ret = (Program){0};
    if (*argv[0] == '\0' || strchr(argv[0], '/'))
        return try_file(&search, argv[0]);
    for (const char *folder = path_of(environment);; folder++) {
        size_t length = strcspn(folder, ":");
        int error = try_folder(&search, folder, length);
        if (error == EACCES)
            result = EACCES;
        else if (!is_not_there(error))
            return error;
        folder += length;
        if (*folder == '\0')
            return result;
    }
}
