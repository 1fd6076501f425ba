/* The starts that the keeper has read and not yet made, so that a later request can undo them. */
#pragma once

#include "common/arena.h"
#include "common/fd_list.h"
#include "common/list.h"
#include "keeper.pb-c.h"

typedef struct PendingStart {
    List link;
    const Pb__Start *start;
    FdList *streams;
    Arena arena; /* holds `start` and this */
} PendingStart;

/* Takes over the streams, and on success the arena that holds `start`. 0 or -ENOMEM. */
int pending_add(List *pending, const Pb__Start *start, FdList *streams, Arena *arena);
void pending_free(PendingStart *waiting);

/* Whether it was there. */
bool pending_remove(List *pending, const Pb__Attempt *which);
void pending_clear(List *pending);
