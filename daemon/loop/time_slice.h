/* Long work takes a time slice in each turn of the loop, so that timers keep their time. */
#pragma once

#include <stdbool.h>

#include "common/clock.h"

#define TIME_SLICE (200 * NS_PER_US)

enum {
    TIME_SLICE_STRIDE = 16 /* steps from one reading of the clock to the next */
};

/* All zeros is a new one. */
typedef struct TimeSlice {
    unsigned steps;
    uint64_t ends;
} TimeSlice;

/* Its time counts from the first call. */
static inline bool time_slice_has_time(TimeSlice *slice) {
    uint64_t now = clock_now();
    if (!slice->ends)
        slice->ends = now + TIME_SLICE;
    return now < slice->ends;
}

/* The same for steps that are too small to read the clock for each. Once false, it stays so. */
static inline bool time_slice_step(TimeSlice *slice) {
    if (slice->steps % TIME_SLICE_STRIDE == TIME_SLICE_STRIDE - 1 && !time_slice_has_time(slice))
        return false;
    slice->steps++;
    return true;
}
