/* Unix stream sockets, at paths of any length. The descriptors are close-on-exec. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

/* `flags` is 0 or SOCK_NONBLOCK. */
int socket_connect(const char *path, int flags);

/* Non-blocking. It replaces a socket on which nobody listens, and nothing else. */
int socket_listen(const char *path, mode_t mode);

/* The uid is -1 if it cannot be had. */
struct ucred socket_peer(int fd);

static inline bool socket_peer_is_us(int fd) {
    return socket_peer(fd).uid == geteuid();
}
