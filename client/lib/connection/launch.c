#include "lib/connection/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "proto/daemon_path.h"
#include "proto/places.h"

/* A daemon that a command happens to start must not end when that command is cancelled. */
static char **unmarked_environment(void) {
    size_t count = 0, kept = 0;

    while (environ && environ[count])
        count++;
    char **variables = calloc(count + 1, sizeof(*variables));
    for (size_t i = 0; variables && i < count; i++)
        if (strncmp(environ[i], RUN_MARKER, strlen(RUN_MARKER)) != 0)
            variables[kept++] = environ[i];
    return variables;
}

static int spawn_daemon(int error_fd, pid_t *ret) {
    char path[PATH_MAX];
    char *argv[] = {DAEMON, "--background", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;

    char **variables = unmarked_environment();
    if (!variables)
        return -ENOMEM;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, error_fd, STDERR_FILENO);
    if (error == 0)
        error = posix_spawnp(ret, daemon_path(path), &actions, &attributes, argv, variables);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(variables);
    return -error;
}

int launch_daemon(Fault *fault) {
    int ends[2];
    pid_t child = 0;

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fault_system(fault, errno, "cannot start " DAEMON);
    AUTO_CLOSE int complaints = ends[0];
    int r = spawn_daemon(ends[1], &child);
    close(ends[1]);
    if (r < 0)
        return fault_system(fault, -r, "cannot start " DAEMON ", from beside this program or PATH");

    /* The program may reap children itself, so the verdict is what the daemon said. */
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    char complaint[sizeof(fault->message)];
    ssize_t size = read(complaints, complaint, sizeof(complaint));
    if (size <= 0)
        return 0;
    return fault_set(fault, ECONNREFUSED, "cannot start %.*s", (int)size - 1, complaint);
}
