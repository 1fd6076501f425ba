#include "proto/base/parcel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "proto/base/macros.h"

typedef union Control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(LIMIT_DESCRIPTORS * sizeof(int))];
} Control;

_Static_assert(sizeof(Control) == CMSG_LEN(LIMIT_DESCRIPTORS * sizeof(int)),
               "the kernel would fill padding with more descriptors than a parcel holds");

Parcel *parcel_new(const int *fds, unsigned count) {
    if (count == 0 || count > LIMIT_DESCRIPTORS) {
        errno = EINVAL;
        return NULL;
    }
    Parcel *parcel = calloc(1, sizeof(*parcel));
    while (parcel && parcel->count < count) {
        int copy = fcntl(fds[parcel->count], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (copy < 0) {
            int error = errno;
            parcel_free(parcel);
            errno = error;
            return NULL;
        }
        parcel->fds[parcel->count++] = copy;
    }
    return parcel;
}

void parcel_spoil(Parcel *parcel, int error) {
    while (parcel->count > 0)
        fd_close(&parcel->fds[--parcel->count]);
    parcel->error = error;
}

void parcel_free(Parcel *parcel) {
    if (!parcel)
        return;
    parcel_spoil(parcel, 0);
    free(parcel);
}

void parcels_push(Parcels *parcels, Parcel *parcel) {
    parcel->next = NULL;
    *(parcels->first ? &parcels->last->next : &parcels->first) = parcel;
    parcels->last = parcel;
}

Parcel *parcels_pop(Parcels *parcels) {
    Parcel *parcel = parcels->first;
    if (parcel)
        parcels->first = parcel->next;
    return parcel;
}

void parcels_clear(Parcels *parcels) {
    while (parcels->first)
        parcel_free(parcels_pop(parcels));
}

void parcels_attach(Parcels *parcels, const Buffer *out, Parcel *parcel) {
    parcel->position = parcels->moved + buffer_size(out);
    parcels_push(parcels, parcel);
}

static ssize_t send_with(const Parcel *parcel, int socket, struct iovec *bytes, int flags) {
    size_t size = parcel->count * sizeof(int);
    Control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = bytes,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(size)};

    control.header.cmsg_len = CMSG_LEN(size);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(control.bytes + CMSG_LEN(0), parcel->fds, size);
    return sendmsg(socket, &message, flags);
}

int parcels_send(Parcels *parcels, Buffer *out, int socket, int flags) {
    const Parcel *first = parcels->first;
    bool due = first && first->position == parcels->moved;
    const Parcel *later = due ? first->next : first;
    struct iovec bytes = {buffer_data(out),
                          later ? (size_t)(later->position - parcels->moved) : buffer_size(out)};

    ssize_t size = due ? send_with(first, socket, &bytes, flags | MSG_NOSIGNAL)
                       : send(socket, bytes.iov_base, bytes.iov_len, flags | MSG_NOSIGNAL);
    if (size < 0)
        return -errno;
    if (due)
        parcel_free(parcels_pop(parcels));
    parcels->moved += (size_t)size;
    buffer_consume(out, (size_t)size);
    return 0;
}

static int keep_arrival(Parcels *parcels, const struct msghdr *message) {
    const Control *control = message->msg_control;
    Parcel arrival = {.position = parcels->moved};

    if (message->msg_controllen > 0 && control->header.cmsg_type == SCM_RIGHTS) {
        size_t size = control->header.cmsg_len - CMSG_LEN(0);
        memcpy(arrival.fds, control->bytes + CMSG_LEN(0), size);
        arrival.count = (unsigned)(size / sizeof(int));
    }
    if (message->msg_flags & MSG_CTRUNC)
        parcel_spoil(&arrival, arrival.count == LIMIT_DESCRIPTORS ? ETOOMANYREFS : EMFILE);

    /* One may wait for the rest of its message, and the same read may bring the next one's. */
    bool piled_up = parcels->first && parcels->first->next;
    Parcel *parcel = piled_up ? NULL : malloc(sizeof(*parcel));
    if (!parcel) {
        parcel_spoil(&arrival, 0);
        return piled_up ? -ETOOMANYREFS : -ENOMEM;
    }
    *parcel = arrival;
    parcels_push(parcels, parcel);
    return 0;
}

ssize_t parcels_receive(Parcels *parcels, Buffer *in, size_t most, int socket, int flags) {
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
    parcels->moved += (size_t)size;
    if (message.msg_controllen > 0 || message.msg_flags & MSG_CTRUNC)
        return keep_arrival(parcels, &message) ?: size;
    return size;
}
