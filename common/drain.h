/* Rule 2, for the daemon and the library alike: all ticks, then all microtasks, and again. */
#pragma once

#include "common/list.h"

typedef struct Drain {
    List ticks, microtasks;
    bool in_microtasks;
} Drain;

static inline void drain_init(Drain *drain) {
    list_init(&drain->ticks);
    list_init(&drain->microtasks);
    drain->in_microtasks = false;
}

static inline bool drain_empty(const Drain *drain) {
    return list_empty(&drain->ticks) && list_empty(&drain->microtasks);
}

/* The queue whose first entry runs next. It is empty only when both are. */
static inline List *drain_next(Drain *drain) {
    drain->in_microtasks =
        !list_empty(&drain->microtasks) && (drain->in_microtasks || list_empty(&drain->ticks));
    return drain->in_microtasks ? &drain->microtasks : &drain->ticks;
}
