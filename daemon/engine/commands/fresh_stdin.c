#include "engine/commands/fresh_stdin.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "common/fd_list.h"
#include "common/macros.h"

static int send_descriptor(int socket, int fd) {
    FdLists fd_lists = {0};
    Buffer out = {0};

    FdList *fd_list = fd_list_new(&fd, 1);
    if (!fd_list)
        return -errno;
    fd_lists_attach(&fd_lists, &out, fd_list);
    int r = buffer_append(&out, "", 1);
    if (r == 0)
        r = fd_lists_send(&fd_lists, &out, socket, MSG_DONTWAIT);
    fd_lists_clear(&fd_lists);
    buffer_free(&out);
    return r;
}

int fresh_stdin_open(int socket) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    int r = send_descriptor(socket, writing);
    return r < 0 ? r : fd_take(&reading);
}
