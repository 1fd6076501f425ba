/*
 * Waiting for a stored job or a queue. A name may pass to another job, and a schedule goes on to
 * other runs. So a wait that may have to be sent again finds out which job it is for.
 */
#include "lib/stored/steps.h"
#include "proto/reference.h"

typedef struct Wait {
    Steps steps;
    Reference job;
    bool has_run;      /* of a schedule: `job` is now the run */
    uint64_t schedule; /* 0 unless it is one */
    uint64_t last_run; /* of the schedule, when the wait began */
    uint64_t deadline; /* on CLOCK_BOOTTIME, or 0 */
} Wait;

Job *await_start(phase_t *phase, const char *stored, const uint64_t *run_above,
                 phase_callback *then, void *context) {
    Pb__Await await = PB__AWAIT__INIT;

    await.target_case = PB__AWAIT__TARGET_JOB;
    await.job = job_text(phase, stored);
    if (run_above) {
        await.has_run_after_case = PB__AWAIT__HAS_RUN_AFTER_RUN_AFTER;
        await.run_after = *run_above;
    }
    return job_start(phase, PB__JOB__KIND_AWAIT, &await.base, then, context);
}

static void pin(Wait *wait, uint64_t id) {
    Saved *saved = wait->steps.job->saved;

    wait->job = reference_of(id);
    if (saved)
        saved->spec->await->job = wait->job.text;
}

/* ---- After a restart, for a run that had no id yet ---- */

static void pass_on(phase_t *phase, const phase_event *event, void *context) {
    Wait *wait = context;
    callbacks_fire(phase, wait->steps.job, *event);
}

static void await_pinned(phase_t *phase, const phase_event *event, void *context) {
    Wait *wait = context;

    if (event->status != PHASE_OK)
        return;
    Job *request = await_start(phase, wait->job.text, NULL, pass_on, wait);
    phase_id id = steps_add(phase, &wait->steps, job_id(request));
    uint64_t now = clock_read(CLOCK_BOOTTIME);
    if (wait->deadline)
        phase_set_timeout(phase, id, (int64_t)(MAX(wait->deadline, now + 1) - now));
}

static void take_first_run(phase_t *phase, const phase_event *event, void *context) {
    Wait *wait = context;

    if (wait->has_run)
        return;
    wait->has_run = true;
    pin(wait, event->job);
    if (wait->steps.job->saved)
        wait->steps.job->saved->spec->await->has_run_after_case = PB__AWAIT__HAS_RUN_AFTER__NOT_SET;
}

static void hear(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event) {
    Wait *wait = job->state;
    const Pb__Record *record = event.status == PHASE_OK ? sent->records[0] : NULL;

    if (!record || record->id != wait->schedule || record->last_run <= wait->last_run) {
        callbacks_run(phase, job, &event);
        return;
    }
    if (job->saved && job->saved->spec->has_timeout_case)
        wait->deadline = job->saved->spec->timeout_from + job->saved->spec->timeout_ns;
    steps_begin(job);
    phase_id runs = list_runs(phase, wait->schedule, wait->last_run, false, take_first_run, wait);
    phase_finally(phase, steps_add(phase, &wait->steps, runs), await_pinned);
}

/* ---- Finding out which job it is ---- */

/* A schedule stands for the run that it has in hand, or else for its next. */
static void take_record(phase_t *phase, const phase_event *event, void *context) {
    const Pb__Record *record = event->details;
    Wait *wait = context;
    Saved *saved = wait->steps.job->saved;

    pin(wait, record->id);
    if (!saved || strcmp(record->kind, "schedule") != 0 || record->state >= PB__STATE__STATE_OK)
        return;
    wait->schedule = record->id;
    wait->last_run = saved->spec->await->run_after = record->last_run;
    saved->spec->await->has_run_after_case = PB__AWAIT__HAS_RUN_AFTER_RUN_AFTER;
    steps_add(phase, &wait->steps, list_runs(phase, record->id, 0, true, take_first_run, wait));
}

static void ignore(phase_t *phase, const phase_event *event, void *context) {
    /* The wait itself fails for the same cause. */
}

phase_id phase_await(phase_t *phase, const char *stored, phase_callback *then, void *context) {
    static const Handler handler = {.hear = hear, .release = steps_release};
    Job *job = await_start(phase, stored, NULL, then, context);

    if (!job || !handle_rides(phase))
        return job_id(job);
    Wait *wait = job_handle(phase, job, &handler, sizeof(*wait));
    if (wait) {
        wait->steps.job = job;
        phase_id show = phase_show(phase, stored, take_record, wait);
        phase_catch(phase, steps_add(phase, &wait->steps, show), ignore);
    }
    return job->id;
}

phase_id phase_await_queue(phase_t *phase, const char *queue, phase_callback *then, void *context) {
    Pb__Await await = PB__AWAIT__INIT;

    await.target_case = PB__AWAIT__TARGET_QUEUE;
    await.queue = job_text(phase, queue);
    return job_id(job_start(phase, PB__JOB__KIND_AWAIT, &await.base, then, context));
}
