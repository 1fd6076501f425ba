/* Durations as people type and read them. */
#pragma once

#include <stdint.h>

#include "common/fault.h"

/* "250us", "1.5s", "1h30m", "2 days", or bare seconds. A part of a nanosecond is rounded up. */
int duration_parse(const char *text, uint64_t *ret_ns, Fault *fault);

/* A duration whose whole days and months are left to a calendar, since their lengths vary. */
typedef struct Interval {
    int months, days;
    uint64_t ns;
} Interval;

int interval_parse(const char *text, Interval *ret, Fault *fault);

typedef struct DurationText {
    char text[64];
} DurationText;

/* "1.25ms", "3h 20m": rounded down to what a glance takes in. */
DurationText duration_format(uint64_t ns);
