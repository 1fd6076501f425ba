#include "lib/connection/caller.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>

#include "common/macros.h"

/* A shell writes no dots into $PWD, and a path through a process means another in the daemon. */
static bool is_lasting_path(const char *path) {
    static const char *const others[] = {"*/.", "*/..", "/proc", "/dev/fd"};

    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        if (fnmatch(others[i], path, FNM_LEADING_DIR) == 0)
            return false;
    return *path == '/' && strlen(path) < PATH_MAX;
}

static bool names_working_directory(const char *path) {
    struct stat named, working;

    return stat(path, &named) == 0 && stat(".", &working) == 0 && named.st_dev == working.st_dev &&
           named.st_ino == working.st_ino;
}

ProtobufCBinaryData caller_directory(char storage[static PATH_MAX]) {
    const char *spelled = getenv("PWD");

    if (!getcwd(storage, PATH_MAX))
        return bytes_of_string("");
    if (spelled && strcmp(spelled, storage) != 0 && is_lasting_path(spelled) &&
        names_working_directory(spelled))
        memcpy(storage, spelled, strlen(spelled) + 1);
    return bytes_of_string(storage);
}

/* umask(2) reads it only by changing it, which would race with the program's other threads. */
mode_t caller_umask(void) {
    static const char label[] = "\nUmask:";
    char status[256] = "";

    if (__libc_single_threaded) {
        mode_t mask = umask(077);
        umask(mask);
        return mask;
    }
    AUTO_CLOSE int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    const char *line = read(fd, status, sizeof(status) - 1) > 0 ? strstr(status, label) : NULL;
    return line ? (mode_t)strtoul(line + strlen(label), NULL, 8) : 077;
}

char *caller_zone(void) {
    char *zone = getenv("TZ");
    return zone ? zone : "";
}
