/*
 * Timers that depend on the wall clock: `at` and `cron`, which follow it, and a stored `after` or
 * `every`, whose deadline is kept on disk as one of its times. A plain timer has no room for this.
 */
#include <fcntl.h>

#include "common/calendar/cron.h"
#include "common/calendar/moment.h"
#include "kinds/boot.h"
#include "kinds/time/timer.h"

typedef struct WallTimer {
    Job job;
    WallListener listener; /* while it waits */
    bool anchored;         /* its deadline follows from `listener.due_at`, and not the reverse */
} WallTimer;

typedef struct CalendarTimer {
    WallTimer timer;
    Cron cron;
    Zone zone;
    uint64_t counted_from;     /* the time from which its deadline was worked out */
    uint64_t boot, saved_boot; /* for @reboot: this one, and that of its start or last firing */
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
    if (!timer->listener.stepped)
        timer->listener.stepped = on_step;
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

/* For cron's ~. It differs between jobs, users and machines, and a restart keeps it. */
static uint64_t seed_of(const Job *job) {
    uint64_t machine = 0;

    if (!is_cron(job_step(job)) || !strchr(job_spec(job)->timer->cron, '~'))
        return 0;
    AUTO_CLOSE int fd = open("/etc/machine-id", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, &machine, sizeof(machine)) < 0) /* a container may have none */
        machine = 0;
    return (machine ^ (uint64_t)getuid() << 40) + job->batch->first_id;
}

/* A new timer's zone may have changed unwatched. So zones are read again, once in an iteration. */
static void refresh_zones(const Loop *loop) {
    static uint64_t iteration;

    if (iteration != loop->iterations)
        zones_forget();
    iteration = loop->iterations;
}

static int read_rules(const Step *step, uint64_t seed, CalendarTimer *calendar, Fault *fault) {
    const Pb__Timer *spec = step->spec->timer;

    refresh_zones(&step->plan->scope->runtime->loop);
    int r =
        zone_find(spec->tz, step->caller ? step->caller->spec->zone : "", &calendar->zone, fault);
    if (r == 0 && is_cron(step))
        r = cron_parse(spec->cron, seed, &calendar->cron, fault);
    return r;
}

/* When it was called for, by the wall clock. */
static uint64_t called_on_wall(const Pb__Job *spec) {
    uint64_t now = clock_read(CLOCK_BOOTTIME), wall = clock_read(CLOCK_REALTIME);

    if (!spec->id || !spec->timer_from || spec->timer_from > now)
        return wall;
    return wall - MIN(now - spec->timer_from, wall - 1);
}

static const char *validate(const Step *step) {
    CalendarTimer scratch;
    uint64_t at;
    Fault fault;

    const char *cause = timer_validate(step);
    if (cause || step->plan->accepted)
        return cause;
    int r = read_rules(step, 0, &scratch, &fault);
    if (r == 0 && !is_cron(step))
        r = moment_parse_future(step->spec->timer->at, &scratch.zone, called_on_wall(step->spec),
                                &at, &fault);
    if (r < 0)
        return step_keep_cause(step, fault.message);
    return NULL;
}

/*
 * Before the zone's rules are used, so that no change goes unnoticed. Beyond inotify's limits a
 * timer is still better than none, and it sees a change when it next fires.
 */
static void watch_zone(CalendarTimer *calendar) {
    char path[PATH_MAX];

    zone_path(&calendar->zone, path);
    if (zone_watch_add(&wall_of(&calendar->timer.job)->zones, path) != 0)
        zones_forget();
}

static uint64_t next_after(CalendarTimer *calendar, uint64_t from) {
    calendar->counted_from = from;
    return cron_next(&calendar->cron, &calendar->zone, from);
}

/* For a clock that has gone back. */
static uint64_t next_if_sooner(CalendarTimer *calendar, uint64_t due_at) {
    uint64_t now = clock_read(CLOCK_REALTIME);

    if (cron_next(&calendar->cron, &calendar->zone, now) < due_at)
        return next_after(calendar, now);
    return due_at;
}

/* The deadline by the zone's present rules. A cron job never runs just because they changed. */
static uint64_t recount(CalendarTimer *calendar, uint64_t due_at) {
    const Step *step = job_step(&calendar->timer.job);
    uint64_t at, from = calendar->counted_from, now = clock_read(CLOCK_REALTIME);
    Fault fault;

    if (!from)
        return due_at;
    if (!is_cron(step)) {
        int r = moment_parse(step->spec->timer->at, &calendar->zone, from, &at, &fault);
        return r == 0 ? MAX(at, 1) : due_at;
    }
    at = next_after(calendar, from);
    if (at <= now && now < due_at)
        return next_after(calendar, now);
    return at;
}

static void on_zones_changed(WallListener *listener) {
    CalendarTimer *calendar = CONTAINER_OF(listener, CalendarTimer, timer.listener);
    Zone found;
    Fault fault;

    watch_zone(calendar);
    if (zone_find("", calendar->zone.name, &found, &fault) < 0) /* it is being replaced */
        return;
    uint64_t due_at = recount(calendar, listener->due_at);
    if (due_at != listener->due_at) {
        listener->due_at = due_at;
        on_step(listener, 0);
    }
}

/* A fixed time is not repeated, unless the clock was so wrong that waiting would lose days. */
static uint64_t step_waited_out(const Cron *cron) {
    return cron->fixed ? LIMIT_STEP_FIXED : LIMIT_STEP_WILDCARD;
}

static void on_cron_step(WallListener *listener, int64_t forward) {
    CalendarTimer *calendar = CONTAINER_OF(listener, CalendarTimer, timer.listener);

    if (forward < -(int64_t)step_waited_out(&calendar->cron))
        listener->due_at = next_if_sooner(calendar, listener->due_at);
    on_step(listener, forward);
}

/* False if the job has failed. */
static bool prepare(CalendarTimer *calendar) {
    Job *job = &calendar->timer.job;
    Fault fault;

    if (read_rules(job_step(job), seed_of(job), calendar, &fault) < 0) {
        job_fail(job, &fault);
        return false;
    }
    zone_watch_ref(&wall_of(job)->zones);
    watch_zone(calendar);
    calendar->timer.listener.zones_changed = on_zones_changed;
    if (is_cron(job_step(job)))
        calendar->timer.listener.stepped = on_cron_step;
    return true;
}

static void on_booted(Task *task) {
    job_fire(CONTAINER_OF(task, Job, timer.task), QUEUE_TIMERS);
}

/* @reboot has no deadline, so it is never late. `known` is the boot of its checkpoint, or 0. */
static void await_boot(CalendarTimer *calendar, uint64_t known) {
    Job *job = &calendar->timer.job;
    uint64_t boot;
    Fault fault;

    list_init(&calendar->timer.listener.link);
    job->timer.task.run = on_booted;
    int r = boot_digest_read(&boot);
    if (!scope_is_stored(job_scope(job))) {
        fault_set(&fault, EINVAL, "@reboot needs a stored job, as no other outlives a boot");
        job_fail(job, &fault);
    } else if (r < 0) {
        fault_system(&fault, -r, "cannot read the boot's id");
        job_fail(job, &fault);
    } else if (known && known != boot) {
        calendar->saved_boot = known;
        calendar->boot = boot;
        lane_start_timer(job_lane(job), &job->timer, clock_now());
    } else {
        calendar->saved_boot = calendar->boot = boot;
    }
}

static void start(Job *job) {
    CalendarTimer *calendar = (CalendarTimer *)job;
    uint64_t due_at, from = called_on_wall(job_spec(job));
    Fault fault;

    if (!prepare(calendar))
        return;
    calendar->counted_from = from;
    if (calendar->cron.at_boot)
        await_boot(calendar, 0);
    else if (is_cron(job_step(job)))
        wait_for(&calendar->timer, next_after(calendar, from));
    else if (moment_parse(job_spec(job)->timer->at, &calendar->zone, from, &due_at, &fault) == 0)
        wait_for(&calendar->timer, MAX(due_at, 1));
    else
        job_fail(job, &fault);
}

static void save_calendar(const Job *job, Pb__Checkpoint *checkpoint) {
    const CalendarTimer *calendar = (const CalendarTimer *)job;

    if (calendar->cron.at_boot) {
        checkpoint->boot = calendar->saved_boot;
        return;
    }
    save(job, checkpoint);
    checkpoint->counted_from_at = calendar->counted_from;
}

static void resume(Job *job, const Pb__Checkpoint *checkpoint) {
    CalendarTimer *calendar = (CalendarTimer *)job;
    uint64_t due_at = checkpoint->deadline_at;

    if (!due_at && !checkpoint->boot) {
        start(job);
        return;
    }
    if (!prepare(calendar))
        return;
    if (calendar->cron.at_boot) {
        await_boot(calendar, checkpoint->boot);
        return;
    }
    calendar->counted_from = checkpoint->counted_from_at;
    if (is_cron(job_step(job)) && !calendar->counted_from) /* stored by version 0.1 */
        calendar->counted_from = MIN(clock_read(CLOCK_REALTIME), due_at - 1);
    due_at = recount(calendar, due_at);
    if (is_cron(job_step(job)) && !calendar->cron.fixed)
        due_at = next_if_sooner(calendar, due_at);
    wait_for(&calendar->timer, due_at);
}

static bool report(Job *job, Pb__Event *event) {
    CalendarTimer *calendar = (CalendarTimer *)job;
    uint64_t due_at = calendar->timer.listener.due_at, now = clock_read(CLOCK_REALTIME);

    if (!is_cron(job_step(job))) {
        event->last = true;
        return false;
    }
    event->last = job_count_reached(job, job_spec(job)->timer->count);
    if (calendar->cron.at_boot) {
        calendar->saved_boot = calendar->boot;
        return false;
    }
    watch_zone(calendar);
    event->missed = cron_count(&calendar->cron, &calendar->zone, due_at, now);
    if (now < due_at && due_at - now <= step_waited_out(&calendar->cron))
        now = due_at; /* the clock has gone back since it fell due */
    if (!event->last)
        wait_for(&calendar->timer, next_after(calendar, now));
    return event->missed > 0;
}

static void release(Job *job) {
    if (((WallTimer *)job)->listener.zones_changed)
        zone_watch_unref(&wall_of(job)->zones);
}

const Kind calendar_timer_kind = {
    .size = sizeof(CalendarTimer),
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = cancel,
    .save = save_calendar,
    .resume = resume,
    .release = release,
};
