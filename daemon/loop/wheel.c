#include "loop/wheel.h"

#include <string.h>

void wheel_init(Wheel *wheel) {
    memset(wheel, 0, offsetof(Wheel, slots));
    list_init(&wheel->unsorted);
    list_init(&wheel->scout);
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
 * Each step along a long list waits for memory. A scout that walks in from the other end waits at
 * the same time, and leaves the second half in the cache.
 */
static size_t spread(Wheel *wheel, size_t steps) {
    List *scout = list_linked(&wheel->scout) ? wheel->scout.prev : NULL;

    list_remove(&wheel->scout);
    List *next = wheel->unsorted.next;
    scout = scout == &wheel->unsorted ? NULL : scout;
    for (; next != &wheel->unsorted && steps > 0; steps--) {
        Timer *timer = CONTAINER_OF(next, Timer, task.link);
        if (scout)
            scout = scout == next || scout->prev == next ? NULL : scout->prev;
        next = next->next;
        place(wheel, timer);
    }
    wheel->unsorted.next = next;
    next->prev = &wheel->unsorted;
    if (scout)
        list_prepend(scout, &wheel->scout);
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
            list_append(&wheel->unsorted, &wheel->scout);
            steps = spread(wheel, steps);
        }
    }
    return false;
}
