#include "engine/jobs/announce.h"

#include "service/job_entries.h"

#define MOST_UNSENT (8 * MIB)

static void tell(Subscriber *subscriber, const ProtobufCMessage *report) {
    if (subscriber->missed > 0 || buffer_size(&subscriber->frames) > MOST_UNSENT ||
        frame_put(&subscriber->frames, report) < 0)
        subscriber->missed++;
    waiter_wake(&subscriber->waiter);
}

static Pb__Status status_of(Pb__State state) {
    switch (state) {
    case PB__STATE__STATE_RUNNING:
    case PB__STATE__STATE_OK:
        return PB__STATUS__STATUS_OK;
    case PB__STATE__STATE_TIMEOUT:
        return PB__STATUS__STATUS_TIMEOUT;
    case PB__STATE__STATE_CANCELLED:
    case PB__STATE__STATE_SKIPPED:
        return PB__STATUS__STATUS_CANCELLED;
    default:
        return PB__STATUS__STATUS_ERROR;
    }
}

static void tell_observers(const StoredJob *job, uint64_t id, Pb__State state, int exit_code) {
    Pb__Event event = PB__EVENT__INIT;

    event.phase = PB__PHASE__PHASE_POLL;
    event.ids = &id;
    event.n_ids = 1;
    event.job = id;
    event.name = (char *)job->name;
    event.kind = (char *)job->type->name;
    event.queue = (char *)job->spec->queue;
    event.state = state;
    event.status = status_of(state);
    event.last = state_has_ended(state);
    event.elapsed_ns = clock_now(); /* the loop knows when the subscriber began */
    if (event.last && exit_code != NO_EXIT_CODE) {
        event.has_exit_code_case = PB__EVENT__HAS_EXIT_CODE_EXIT_CODE;
        event.exit_code = exit_code;
    }
    LIST_EACH(Subscriber, subscriber, &stored_engine(job)->subscribers, link)
        if (!subscriber->traces)
            tell(subscriber, &event.base);
}

static EndedJob entry_for(const StoredJob *job, uint64_t id, Pb__State state, int exit_code) {
    return (EndedJob){
        .id = id,
        .schedule = job->schedule,
        .name = job->name,
        .queue = job->spec->queue,
        .state = state,
        .has_exit_code = exit_code != NO_EXIT_CODE,
        .exit_code = exit_code,
    };
}

void announce_state(const StoredJob *job, uint64_t id, Pb__State state, int exit_code) {
    if (!list_empty(&stored_engine(job)->subscribers))
        tell_observers(job, id, state, exit_code);
    if (!state_has_ended(state) || job->removed || job->type->members)
        return;
    EndedJob entry = entry_for(job, id, state, exit_code);
    job_entries_add(&entry);
}

void announce_crash(const StoredJob *job, Pb__State state) {
    EndedJob entry = entry_for(job, job->id, state, job->outcome.exit_code);

    entry.attempt = job->attempts;
    job_entries_add(&entry);
}

void announce_slot(const StoredJob *job, uint32_t slot, Pb__State state, Subscriber *only) {
    Pb__Span span = PB__SPAN__INIT;

    span.type = PB__SPAN_TYPE__SPAN_TYPE_COMMAND;
    span.start_ns = clock_now();
    span.id = job->id;
    span.name = (char *)job->name;
    span.queue = (char *)job->spec->queue;
    span.slot = slot;
    span.state = state;
    if (state != PB__STATE__STATE_RUNNING && job->outcome.exit_code != NO_EXIT_CODE) {
        span.has_exit_code_case = PB__SPAN__HAS_EXIT_CODE_EXIT_CODE;
        span.exit_code = job->outcome.exit_code;
    }
    LIST_EACH(Subscriber, subscriber, &stored_engine(job)->subscribers, link)
        if (subscriber->traces && (!only || subscriber == only))
            tell(subscriber, &span.base);
}
