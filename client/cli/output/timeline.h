/* Spans on standard output, in the Trace Event format: a JSON array with an event on each line. */
#pragma once

#include "common/map.h"
#include "proto/frame.h"

typedef struct Timeline {
    Map tracks;   /* that have been named */
    uint64_t now; /* the latest time that is known */
} Timeline;

void timeline_begin(Timeline *timeline);
void timeline_add(Timeline *timeline, const Pb__Span *span);
void timeline_add_gap(const Timeline *timeline, uint64_t missed);

/* Commands that still run are cut off at `now`. */
void timeline_end(Timeline *timeline);
