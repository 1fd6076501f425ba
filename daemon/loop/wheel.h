/*
 * Timers in exact order: by deadline, then by the order in which they were added.
 *
 * Read deadlines as numbers of base 64. A timer lies at the level of the highest digit in which
 * its deadline differs from `base`, in the slot of that digit. So adding and stopping take constant
 * time, and only a slot that has come due is sorted: `base` moves up to it, and its timers spread
 * over the levels below. Equal deadlines always share a slot, which keeps their order.
 */
#pragma once

#include <stdint.h>

#include "loop/task.h"

#define NEVER UINT64_MAX

enum {
    WHEEL_DIGIT_BITS = 6,
    WHEEL_SLOTS = 1 << WHEEL_DIGIT_BITS,
    WHEEL_LEVELS = (64 + WHEEL_DIGIT_BITS - 1) / WHEEL_DIGIT_BITS,
};

typedef struct Timer {
    Task task;
    uint64_t deadline;
} Timer;

typedef struct WheelSlot {
    List timers;
    uint64_t earliest; /* of all that were added since it was empty, stopped ones too */
} WheelSlot;

/* A slot is not touched before its first timer, so most of a wheel costs no memory. */
typedef struct Wheel {
    uint64_t base;
    List unsorted;   /* what is left of the slot that is spreading, and all that came since */
    List prefetched; /* in that list, where its prefetched end begins */
    uint64_t levels; /* a bit for each level, and for each of its slots, that may have timers */
    uint64_t occupied[WHEEL_LEVELS];
    WheelSlot slots[WHEEL_LEVELS][WHEEL_SLOTS];
} Wheel;

void wheel_init(Wheel *wheel);

/* A deadline before that of a timer that has expired counts as equal to it. */
void wheel_add(Wheel *wheel, Timer *timer);

/* No deadline is earlier than this; it is exact unless a timer was stopped. NEVER if empty. */
uint64_t wheel_earliest(Wheel *wheel);

/* Removes each timer that is due, in order, and runs its task. False if `steps` were too few. */
bool wheel_expire(Wheel *wheel, uint64_t now, size_t steps);

static inline bool wheel_may_have_timers(const Wheel *wheel) {
    return wheel->levels || !list_empty(&wheel->unsorted);
}

static inline void timer_stop(Timer *timer) {
    task_stop(&timer->task);
}

/* Adds a timer that may be waiting somewhere already. */
static inline void wheel_move(Wheel *wheel, Timer *timer, uint64_t deadline) {
    timer_stop(timer);
    timer->deadline = deadline;
    wheel_add(wheel, timer);
}
