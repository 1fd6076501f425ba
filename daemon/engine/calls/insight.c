/* The engine's part of `status`, `events` and `trace`. */
#include "engine/calls/calls.h"
#include "engine/commands/command.h"
#include "engine/jobs/announce.h"
#include "engine/jobs/rows.h"
#include "engine/queue.h"

void take_status_request(Engine *engine, StatusRequest *request) {
    Pb__StoredCounts *counts = &request->stored;
    uint64_t *const ended[ENDED_STATES] = {&counts->ok,      &counts->failed,
                                           &counts->timeout, &counts->cancelled,
                                           &counts->skipped, &counts->interrupted};

    pb__stored_counts__init(counts);
    counts->waiting = engine->counts.waiting;
    counts->queued = engine->counts.queued;
    counts->running = engine->counts.running;
    totals_count_unsaved(engine);
    for (size_t i = 0; i < ENDED_STATES; i++)
        *ended[i] = engine->totals.states[i];

    request->queues = queues_describe(engine, NULL, &request->arena, &request->queue_count);
    if (request->arena.failed)
        request->queues = NULL;
}

/* An answer has frames in `observed`, and in `missed` how many were left out after them. */
static void check(Waiter *waiter) {
    Subscriber *subscriber = (Subscriber *)waiter;
    Call *call = waiter->call;

    if (buffer_size(&subscriber->frames) == 0 && subscriber->missed == 0)
        return;
    call->event.observed = bytes_copy(&call->arena, bytes_of_buffer(&subscriber->frames));
    call->event.missed = subscriber->missed;
    buffer_free(&subscriber->frames);
    subscriber->missed = 0;
    waiter_send(waiter);
}

static void release(Waiter *waiter) {
    Subscriber *subscriber = (Subscriber *)waiter;

    list_remove(&subscriber->link);
    buffer_free(&subscriber->frames);
}

int call_subscribe(Engine *engine, Call *call, Fault *fault) {
    static const WaiterType type = {
        .size = sizeof(Subscriber), .check = check, .release = release, .needs_no_commit = true};

    Subscriber *subscriber = waiter_new(engine, call, &type);
    if (!subscriber)
        return out_of_memory(fault, "follow the stored jobs");
    subscriber->traces = call->spec->kind_case == PB__JOB__KIND_TRACE;
    list_append(&engine->subscribers, &subscriber->link);
    LIST_EACH(JobQueue, queue, &engine->queues, link)
        LIST_EACH(Command, command, &queue->running, running.link)
            announce_slot(&command->job, command->running.slot, PB__STATE__STATE_RUNNING,
                          subscriber);
    return CALL_WAITS;
}
