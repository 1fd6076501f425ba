/* A non-blocking stream socket with a buffer and a queue of descriptors for each direction. */
#pragma once

#include "common/fd_list.h"
#include "loop/loop.h"

typedef struct Channel {
    Loop *loop;
    Watcher watcher;
    Buffer in, out;
    FdLists received, to_send;
} Channel;

/* Takes the descriptor, even if it fails. */
int channel_open(Channel *channel, Loop *loop, int fd, void (*ready)(Watcher *, uint32_t));
void channel_close(Channel *channel);

/* Reads once, if there is anything. The end of the stream is -ECONNRESET. */
int channel_read(Channel *channel);

/* Takes over the descriptor list, which goes with the message that is added to `out` next. */
static inline void channel_attach(Channel *channel, FdList *fd_list) {
    fd_lists_attach(&channel->to_send, &channel->out, fd_list);
}

/* Writes once, and watches for room if something is left. */
int channel_write(Channel *channel);
