/* Rule 4: what a program starts counts from its call, which may be long before it is sent. */
#pragma once

#include "loop/lane.h"
#include "phase.pb-c.h"

/* `reading` is Job.timer_from or Job.timeout_from. The result is on the clock of clock_now(). */
static inline uint64_t called_at(Lane *lane, const Pb__Job *spec, uint64_t reading) {
    uint64_t now = lane_now(lane);

    if (!spec->id || !reading || reading > now - CLOCK_AT_BOOT)
        return now;
    return CLOCK_AT_BOOT + reading;
}
