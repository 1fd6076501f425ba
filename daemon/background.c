#include "background.h"

#include <errno.h>
#include <fcntl.h>

#include "common/macros.h"

static int readiness = -1;

void background_drop_descriptors(void) {
    closefrom(STDERR_FILENO + 1);
}

int background_enter(void) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    pid_t child = fork();
    if (child < 0)
        return -errno;

    if (child > 0) {
        char ready;
        close(ends[1]);
        _exit(TEMP_FAILURE_RETRY(read(ends[0], &ready, 1)) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    close(ends[0]);
    readiness = ends[1];
    return setsid() < 0 ? -errno : 0;
}

int background_ready(void) {
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_CLOSE int ready = fd_take(&readiness);

    if (null < 0)
        return -errno;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            return -errno;
    if (write(ready, "", 1) < 0 && errno != EPIPE)
        return -errno;
    return 0;
}
