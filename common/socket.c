#include "common/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/macros.h"

typedef int Attach(int fd, __CONST_SOCKADDR_ARG address, socklen_t size);

/* An address holds 107 bytes, so a longer path goes through a descriptor of its directory. */
static int attach_at(int fd, Attach *attach, const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int room = sizeof(address.sun_path);
    const char *name = strrchr(path, '/');
    AUTO_CLOSE int directory = -1;

    int length = snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    if (length >= room && name) {
        char parent[PATH_MAX];
        snprintf(parent, sizeof(parent), "%.*s/", (int)(name - path), path);
        directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (directory < 0)
            return -errno;
        length = snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d%s",
                          directory, name);
    }
    if (length >= room)
        return -ENAMETOOLONG;
    if (TEMP_FAILURE_RETRY(attach(fd, (struct sockaddr *)&address, sizeof(address))) < 0)
        return -errno;
    return 0;
}

int socket_connect(const char *path, int flags) {
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd < 0)
        return -errno;
    int r = attach_at(fd, connect, path);
    if (r < 0)
        return r;
    return fd_take(&fd);
}

static bool is_stale_socket(const char *path) {
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return false;
    AUTO_CLOSE int fd = socket_connect(path, SOCK_NONBLOCK);
    return fd == -ECONNREFUSED;
}

int socket_listen(const char *path, mode_t mode) {
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* The file takes the socket's mode, so there is no moment at which it is wider. */
    if (fd < 0 || fchmod(fd, mode) < 0)
        return -errno;
    int r = attach_at(fd, bind, path);
    if (r == -EADDRINUSE && is_stale_socket(path) && unlink(path) == 0)
        r = attach_at(fd, bind, path);
    if (r < 0)
        return r;
    if (listen(fd, SOMAXCONN) < 0)
        return -errno;
    return fd_take(&fd);
}

struct ucred socket_peer(int fd) {
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof(peer);
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}
