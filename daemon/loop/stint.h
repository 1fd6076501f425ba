/* Long work takes a stint in each turn of the loop, so that timers keep their time. */
#pragma once

#include <stdbool.h>

#include "proto/base/clock.h"

#define STINT_TIME (200 * NS_PER_US)

enum {
    STINT_STRIDE = 16 /* steps from one reading of the clock to the next */
};

/* All zeros is a new one. */
typedef struct Stint {
    unsigned steps;
    uint64_t ends;
} Stint;

/* Its time counts from the first call. */
static inline bool stint_has_time(Stint *stint) {
    uint64_t now = clock_now();
    stint->ends = stint->ends ?: now + STINT_TIME;
    return now < stint->ends;
}

/* The same for steps that are too small to read the clock for each. Once false, it stays so. */
static inline bool stint_step(Stint *stint) {
    if (stint->steps % STINT_STRIDE == STINT_STRIDE - 1 && !stint_has_time(stint))
        return false;
    stint->steps++;
    return true;
}
