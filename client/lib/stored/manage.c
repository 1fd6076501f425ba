/* Looking at stored jobs and queues, and changing them. */
#include "lib/stored/steps.h"

_Static_assert((int)PHASE_KILL == (int)PB__ACTION__ACTION_KILL, "it is passed on as it is");

static void hear_page(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event) {
    phase_event item = event;

    for (size_t i = 0; i < sent->n_records; i++) {
        item.more = sent->n_records - 1 - i;
        item.job = sent->records[i]->id;
        item.state = (phase_state)sent->records[i]->state;
        item.exit_code = sent->records[i]->has_exit_code_case ? sent->records[i]->exit_code : -1;
        callbacks_report(phase, job, item, &sent->records[i]->base);
    }
    for (size_t i = 0; i < sent->n_queues; i++) {
        item.more = sent->n_queues - 1 - i;
        callbacks_report(phase, job, item, &sent->queues[i]->base);
    }
    if (event.last)
        callbacks_finish(phase, job, event);
}

static phase_id start_listing(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
                              phase_callback *each, void *context) {
    static const Handler handler = {.hear = hear_page};
    Job *job = job_start(phase, which, kind, each, context);

    if (job)
        job->handler = &handler;
    return job_id(job);
}

phase_id phase_list(phase_t *phase, phase_callback *each, void *context) {
    Pb__Listing listing = PB__LISTING__INIT;
    return start_listing(phase, PB__JOB__KIND_LIST_JOBS, &listing.base, each, context);
}

phase_id phase_list_runs(phase_t *phase, uint64_t schedule, uint32_t latest, phase_callback *each,
                         void *context) {
    phase_id id = list_runs(phase, schedule, 0, false, each, context);
    job_set(phase, id, "latest", &latest);
    return id;
}

phase_id list_runs(phase_t *phase, uint64_t schedule, uint64_t after, bool live,
                   phase_callback *each, void *context) {
    static const Pb__State live_states[] = {PB__STATE__STATE_WAITING, PB__STATE__STATE_QUEUED,
                                            PB__STATE__STATE_RUNNING};
    Pb__Listing listing = PB__LISTING__INIT;

    listing.schedule = schedule;
    listing.after = after;
    listing.states = live ? (Pb__State *)live_states : NULL;
    listing.n_states = live ? ARRAY_SIZE(live_states) : 0;
    return start_listing(phase, PB__JOB__KIND_LIST_JOBS, &listing.base, each, context);
}

phase_id phase_queue(phase_t *phase, const char *name, phase_callback *each, void *context) {
    Pb__QueueChange change = PB__QUEUE_CHANGE__INIT;
    change.name = job_text(phase, name);
    return start_listing(phase, PB__JOB__KIND_QUEUE, &change.base, each, context);
}

static Job *start_manage(phase_t *phase, Pb__Action action, const char *const jobs[],
                         phase_callback *then, void *context) {
    Pb__Manage manage = PB__MANAGE__INIT;
    Pb__Listing filter = PB__LISTING__INIT;

    if (handle_error(phase))
        return NULL;
    manage.action = action;
    if (!jobs) {
        filter.runs = action == PB__ACTION__ACTION_REMOVE;
        manage.filter = outbox_copy(&phase->outbox, &filter, sizeof(filter));
    }
    for (const char *const *name = jobs; name && *name; name++) {
        char *copy = job_text(phase, *name);
        if (field_append(&manage.base, field_named(&manage.base, "jobs"), &copy,
                         &phase->outbox.arena) < 0)
            phase->outbox.out_of_memory = true;
    }
    return job_start(phase, PB__JOB__KIND_MANAGE, &manage.base, then, context);
}

phase_id phase_manage(phase_t *phase, phase_action action, const char *const stored[],
                      phase_callback *then, void *context) {
    Job *job = start_manage(phase, (Pb__Action)action, stored, then, context);
    if (job)
        job->has_effect = true;
    return job_id(job);
}

phase_id phase_show(phase_t *phase, const char *stored, phase_callback *then, void *context) {
    const char *const jobs[] = {stored ? stored : "", NULL};
    return job_id(start_manage(phase, PB__ACTION__ACTION_SHOW, jobs, then, context));
}

int phase_set_signal(phase_t *phase, phase_id id, const char *signal) {
    const char *copy = handle_error(phase) ? NULL : job_text(phase, signal);
    return job_set(phase, id, "signal", &copy);
}

int phase_set_until(phase_t *phase, phase_id id, int64_t time) {
    return job_set(phase, id, "until_at", &time);
}

int phase_set_since(phase_t *phase, phase_id id, int64_t time) {
    return job_set(phase, id, "since_at", &time);
}

int phase_set_most_waiting(phase_t *phase, phase_id id, uint32_t count) {
    return job_set(phase, id, "most_waiting", &count);
}
