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

static int try_file(const char *path, char **argv, char **environment, ExecHook *before_exec,
                    Program *first) {
    Program program = {.exists = true};
    struct stat status;

    if (stat(path, &status) < 0 || access(path, X_OK) < 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return EACCES;
    read_first_line(path, &program);
    if (!first->exists)
        *first = program;
    if (before_exec)
        before_exec(&program);
    execvpe(path, argv, environment); /* gives a script with no "#!" to the shell */
    return errno;
}

static const char *path_of(char **environment) {
    for (; *environment; environment++)
        if (strncmp(*environment, "PATH=", strlen("PATH=")) == 0)
            return *environment + strlen("PATH=");
    return DEFAULT_PATH;
}

static bool is_not_there(int error) {
    return error == ENOENT || error == ENOTDIR || error == ESTALE || error == ENODEV ||
           error == ETIMEDOUT;
}

int exec_program(char **argv, char **environment, ExecHook *before_exec, Program *ret) {
    char path[PATH_MAX];
    int result = ENOENT;

    *ret = (Program){0};
    if (*argv[0] == '\0' || strchr(argv[0], '/'))
        return try_file(argv[0], argv, environment, before_exec, ret);
    for (const char *next = path_of(environment); next;) {
        const char *folder = next, *end = strchrnul(folder, ':');
        size_t length = (size_t)(end - folder);
        next = *end ? end + 1 : NULL;
        if (length + strlen(argv[0]) + sizeof("./") > sizeof(path))
            continue;
        stpcpy(stpcpy(mempcpy(path, folder, length), length > 0 ? "/" : "./"), argv[0]);

        int error = try_file(path, argv, environment, before_exec, ret);
        if (error == EACCES)
            result = EACCES;
        else if (!is_not_there(error))
            return error;
    }
    return result;
}
