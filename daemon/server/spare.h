/*
 * A few connections beyond the limit on clients or on descriptors, so that a daemon which is full
 * can still be looked at and stopped. Each may only say Hello with `control`, and ask for those
 * two.
 */
#pragma once

#include "loop/loop.h"
#include "proto/limits.h"

typedef struct Client Client;
typedef struct Server Server;

typedef struct Spares {
    List clients; /* the oldest first */
    unsigned client_count;
    int fds[LIMIT_SPARE_CLIENTS + 1]; /* held back; one lets a newcomer in before another goes */
    unsigned fd_count;
} Spares;

void spares_open(Spares *spares);
void spares_close(Spares *spares);

/* Frees a descriptor for one accept, which spares_hold_fds() must follow. */
void spares_release_fd(Spares *spares);
void spares_hold_fds(Spares *spares);

/* Takes the descriptor. `limit` is EUSERS or EMFILE. */
void spare_admit(Server *server, int fd, int limit);
