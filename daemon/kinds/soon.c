/* The kinds that wait for nothing but their place in the iteration. */
#include "kinds/kinds.h"

static void start_immediate(Job *job) {
    job_finish(job, QUEUE_CHECK);
}

static void start_tick(Job *job) {
    job_finish_in_drain(job, &job_lane(job)->drain.ticks);
}

static void start_microtask(Job *job) {
    job_finish_in_drain(job, &job_lane(job)->drain.microtasks);
}

const Kind immediate_kind = {.size = sizeof(Job), .bulk = true, .start = start_immediate};
const Kind tick_kind = {.size = sizeof(Job), .start = start_tick};
const Kind microtask_kind = {.size = sizeof(Job), .start = start_microtask};
