#include "loop/wheel.h"

#include <string.h>

void wheel_init(Wheel *wheel) {
    memset(wheel, 0, offsetof(Wheel, slots));
    list_init(&wheel->unsorted);
    list_init(&wheel->prefetched);
}

static inline void place(Wheel *wheel, Timer *timer) {
    uint64_t deadline = MAX(timer->deadline, wheel->base);
    unsigned highest_bit = 63 ^ (unsigned)__builtin_clzll((deadline ^ wheel->base) | 1);
    unsigned level = highest_bit / WHEEL_DIGIT_BITS;
    unsigned digit = (deadline >> level * WHEEL_DIGIT_BITS) % WHEEL_SLOTS;
    WheelSlot *slot = &wheel->slots[level][digit];

    if (!(wheel->occupied[level] >> digit & 1)) {
        list_init(&slot->timers);
        wheel->occupied[level] |= UINT64_C(1) << digit;
        wheel->levels |= UINT64_C(1) << level;
    }
    slot->earliest = MIN(deadline, list_empty(&slot->timers) ? NEVER : slot->earliest);
    list_append(&slot->timers, &timer->task.link);
}

void wheel_add(Wheel *wheel, Timer *timer) {
    if (list_empty(&wheel->unsorted))
        place(wheel, timer);
    else
        list_append(&wheel->unsorted, &timer->task.link);
}

/* Stopping a timer leaves the bits alone, so this is where those of empty slots are cleared. */
static inline WheelSlot *first_slot(Wheel *wheel) {
    for (; wheel->levels; wheel->levels &= wheel->levels - 1) {
        int level = __builtin_ctzll(wheel->levels);
        for (uint64_t *occupied = &wheel->occupied[level]; *occupied; *occupied &= *occupied - 1) {
            WheelSlot *slot = &wheel->slots[level][__builtin_ctzll(*occupied)];
            if (!list_empty(&slot->timers))
                return slot;
        }
    }
    return NULL;
}

uint64_t wheel_earliest(Wheel *wheel) {
    if (!list_empty(&wheel->unsorted))
        return wheel->base;
    WheelSlot *slot = first_slot(wheel);
    return slot ? slot->earliest : NEVER;
}

/*
 * Places unsorted timers, and returns the steps that are left.
 *
 * Each step along a long list is a cache miss. So a second pointer walks in from the other end,
 * until the two meet. Its misses overlap with ours, and it leaves the second half in the cache.
 */
static size_t spread(Wheel *wheel, size_t steps) {
    List *prefetch = NULL;

    if (list_linked(&wheel->prefetched) && wheel->prefetched.prev != &wheel->unsorted)
        prefetch = wheel->prefetched.prev;
    list_remove(&wheel->prefetched);

    List *next = wheel->unsorted.next;
    for (; next != &wheel->unsorted && steps > 0; steps--) {
        Timer *timer = CONTAINER_OF(next, Timer, task.link);
        if (prefetch && prefetch != next && prefetch->prev != next)
            prefetch = prefetch->prev;
        else
            prefetch = NULL;
        next = next->next;
        place(wheel, timer);
    }
    wheel->unsorted.next = next;
    next->prev = &wheel->unsorted;
    if (prefetch)
        list_prepend(prefetch, &wheel->prefetched);
    return steps;
}

bool wheel_expire(Wheel *wheel, uint64_t now, size_t steps) {
    for (steps = spread(wheel, steps); steps > 0;) {
        WheelSlot *slot = first_slot(wheel);
        if (!slot || slot->earliest > now)
            return true;
        Timer *first = CONTAINER_OF(slot->timers.next, Timer, task.link);
        wheel->base = slot->earliest;

        /* At the lowest level, and for a timer on its own, there is nothing left to sort. */
        bool alone = slot->timers.next == slot->timers.prev && first->deadline <= wheel->base;
        if (alone || slot < wheel->slots[1]) {
            steps--;
            timer_stop(first);
            first->task.run(&first->task);
        } else {
            list_splice(&wheel->unsorted, &slot->timers);
            list_append(&wheel->unsorted, &wheel->prefetched);
            steps = spread(wheel, steps);
        }
    }
    return false;
}
