/*
 * What `phasectl events` follows: the events of all other scopes, without their details.
 *
 * When the observer's client is swamped, one notice marks a gap. Events are only counted until
 * that notice's turn comes, so the count arrives in its place even if nothing happens after it.
 */
#include "kinds/kinds.h"

typedef struct ObserveJob {
    Job job;
    Observer observer;
    uint64_t started;
    uint64_t missed;
    Buffer packed;
} ObserveJob;

static ObserveJob *observe_job(Job *job) {
    return CONTAINER_OF(job, ObserveJob, job);
}

static void notify(ObserveJob *observe, const Scope *scope, const Pb__Event *event) {
    Pb__Event seen = PB__EVENT__INIT;

    seen.client = scope ? scope->number : 0;
    seen.iteration = event->iteration;
    seen.phase = event->phase;
    seen.ids = event->ids;
    seen.n_ids = event->n_ids;
    seen.name = event->name;
    seen.kind = event->kind;
    seen.status = event->status;
    seen.last = event->last;
    seen.error = event->error;
    if (!scope) {
        seen.job = event->job;
        seen.state = event->state;
        seen.has_exit_code_case = event->has_exit_code_case;
        seen.exit_code = event->exit_code;
    }
    seen.elapsed_ns = clock_now() - observe->started;

    uint8_t *room = buffer_reserve(&observe->packed, pb__event__get_packed_size(&seen));
    if (room)
        job_notify(&observe->job, room, pb__event__pack(&seen, room));
    else
        scope_fail(job_scope(&observe->job), -ENOMEM);
}

static void on_seen(Observer *observer, const Scope *scope, const Pb__Event *event) {
    ObserveJob *observe = CONTAINER_OF(observer, ObserveJob, observer);
    Job *job = &observe->job;

    /* Two observers would report each other's reports without end. */
    if (scope == job_scope(job) || strcmp(event->kind, job_step(job)->kind_name) == 0)
        return;
    if (observe->missed == 0 && !job_is_swamped(job))
        notify(observe, scope, event);
    else if (observe->missed++ == 0)
        job_notify(job, NULL, 0);
}

static void start(Job *job) {
    ObserveJob *observe = observe_job(job);
    observe->started = clock_now();
    observe->observer.saw = on_seen;
    list_append(&job_runtime(job)->observers, &observe->observer.link);
}

static bool describe(const Notice *notice, Pb__Event *event) {
    ObserveJob *observe = observe_job(notice->job);

    event->observed = bytes_of(notice->bytes, notice->size);
    if (notice->size == 0) {
        event->missed = observe->missed;
        observe->missed = 0;
    }
    return true;
}

static bool stop(Job *job) {
    list_remove(&observe_job(job)->observer.link);
    buffer_free(&observe_job(job)->packed);
    return true;
}

const Kind observe_kind = {
    .size = sizeof(ObserveJob),
    .start = start,
    .describe = describe,
    .cancel = stop,
};
