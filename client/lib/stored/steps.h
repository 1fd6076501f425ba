/* A job that takes several requests. The first is its own, and the rest are jobs that it starts. */
#pragma once

#include "lib/loop/handle.h"

enum {
    STEPS_AT_ONCE = 3
};

/* It begins the job's state, which is the context of each request. */
typedef struct Steps {
    Job *job;
    phase_id requests[STEPS_AT_ONCE];
} Steps;

/* The daemon has answered the job's own request, and the job goes on. */
void steps_begin(Job *job);

/* If the request fails, so does the job, and the job's end cancels it. Returns `request`. */
phase_id steps_add(phase_t *phase, Steps *steps, phase_id request);
void steps_release(phase_t *phase, Job *job);

/* With `run_above`, it fires once the schedule has a run above that id, or has ended. */
Job *await_start(phase_t *phase, const char *stored, const uint64_t *run_above,
                 phase_callback *then, void *context);

/* Lists a schedule's runs with ids above `after`: all, or those that have not ended. */
phase_id list_runs(phase_t *phase, uint64_t schedule, uint64_t after, bool live,
                   phase_callback *each, void *context);
