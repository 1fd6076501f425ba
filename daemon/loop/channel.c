#include "loop/channel.h"

#include <sys/socket.h>

/* A read is small for a quiet peer and grows with a busy one, up to a size that keeps it brief. */
#define SMALLEST_READ ((size_t)2 << 10)
#define LARGEST_READ ((size_t)256 << 10)

int channel_open(Channel *channel, Loop *loop, int fd, void (*ready)(Watcher *, uint32_t)) {
    *channel = (Channel){.loop = loop, .watcher = {.fd = fd, .ready = ready}};
    return loop_watch(loop, &channel->watcher, EPOLLIN);
}

void channel_close(Channel *channel) {
    loop_close(channel->loop, &channel->watcher);
    buffer_free(&channel->in);
    buffer_free(&channel->out);
}

int channel_read(Channel *channel) {
    Buffer *in = &channel->in;
    void *room = buffer_reserve(in, SMALLEST_READ);
    if (!room)
        return -ENOMEM;

    size_t most = MIN(buffer_room(in), LARGEST_READ);
    ssize_t size = recv(channel->watcher.fd, room, most, MSG_DONTWAIT);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;
    if (size == 0)
        return -ECONNRESET;

    in->end += (size_t)size;
    if ((size_t)size == most && in->capacity < LARGEST_READ)
        return buffer_grow(in, in->capacity);
    return 0;
}

int channel_write(Channel *channel) {
    Buffer *out = &channel->out;
    if (buffer_size(out) == 0)
        return 0;

    ssize_t size =
        send(channel->watcher.fd, buffer_data(out), buffer_size(out), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN && errno != EINTR)
        return -errno;
    if (size > 0)
        buffer_consume(out, (size_t)size);
    return loop_watch(channel->loop, &channel->watcher,
                      EPOLLIN | (buffer_size(out) ? EPOLLOUT : 0));
}
