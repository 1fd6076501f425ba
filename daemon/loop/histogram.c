#include "loop/histogram.h"

static uint64_t bucket_top(unsigned bucket) {
    unsigned shift = MAX(bucket / HISTOGRAM_STEPS, 1) - 1;
    return ((uint64_t)(bucket - shift * HISTOGRAM_STEPS + 1) << shift) - 1;
}

uint64_t histogram_percentile(const Histogram *histogram, unsigned per_thousand) {
    uint64_t rank = howmany(histogram->count * per_thousand, 1000);
    unsigned bucket = 0;

    for (uint64_t seen = histogram->buckets[0]; seen < rank;)
        seen += histogram->buckets[++bucket];
    return MIN(bucket_top(bucket), histogram->max);
}
