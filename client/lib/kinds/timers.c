#include "lib/loop/handle.h"

phase_id phase_every(phase_t *phase, int64_t period, phase_callback *then, void *context) {
    Pb__Timer timer = PB__TIMER__INIT;
    timer.when_case = PB__TIMER__WHEN_EVERY_NS;
    timer.every_ns = (uint64_t)period;
    return job_id(job_start(phase, PB__JOB__KIND_TIMER, &timer.base, then, context));
}

phase_id phase_idle(phase_t *phase, phase_callback *then, void *context) {
    Pb__Empty idle = PB__EMPTY__INIT;
    return job_id(job_start(phase, PB__JOB__KIND_IDLE, &idle.base, then, context));
}

phase_id phase_prepare(phase_t *phase, phase_callback *then, void *context) {
    Pb__Empty prepare = PB__EMPTY__INIT;
    return job_id(job_start(phase, PB__JOB__KIND_PREPARE, &prepare.base, then, context));
}

phase_id phase_frame(phase_t *phase, phase_callback *then, void *context) {
    Pb__Frame frame = PB__FRAME__INIT;
    return job_id(job_start(phase, PB__JOB__KIND_FRAME, &frame.base, then, context));
}

static phase_id start(phase_t *phase, Pb__Timer__WhenCase when, const char *text,
                      phase_callback *then, void *context) {
    Pb__Timer timer = PB__TIMER__INIT;

    if (handle_error(phase))
        return 0;
    job_inherit(phase, CALLER_ZONE);
    timer.when_case = when;
    timer.at = job_text(phase, text); /* a union with `cron` */
    return job_id(job_start(phase, PB__JOB__KIND_TIMER, &timer.base, then, context));
}

phase_id phase_at(phase_t *phase, const char *time, phase_callback *then, void *context) {
    return start(phase, PB__TIMER__WHEN_AT, time, then, context);
}

phase_id phase_cron(phase_t *phase, const char *expression, phase_callback *then, void *context) {
    return start(phase, PB__TIMER__WHEN_CRON, expression, then, context);
}

int phase_set_zone(phase_t *phase, phase_id id, const char *zone) {
    char *copy = job_text(phase, zone);
    return job_set(phase, id, "tz", &copy);
}
