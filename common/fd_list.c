#include "common/fd_list.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "common/macros.h"

typedef union Control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(LIMIT_DESCRIPTORS * sizeof(int))];
} Control;

_Static_assert(sizeof(Control) == CMSG_LEN(LIMIT_DESCRIPTORS * sizeof(int)),
               "the kernel would fill padding with more descriptors than a list holds");

FdList *fd_list_new(const int *fds, unsigned count) {
    if (count == 0 || count > LIMIT_DESCRIPTORS) {
        errno = EINVAL;
        return NULL;
    }
    FdList *fd_list = calloc(1, sizeof(*fd_list));
    while (fd_list && fd_list->count < count) {
        int copy = fcntl(fds[fd_list->count], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (copy < 0) {
            int error = errno;
            fd_list_free(fd_list);
            errno = error;
            return NULL;
        }
        fd_list->fds[fd_list->count++] = copy;
    }
    return fd_list;
}

void fd_list_spoil(FdList *fd_list, int error) {
    while (fd_list->count > 0)
        fd_close(&fd_list->fds[--fd_list->count]);
    fd_list->error = error;
}

void fd_list_free(FdList *fd_list) {
    if (!fd_list)
        return;
    fd_list_spoil(fd_list, 0);
    free(fd_list);
}

void fd_lists_push(FdLists *fd_lists, FdList *fd_list) {
    fd_list->next = NULL;
    if (fd_lists->first)
        fd_lists->last->next = fd_list;
    else
        fd_lists->first = fd_list;
    fd_lists->last = fd_list;
}

FdList *fd_lists_pop(FdLists *fd_lists) {
    FdList *fd_list = fd_lists->first;
    if (fd_list)
        fd_lists->first = fd_list->next;
    return fd_list;
}

void fd_lists_clear(FdLists *fd_lists) {
    while (fd_lists->first)
        fd_list_free(fd_lists_pop(fd_lists));
}

void fd_lists_attach(FdLists *fd_lists, const Buffer *out, FdList *fd_list) {
    fd_list->position = fd_lists->moved + buffer_size(out);
    fd_lists_push(fd_lists, fd_list);
}

static ssize_t send_with(const FdList *fd_list, int socket, struct iovec *bytes, int flags) {
    size_t size = fd_list->count * sizeof(int);
    Control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = bytes,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(size)};

    control.header.cmsg_len = CMSG_LEN(size);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(control.bytes + CMSG_LEN(0), fd_list->fds, size);
    return sendmsg(socket, &message, flags);
}

int fd_lists_send(FdLists *fd_lists, Buffer *out, int socket, int flags) {
    const FdList *first = fd_lists->first;
    bool due = first && first->position == fd_lists->moved;
    const FdList *later = due ? first->next : first;
    struct iovec bytes = {buffer_data(out),
                          later ? (size_t)(later->position - fd_lists->moved) : buffer_size(out)};

    ssize_t size;
    if (due)
        size = send_with(first, socket, &bytes, flags | MSG_NOSIGNAL);
    else
        size = send(socket, bytes.iov_base, bytes.iov_len, flags | MSG_NOSIGNAL);
    if (size < 0)
        return -errno;
    if (due)
        fd_list_free(fd_lists_pop(fd_lists));
    fd_lists->moved += (size_t)size;
    buffer_consume(out, (size_t)size);
    return 0;
}

static int keep_arrival(FdLists *fd_lists, const struct msghdr *message) {
    const Control *control = message->msg_control;
    FdList arrival = {.position = fd_lists->moved};

    if (message->msg_controllen > 0 && control->header.cmsg_type == SCM_RIGHTS) {
        size_t size = control->header.cmsg_len - CMSG_LEN(0);
        memcpy(arrival.fds, control->bytes + CMSG_LEN(0), size);
        arrival.count = (unsigned)(size / sizeof(int));
    }
    if (message->msg_flags & MSG_CTRUNC)
        fd_list_spoil(&arrival, arrival.count == LIMIT_DESCRIPTORS ? ETOOMANYREFS : EMFILE);

    /* One may wait for the rest of its message, and the same read may bring the next one's. */
    if (fd_lists->first && fd_lists->first->next) {
        fd_list_spoil(&arrival, 0);
        return -ETOOMANYREFS;
    }
    FdList *fd_list = malloc(sizeof(*fd_list));
    if (!fd_list) {
        fd_list_spoil(&arrival, 0);
        return -ENOMEM;
    }
    *fd_list = arrival;
    fd_lists_push(fd_lists, fd_list);
    return 0;
}

ssize_t fd_lists_receive(FdLists *fd_lists, Buffer *in, size_t most, int socket, int flags) {
    Control control;
    struct iovec room = {in->bytes + in->end, most};
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};

    ssize_t size = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    if (size < 0)
        return -errno;
    in->end += (size_t)size;
    fd_lists->moved += (size_t)size;
    if (message.msg_controllen == 0 && !(message.msg_flags & MSG_CTRUNC))
        return size;
    int r = keep_arrival(fd_lists, &message);
    return r < 0 ? r : size;
}
