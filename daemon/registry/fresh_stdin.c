#include "registry/fresh_stdin.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "proto/base/macros.h"
#include "proto/base/parcel.h"

static int send_descriptor(int socket, int fd) {
    Parcels parcels = {0};
    Buffer out = {0};

    Parcel *parcel = parcel_new(&fd, 1);
    if (!parcel)
        return -errno;
    parcels_attach(&parcels, &out, parcel);
    int r = buffer_append(&out, "", 1);
    if (r == 0)
        r = parcels_send(&parcels, &out, socket, MSG_DONTWAIT);
    parcels_clear(&parcels);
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
