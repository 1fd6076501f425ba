#include "loop/wheel.h"

void wheel_init(Wheel *wheel) {
    *wheel = (Wheel){0};
    for (int level = 0; level < WHEEL_LEVELS; level++)
        for (int digit = 0; digit < WHEEL_SLOTS; digit++)
            list_init(&wheel->slots[level][digit].timers);
}

static inline void place(Wheel *wheel, Timer *timer) {
    uint64_t deadline = MAX(timer->deadline, wheel->base);
    unsigned highest_bit = 63 ^ (unsigned)__builtin_clzll((deadline ^ wheel->base) | 1);
    unsigned level = highest_bit / WHEEL_DIGIT_BITS;
    unsigned digit = (deadline >> level * WHEEL_DIGIT_BITS) % WHEEL_SLOTS;
    WheelSlot *slot = &wheel->slots[level][digit];

    slot->earliest = MIN(deadline, list_empty(&slot->timers) ? NEVER : slot->earliest);
    list_append(&slot->timers, &timer->task.link);
    wheel->occupied[level] |= UINT64_C(1) << digit;
    wheel->levels |= UINT64_C(1) << level;
}

void wheel_add(Wheel *wheel, Timer *timer) {
    place(wheel, timer);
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
    WheelSlot *slot = first_slot(wheel);
    return slot ? slot->earliest : NEVER;
}

/*
 * Each step along a long list waits for memory. A scout that walks in from the other end waits at
 * the same time, and leaves the second half in the cache.
 */
static void spread(Wheel *wheel, WheelSlot *slot) {
    List timers = LIST_INIT(timers);
    list_splice(&timers, &slot->timers);

    List *scout = timers.prev;
    LIST_EACH(Timer, timer, &timers, task.link) {
        if (scout)
            scout =
                scout == &timer->task.link || scout->prev == &timer->task.link ? NULL : scout->prev;
        place(wheel, timer);
    }
}

void wheel_expire(Wheel *wheel, uint64_t now) {
    for (WheelSlot *slot; (slot = first_slot(wheel)) && slot->earliest <= now;) {
        Timer *first = CONTAINER_OF(slot->timers.next, Timer, task.link);
        wheel->base = slot->earliest;

        /* At the lowest level, and for a timer on its own, there is nothing left to sort. */
        bool alone = slot->timers.next == slot->timers.prev && first->deadline <= wheel->base;
        if (alone || slot < wheel->slots[1]) {
            timer_stop(first);
            first->task.run(&first->task);
        } else {
            spread(wheel, slot);
        }
    }
}
