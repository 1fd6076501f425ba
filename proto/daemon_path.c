#include "proto/daemon_path.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *program_path(const char *name, char path[static PATH_MAX]) {
    struct stat program, other;
    size_t size = strlen(name) + 1;

    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - size);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return name;
    memcpy(slash + 1, name, size);
    bool beside = stat("/proc/self/exe", &program) == 0 && lstat(path, &other) == 0 &&
                  other.st_uid == program.st_uid && access(path, X_OK) == 0;
    return beside ? path : name;
}

const char *daemon_path(char path[static PATH_MAX]) {
    return program_path(DAEMON, path);
}
