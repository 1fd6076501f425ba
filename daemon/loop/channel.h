/* A non-blocking stream socket with a buffer for each direction. */
#pragma once

#include "loop/loop.h"
#include "proto/base/buffer.h"

typedef struct Channel {
    Loop *loop;
    Watcher watcher;
    Buffer in, out;
} Channel;

/* Takes the descriptor, even if it fails. */
int channel_open(Channel *channel, Loop *loop, int fd, void (*ready)(Watcher *, uint32_t));
void channel_close(Channel *channel);

/* Reads once, if there is anything. The end of the stream is -ECONNRESET. */
int channel_read(Channel *channel);

/* Writes once, and watches for room if something is left. */
int channel_write(Channel *channel);
