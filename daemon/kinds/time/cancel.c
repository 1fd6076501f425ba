#include "kinds/kinds.h"

/* The last event of a job that the daemon no longer has, or never had: see Cancel.withheld. */
typedef struct SyntheticCancel {
    Task task;
    Scope *scope;
    uint64_t id;
} SyntheticCancel;

static void send_cancelled(Task *task) {
    SyntheticCancel *cancel = CONTAINER_OF(task, SyntheticCancel, task);
    Pb__Event event = PB__EVENT__INIT;

    event.ids = &cancel->id;
    event.n_ids = 1;
    event.status = PB__STATUS__STATUS_CANCELLED;
    event.last = true;
    if (cancel->scope->owner)
        scope_emit(cancel->scope, &event, true);
    scope_free(cancel->scope, cancel, sizeof(*cancel));
}

static void queue_synthetic_cancel(Scope *scope, uint64_t id) {
    SyntheticCancel *cancel = scope_alloc(scope, sizeof(*cancel));
    if (!cancel)
        return;
    *cancel = (SyntheticCancel){.task.run = send_cancelled, .scope = scope, .id = id};
    lane_queue(&scope->lane, QUEUE_CLOSE, &cancel->task);
}

static const char *validate(const Step *step) {
    const Pb__Cancel *cancel = step->spec->cancel;

    if (!*cancel->name && cancel->n_ids == 0)
        return "a cancel needs the `name` of a job";
    if (step->spec->id)
        return "a cancel has no id of its own";
    return NULL;
}

/* Its own lists, if it has any, start from a tick. */
static void finish(Job *job, const Pb__Checkpoint *checkpoint) {
    job_finish_in_drain(job, &job_lane(job)->drain.ticks);
}

static void start(Job *job) {
    const Pb__Cancel *cancel = job_spec(job)->cancel;
    Step *target = job_step(job)->target;

    finish(job, NULL);
    for (size_t i = 0; i < cancel->n_ids; i++) {
        Job *found = job_find(job_scope(job), cancel->ids[i]);
        if (found)
            job_cancel(found);
        else if (cancel->withheld)
            queue_synthetic_cancel(job_scope(job), cancel->ids[i]);
    }
    if (!target)
        return;
    for (Batch *batch; (batch = LIST_POP(&target->running, Batch, in_step));)
        batch_cancel(batch);
}

const Kind cancel_kind = {
    .size = sizeof(Job),
    .silent = true,
    .has_effect = true,
    .validate = validate,
    .start = start,
    .resume = finish,
};
