/*
 * Timers that mind the wall clock: `at` and `cron`, which follow it, and a stored `after` or
 * `every`, whose deadline is kept on disk as one of its times. A plain timer has no room for this.
 */
#include "kinds/timer.h"
#include "proto/calendar/cron.h"
#include "proto/calendar/moment.h"

typedef struct WallTimer {
    Job job;
    WallListener listener; /* while it waits */
    bool anchored;         /* its deadline follows from `listener.due_at`, and not the reverse */
} WallTimer;

typedef struct CalendarTimer {
    WallTimer timer;
    Cron cron;
    Zone zone;
} CalendarTimer;

static WallClock *wall_of(const Job *job) {
    return &job_runtime(job)->wall;
}

/* Not every step is notified, so the clock is read once more. After one, it is armed anew. */
static void on_due(Task *task) {
    WallTimer *timer = CONTAINER_OF(task, WallTimer, job.timer.task);

    if (wall_check(wall_of(&timer->job)) && timer->anchored)
        return;
    list_remove(&timer->listener.link);
    job_fire(&timer->job, QUEUE_TIMERS);
}

static void arm(WallTimer *timer) {
    Job *job = &timer->job;

    job->timer.task.run = on_due;
    if (timer->anchored)
        lane_start_timer(job_lane(job), &job->timer,
                         wall_deadline(wall_of(job), timer->listener.due_at));
}

static void on_step(WallListener *listener, int64_t forward) {
    WallTimer *timer = CONTAINER_OF(listener, WallTimer, listener);

    arm(timer);
    job_changed(&timer->job);
    lane_wake(job_lane(&timer->job));
}

/* For a time of the wall clock or, with 0, for the deadline that the plain timer has set. */
static void wait_for(WallTimer *timer, uint64_t due_at) {
    Fault fault;

    timer->anchored = due_at != 0;
    timer->listener.due_at = due_at;
    timer->listener.stepped = timer->listener.stepped ?: on_step;
    list_init(&timer->listener.link);
    int r = wall_listen(wall_of(&timer->job), &timer->listener);
    if (r < 0) {
        fault_system(&fault, -r, "cannot follow the wall clock");
        job_fail(&timer->job, &fault);
    } else {
        arm(timer);
    }
}

static bool cancel(Job *job) {
    list_remove(&((WallTimer *)job)->listener.link);
    return true;
}

static void save(const Job *job, Pb__Checkpoint *checkpoint) {
    const WallTimer *timer = (const WallTimer *)job;
    checkpoint->deadline_at =
        timer->anchored ? timer->listener.due_at : clock_to_wall(job->timer.deadline);
}

/* ---- A stored `after` or `every` ---- */

static void start_stored(Job *job) {
    timer_start(job);
    wait_for((WallTimer *)job, 0);
}

static bool report_stored(Job *job, Pb__Event *event) {
    bool detailed = timer_report(job, event);
    if (!event->last)
        wait_for((WallTimer *)job, 0);
    return detailed;
}

/* The machine may have booted with a wrong clock, which is then corrected before it is due. */
static void resume_stored(Job *job, const Pb__Checkpoint *checkpoint) {
    wait_for((WallTimer *)job, MAX(checkpoint->deadline_at, 1));
}

const Kind stored_timer_kind = {
    .size = sizeof(WallTimer),
    .validate = timer_validate,
    .start = start_stored,
    .report = report_stored,
    .cancel = cancel,
    .save = save,
    .resume = resume_stored,
};

/* ---- `at` and `cron` ---- */

static bool is_cron(const Step *step) {
    return step->spec->timer->when_case == PB__TIMER__WHEN_CRON;
}

static int read_rules(const Step *step, CalendarTimer *calendar, Fault *fault) {
    const Pb__Timer *spec = step->spec->timer;

    return zone_find(spec->tz, step->caller ? step->caller->spec->zone : "", &calendar->zone, fault)
               ?: is_cron(step) ? cron_parse(spec->cron, &calendar->cron, fault)
                                : 0;
}

static const char *validate(const Step *step) {
    CalendarTimer scratch;
    uint64_t at;
    Fault fault;

    const char *cause = timer_validate(step);
    if (cause || step->plan->accepted)
        return cause;
    int r = read_rules(step, &scratch, &fault);
    if (r == 0 && !is_cron(step))
        r = moment_parse_future(step->spec->timer->at, &scratch.zone, clock_read(CLOCK_REALTIME),
                                &at, &fault);
    return r == 0 ? NULL : step_keep_cause(step, fault.message);
}

static uint64_t next_from_now(const CalendarTimer *calendar) {
    return cron_next(&calendar->cron, &calendar->zone, clock_read(CLOCK_REALTIME));
}

/* A fixed time is not repeated, unless the clock was so wrong that waiting would lose days. */
static uint64_t step_waited_out(const Cron *cron) {
    return cron->fixed ? LIMIT_STEP_FIXED : LIMIT_STEP_WILDCARD;
}

static void on_cron_step(WallListener *listener, int64_t forward) {
    const CalendarTimer *calendar = CONTAINER_OF(listener, CalendarTimer, timer.listener);

    if (forward < -(int64_t)step_waited_out(&calendar->cron)) {
        uint64_t next = next_from_now(calendar);
        listener->due_at = MIN(listener->due_at, next);
    }
    on_step(listener, forward);
}

/* `due_at` is 0 unless it was saved. */
static void begin(Job *job, uint64_t due_at) {
    CalendarTimer *calendar = (CalendarTimer *)job;
    const Step *step = job_step(job);
    Fault fault;

    int r = read_rules(step, calendar, &fault);
    if (r == 0 && is_cron(step)) {
        uint64_t next = next_from_now(calendar);
        calendar->timer.listener.stepped = on_cron_step;
        if (!due_at || (!calendar->cron.fixed && next < due_at))
            due_at = next;
    } else if (r == 0 && !due_at) {
        r = moment_parse(step->spec->timer->at, &calendar->zone, clock_read(CLOCK_REALTIME),
                         &due_at, &fault);
    }
    if (r == 0)
        wait_for(&calendar->timer, MAX(due_at, 1));
    else
        job_fail(job, &fault);
}

static void start(Job *job) {
    begin(job, 0);
}

static void resume(Job *job, const Pb__Checkpoint *checkpoint) {
    begin(job, checkpoint->deadline_at);
}

static bool report(Job *job, Pb__Event *event) {
    CalendarTimer *calendar = (CalendarTimer *)job;
    uint64_t due_at = calendar->timer.listener.due_at, now = clock_read(CLOCK_REALTIME);

    if (!is_cron(job_step(job))) {
        event->last = true;
        return false;
    }
    event->missed = cron_count(&calendar->cron, &calendar->zone, due_at, now);
    event->last = job_count_reached(job, job_spec(job)->timer->count);
    if (now < due_at &&
        due_at - now <= step_waited_out(&calendar->cron)) /* a step since it fell due */
        now = due_at;
    if (!event->last)
        wait_for(&calendar->timer, cron_next(&calendar->cron, &calendar->zone, now));
    return event->missed > 0;
}

const Kind calendar_timer_kind = {
    .size = sizeof(CalendarTimer),
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = cancel,
    .save = save,
    .resume = resume,
};
