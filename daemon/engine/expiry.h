/*
 * Ended jobs are removed, oldest first, when they are too old or take too much room together. So
 * are a schedule's runs when it has too many.
 */
#pragma once

#include "engine/core.h"

void expiry_init(Engine *engine);

/* After a commit: has a pass start when one will be needed. */
void expiry_schedule(Engine *engine);

/* A schedule has just added a run, and has had that many. */
static inline void expiry_count_runs(Engine *engine, uint64_t schedule, uint64_t runs) {
    if (runs > LIMIT_ENDED_RUNS && runs % (LIMIT_ENDED_RUNS / 10) == 0)
        buffer_append(&engine->expiry.crowded, &schedule, sizeof(schedule));
}

/* For what processes in the background have logged. One look serves many steps of growth. */
static inline void expiry_count_late_output_soon(Engine *engine) {
    engine_ensure_timer(engine, &engine->expiry.late_output, 250 * NS_PER_MS);
}
