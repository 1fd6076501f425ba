#include "lib/handle.h"

static phase_id start(phase_t *phase, Pb__Timer__WhenCase when, const char *text,
                      phase_callback *then, void *context) {
    Pb__Timer timer = PB__TIMER__INIT;

    if (handle_error(phase))
        return 0;
    job_introduce(phase, CALLER_ZONE);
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

int phase_set_zone(phase_t *phase, phase_id job, const char *zone) {
    char *copy = job_text(phase, zone);
    return job_set(phase, job, "tz", &copy, sizeof(copy));
}
