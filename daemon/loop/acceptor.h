/* Takes connections from a listening socket. After an error it backs off, so that it does not spin.
 */
#pragma once

#include "loop/loop.h"

typedef struct Acceptor Acceptor;

struct Acceptor {
    Loop *loop;
    Watcher watcher;
    Timer retry;
    /* Takes over a descriptor that does not block. It may stop the acceptor. */
    void (*admit)(Acceptor *acceptor, int fd);
    /* Optional, for when descriptors have run out: 0 if it got rid of a waiting connection. */
    int (*shed)(Acceptor *acceptor);
};

/* It takes over `fd`, and is stopped at first. */
void acceptor_init(Acceptor *acceptor, Loop *loop, int fd, void (*admit)(Acceptor *, int));
void acceptor_close(Acceptor *acceptor);

/* While it is stopped, connections wait in the kernel's backlog. */
void acceptor_start(Acceptor *acceptor);
void acceptor_stop(Acceptor *acceptor);

/* One connection, or a negative errno. */
int acceptor_take(Acceptor *acceptor);
