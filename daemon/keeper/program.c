#include "keeper/program.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base/macros.h"

#define DEFAULT_PATH "/bin:/usr/bin" /* that of execvp() */

static bool is_executable(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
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

static bool inspect_file(const char *path, Program *program) {
    program->exists = is_executable(path);
    if (program->exists)
        read_first_line(path, program);
    return program->exists;
}

void program_inspect(const char *name, Program *ret) {
    char path[PATH_MAX];

    *ret = (Program){0};
    if (strchr(name, '/')) {
        inspect_file(name, ret);
        return;
    }
    for (const char *folder = getenv("PATH") ?: DEFAULT_PATH;; folder++) {
        size_t length = strcspn(folder, ":");
        if (length + strlen(name) + sizeof("/") <= sizeof(path)) {
            char *end = mempcpy(path, folder, length);
            if (length > 0)
                *end++ = '/';
            memcpy(end, name, strlen(name) + 1);
            if (inspect_file(path, ret))
                return;
        }
        folder += length;
        if (*folder == '\0')
            return;
    }
}
