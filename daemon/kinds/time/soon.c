/* The kinds that wait for nothing but their place in the iteration. */
#include "kinds/kinds.h"

static void start_immediate(Job *job) {
    job_finish(job, QUEUE_CHECK);
}

static void start_idle(Job *job) {
    job_finish(job, QUEUE_IDLE);
}

static void start_prepare(Job *job) {
    job_finish(job, QUEUE_PREPARE);
}

static void start_tick(Job *job) {
    job_finish_in_drain(job, &job_lane(job)->drain.ticks);
}

static void start_microtask(Job *job) {
    job_finish_in_drain(job, &job_lane(job)->drain.microtasks);
}

const Kind immediate_kind = {.size = sizeof(Job), .bulk = true, .start = start_immediate};
const Kind idle_kind = {.size = sizeof(Job), .start = start_idle};
const Kind prepare_kind = {.size = sizeof(Job), .start = start_prepare};
const Kind tick_kind = {.size = sizeof(Job), .start = start_tick};
const Kind microtask_kind = {.size = sizeof(Job), .start = start_microtask};
