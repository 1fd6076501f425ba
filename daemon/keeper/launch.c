/* In the daemon: finding the keeper of its state folder, or starting one. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/socket.h"
#include "keeper/keeper.h"
#include "keeper/ledger.h"
#include "proto/log.h"
#include "state/folder.h"

/* It gets its socket ready-made, so that we can connect without waiting for it. */
static int spawn_keeper(const char *socket_path) {
    char *argv[] = {KEEPER_NAME, (char *)state_folder_name(), NULL}; /* the name is for ps(1) */
    posix_spawn_file_actions_t actions;
    pid_t ignored;

    AUTO_CLOSE int listener = socket_listen(socket_path, S_IRUSR | S_IWUSR);
    if (listener < 0)
        return listener;

    /* Opened anew, since a duplicate would hold the daemon's lock. */
    AUTO_CLOSE int folder = openat(state_folder_fd(), ".", O_PATH | O_CLOEXEC);
    if (folder < 0)
        return -errno;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, listener, KEEPER_LISTENER_FD);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&actions, folder, KEEPER_FOLDER_FD);
    if (!error)
        error = posix_spawn(&ignored, "/proc/self/exe", &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -error;
}

int keeper_connect(void) {
    char path[PATH_MAX];
    Fault ignored;

    snprintf(path, sizeof(path), "%s/" KEEPER_SOCKET, state_folder_path());
    int fd = socket_connect(path, SOCK_NONBLOCK);
    if (fd != -ENOENT && fd != -ECONNREFUSED)
        return fd;
    if (fd == -ENOENT && ledger_is_locked(state_folder_fd()))
        return -ENOTCONN;
    int r = state_folder_verify(&ignored);
    if (r == 0)
        r = spawn_keeper(path);
    return r < 0 ? r : socket_connect(path, SOCK_NONBLOCK);
}

void keeper_explain(int error, Fault *fault) {
    if (error == ENOTCONN)
        fault_set(fault, error,
                  "cannot reach the keeper process: its socket %s/" KEEPER_SOCKET
                  " was removed. Work goes on when it has made another, or its commands have ended",
                  state_folder_name());
    else
        fault_system(fault, error, "cannot reach the keeper process at %s/" KEEPER_SOCKET,
                     state_folder_name());
}

int keeper_highest_job(uint64_t *highest, Fault *fault) {
    int r = ledger_highest_job(state_folder_fd(), highest);
    if (r == 0)
        r = log_highest_job(state_folder_path(), highest);
    if (r < 0)
        fault_system(fault, -r, "cannot read the ledger and the logs in %s", state_folder_name());
    return r;
}
