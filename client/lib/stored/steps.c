#include "lib/stored/steps.h"

#include <assert.h>

void steps_begin(Job *job) {
    job->in_steps = true;
    saved_free(job);
}

static void fail_job(phase_t *phase, const phase_event *event, void *context) {
    Steps *steps = context;
    callbacks_fire(phase, steps->job, *event);
}

phase_id steps_add(phase_t *phase, Steps *steps, phase_id request) {
    size_t place = 0;

    for (; place < STEPS_AT_ONCE; place++) {
        const Job *earlier = table_find(&phase->table, steps->requests[place]);
        if (!earlier || earlier->cancelled)
            break;
    }
    assert(place < STEPS_AT_ONCE);
    steps->requests[place] = request;
    if (request)
        table_find(&phase->table, request)->is_step = true;
    phase_unref(phase, request);
    phase_catch(phase, request, fail_job);
    return request;
}

void steps_release(phase_t *phase, Job *job) {
    const Steps *steps = job->state;

    for (size_t i = 0; i < STEPS_AT_ONCE; i++)
        phase_cancel(phase, steps->requests[i]);
}
