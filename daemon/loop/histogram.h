/* Durations in fixed buckets: eight for each power of two, so none is wider than 1/8. */
#pragma once

#include <stdint.h>

#include "common/macros.h"

enum {
    HISTOGRAM_STEP_BITS = 3,
    HISTOGRAM_STEPS = 1 << HISTOGRAM_STEP_BITS,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS + 1) * HISTOGRAM_STEPS,
};

/* All zeros is an empty one. */
typedef struct Histogram {
    uint64_t count, sum, max;
    uint64_t buckets[HISTOGRAM_BUCKETS];
} Histogram;

static inline void histogram_add(Histogram *histogram, uint64_t value) {
    unsigned shift = 63 - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(value | HISTOGRAM_STEPS);

    histogram->buckets[(uint64_t)shift * HISTOGRAM_STEPS + (value >> shift)]++;
    histogram->count++;
    histogram->sum += value;
    histogram->max = MAX(histogram->max, value);
}

/* A value that this share of them did not exceed: the top of a bucket, or `max`. 0 if empty. */
uint64_t histogram_percentile(const Histogram *histogram, unsigned per_thousand);
