#include "kinds/time/timer.h"

#include "job/called.h"
#include "proto/limits.h"

static uint64_t first_delay(const Pb__Timer *timer, size_t copy) {
    if (timer->n_delays_ns > 0)
        return timer->delays_ns[copy];
    return timer->when_case == PB__TIMER__WHEN_EVERY_NS ? timer->every_ns : timer->after_ns;
}

const char *timer_validate(const Step *step) {
    const Pb__Timer *timer = step->spec->timer;

    if (timer->n_delays_ns > 0 && (timer->when_case || timer->n_delays_ns != step_copies(step)))
        return "a list of delays needs one for each copy, and neither `after` nor `every`";
    if (timer->n_delays_ns == 0 && !timer->when_case)
        return "a timer needs `after`, `every`, `at` or `cron`";
    if (timer->count > 1 && timer->when_case == PB__TIMER__WHEN_AT)
        return "`at` fires once, so a `count` needs `cron`";
    if (timer_is_calendar(timer))
        return NULL;
    if (*timer->tz)
        return "`tz` needs `at` or `cron`";
    for (size_t i = 0; i < MAX(timer->n_delays_ns, 1); i++)
        if (first_delay(timer, i) > LIMIT_DURATION)
            return "the delay is negative or longer than 100 years";
    if (timer->count > 1 && timer->when_case != PB__TIMER__WHEN_EVERY_NS)
        return "`after` fires once, so a `count` needs `every`";
    return NULL;
}

static void on_due(Task *task) {
    job_fire(CONTAINER_OF(task, Job, timer.task), QUEUE_TIMERS);
}

static void wait_until(Job *job, uint64_t deadline) {
    job->timer.task.run = on_due;
    lane_start_timer(job_lane(job), &job->timer, deadline);
}

void timer_start(Job *job) {
    const Pb__Job *spec = job_spec(job);
    uint64_t from = called_at(job_lane(job), spec, spec->timer_from);

    wait_until(job, from + first_delay(spec->timer, job->index));
}

/* Rule 4: beats stay on the grid of the first one, and those that have passed are only counted. */
bool timer_report(Job *job, Pb__Event *event) {
    const Pb__Timer *timer = job_spec(job)->timer;
    uint64_t began = job_lane(job)->began;

    histogram_add(&job_runtime(job)->lateness, began - MIN(job->timer.deadline, began));
    if (timer->when_case != PB__TIMER__WHEN_EVERY_NS) {
        event->last = true;
        return false;
    }

    uint64_t now = lane_now(job_lane(job)), due = job->timer.deadline, period = timer->every_ns;
    event->missed = period ? (now - due) / period : 0;
    event->last = job_count_reached(job, timer->count);
    if (!event->last)
        wait_until(job, due + (event->missed + 1) * period);
    return event->missed > 0;
}

const Kind timer_kind = {
    .size = sizeof(Job),
    .bulk = true,
    .stored = &stored_timer_kind,
    .validate = timer_validate,
    .start = timer_start,
    .report = timer_report,
};
