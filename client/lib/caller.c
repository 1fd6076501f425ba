#include "lib/caller.h"

#include <fcntl.h>

#include "proto/base/macros.h"

ProtobufCBinaryData caller_directory(char storage[static PATH_MAX]) {
    return bytes_of_string(getcwd(storage, PATH_MAX) ? storage : "");
}

/* umask(2) reads it only by changing it, which would race with the program's other threads. */
mode_t caller_umask(void) {
    static const char label[] = "\nUmask:";
    char status[256] = "";

    AUTO_CLOSE int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    const char *line = read(fd, status, sizeof(status) - 1) > 0 ? strstr(status, label) : NULL;
    return line ? (mode_t)strtoul(line + strlen(label), NULL, 8) : 077;
}

char *caller_zone(void) {
    return getenv("TZ") ?: "";
}
