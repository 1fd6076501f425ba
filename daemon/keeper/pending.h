/* The starts that the keeper has read and not yet made, so that a later request can undo them. */
#pragma once

#include "common/arena.h"
#include "common/fd_list.h"
#include "keeper.pb-c.h"

/* Takes over the streams, and on success the arena that holds `start`. 0 or -ENOMEM. */
int pending_add(const Pb__Start *start, FdList *streams, Arena *arena);
bool pending_is_empty(void);
void pending_start_first(void);

/* These two tell whether it was there. */
bool pending_put_first(const Pb__Attempt *which);
bool pending_remove(const Pb__Attempt *which);
void pending_clear(void);
