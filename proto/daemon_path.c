#include "proto/daemon_path.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *daemon_path(char path[static PATH_MAX]) {
    struct stat program, daemon;

    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof(DAEMON));
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return DAEMON;
    memcpy(slash + 1, DAEMON, sizeof(DAEMON));
    bool beside = stat("/proc/self/exe", &program) == 0 && lstat(path, &daemon) == 0 &&
                  daemon.st_uid == program.st_uid && access(path, X_OK) == 0;
    return beside ? path : DAEMON;
}
