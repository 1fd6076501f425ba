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
    fd_lists_clear(&channel->received);
    fd_lists_clear(&channel->to_send);
}

int channel_read(Channel *channel) {
    Buffer *in = &channel->in;
    if (!buffer_reserve(in, SMALLEST_READ))
        return -ENOMEM;

    size_t most = MIN(buffer_room(in), LARGEST_READ);
    ssize_t size =
        fd_lists_receive(&channel->received, in, most, channel->watcher.fd, MSG_DONTWAIT);
    if (size < 0)
        return size == -EAGAIN || size == -EINTR ? 0 : (int)size;
    if (size == 0)
        return -ECONNRESET;

    if ((size_t)size == most && in->capacity < LARGEST_READ)
        return buffer_grow(in, in->capacity);
    return 0;
}

int channel_write(Channel *channel) {
    Buffer *out = &channel->out;
    if (buffer_size(out) == 0)
        return 0;

    int r = fd_lists_send(&channel->to_send, out, channel->watcher.fd, MSG_DONTWAIT);
    if (r < 0 && r != -EAGAIN && r != -EINTR)
        return r;
    return loop_watch(channel->loop, &channel->watcher,
                      EPOLLIN | (buffer_size(out) ? EPOLLOUT : 0));
}
