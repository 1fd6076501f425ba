#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_S (1000 * NS_PER_MS)
#define NS_PER_DAY (86400 * NS_PER_S)
#define CLOCK_AT_BOOT (UINT64_C(1) << 62) /* what clock_now() would have said */

static inline uint64_t clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/*
 * The clock of all deadlines. It counts suspend, so a day-long timer takes a day on a laptop, and
 * it starts far from zero, so that a deadline from before the boot has a value too.
 */
static inline uint64_t clock_now(void) {
    return CLOCK_AT_BOOT + clock_read(CLOCK_BOOTTIME);
}

/* Between that clock and nanoseconds since 1970. The order of the readings never makes it early. */
static inline uint64_t clock_to_wall(uint64_t deadline) {
    uint64_t now = clock_now();
    return deadline - now + clock_read(CLOCK_REALTIME);
}

static inline uint64_t clock_from_wall(uint64_t at) {
    uint64_t wall = clock_read(CLOCK_REALTIME);
    return at - wall + clock_now();
}

static inline struct timespec clock_timespec(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}
