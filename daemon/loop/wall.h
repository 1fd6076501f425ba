/*
 * The wall clock. Its times become deadlines of the loop by one offset, so that equal times give
 * equal deadlines. The offset changes only when the clock is set, which is called a step.
 */
#pragma once

#include "loop/zone_watch.h"

typedef struct WallListener {
    List link;
    uint64_t due_at; /* listeners hear of a step in this order */
    void (*stepped)(struct WallListener *listener, int64_t forward_ns);
    void (*zones_changed)(struct WallListener *listener); /* may be NULL */
} WallListener;

typedef struct WallClock {
    Loop *loop;
    Watcher steps; /* a timerfd, made on first use */
    List listeners;
    ZoneWatch zones;
    Task announce;
    uint64_t offset, announced_offset;
} WallClock;

void wall_setup(WallClock *wall, Loop *loop);
void wall_destroy(WallClock *wall);

/* Until the listener is removed from its list. */
int wall_listen(WallClock *wall, WallListener *listener);

/* Looks for a step. True if the listeners are about to hear of one. */
bool wall_check(WallClock *wall);

/* The deadline that is not earlier than that time. */
static inline uint64_t wall_deadline(const WallClock *wall, uint64_t at) {
    return at + wall->offset;
}
