#include "engine/calls/batch.h"

#include "engine/calls/calls.h"
#include "engine/calls/deadlock.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/record.h"
#include "engine/waiter.h"

#define PAGE_RECORDS 1024

typedef struct Member {
    StoredJob *job; /* held, so that its log does not expire before the client has read it */
    bool has_ended; /* once: a retry by hand is not told of */
} Member;

typedef struct BatchWaiter {
    Waiter waiter;
    Wait wait;
    List link;
    uint64_t first_id, unsuccessful;
    bool is_announced, is_flushed;

    size_t count, ended, told;
    Member *members;
    uint32_t *ends; /* places in `members`, in the order in which they ended */
} BatchWaiter;

/* ---- Halting ---- */

static void skip_if_sibling(void *item, void *context) {
    const StoredJob *failed = context;
    StoredJob *job = item;
    Fault why;

    if (job->spec != failed->spec || stored_has_ended(job) || stored_has_begun(job) ||
        job->restarting || job->forced)
        return;
    if (job->state == PB__STATE__STATE_QUEUED)
        stored_wait(job);
    fault_set(&why, 0, "its batch was halted when job %" PRIu64 " failed", failed->id);
    stored_explain(job, why.message);
    stored_end(job, PB__STATE__STATE_SKIPPED);
}

void batch_take_end(StoredJob *job) {
    Engine *engine = stored_engine(job);

    if (!job->spec->exec->each)
        return;
    LIST_EACH(BatchWaiter, batch, &engine->batches, link) {
        uint64_t place = job->id - batch->first_id;
        if (place >= batch->count || batch->members[place].has_ended)
            continue;
        batch->members[place].has_ended = true;
        batch->ends[batch->ended++] = (uint32_t)place;
        if (job->state != PB__STATE__STATE_OK)
            batch->unsuccessful++;
        if (batch->is_announced) /* short commands share a commit, and so an answer */
            waiter_wait(&batch->waiter, &job->waiters);
    }
    /* An ended job stays in the map at least until it is saved, so the walk is safe. */
    if (job->spec->exec->halt && state_is_failure(job->state))
        map_each(&engine->jobs, skip_if_sibling, job);
}

/* ---- Following ---- */

static void announce(BatchWaiter *batch) {
    StoredJob *first = batch->members[0].job;
    Fault fault;

    if (first->removed && !first->stored) {
        fault_set(&fault, EIO, "nothing was added: %s", first->reason ? first->reason : "");
        waiter_fail(&batch->waiter, &fault);
    } else if (!first->stored) {
        waiter_wait(&batch->waiter, &first->waiters);
    } else {
        batch->is_announced = true;
        batch->waiter.call->event.job = batch->first_id;
        batch->waiter.call->event.added = batch->count;
        waiter_send(&batch->waiter);
    }
}

static void tell_ends(BatchWaiter *batch) {
    size_t count = MIN(batch->ended - batch->told, PAGE_RECORDS);
    Call *call = batch->waiter.call;
    Pb__Event *event = &call->event;
    Fault fault;

    event->records = arena_alloc(&call->arena, count * sizeof(*event->records));
    while (event->records && event->n_records < count && call->arena.size < 4 * MIB) {
        const StoredJob *job = batch->members[batch->ends[batch->told++]].job;
        if (record_of(job, job->id, false, &call->arena, &event->records[event->n_records],
                      &fault)) {
            waiter_fail(&batch->waiter, &fault);
            return;
        }
        event->n_records++;
    }
    waiter_send(&batch->waiter);
}

static void check(Waiter *waiter) {
    BatchWaiter *batch = (BatchWaiter *)waiter;

    if (!batch->is_announced) {
        announce(batch);
    } else if (batch->told < batch->ended) {
        tell_ends(batch);
    } else if (batch->told == batch->count && !batch->is_flushed) {
        /* An empty event goes out only when the client has dealt with the last records. */
        batch->is_flushed = true;
        waiter_send(waiter);
    } else if (batch->told == batch->count) {
        waiter->call->event.unsuccessful = batch->unsuccessful;
        waiter_finish(waiter);
    }
}

static void cancel(Waiter *waiter) {
    BatchWaiter *batch = (BatchWaiter *)waiter;

    for (size_t i = 0; i < batch->count; i++)
        if (!batch->members[i].has_ended)
            stored_cancel(batch->members[i].job);
}

static void release(Waiter *waiter) {
    BatchWaiter *batch = (BatchWaiter *)waiter;

    wait_end(&batch->wait);
    list_remove(&batch->link);
    cancel(waiter);
    for (size_t i = 0; i < batch->count; i++)
        stored_drop(batch->members[i].job);
    free(batch->members);
    free(batch->ends);
}

static void on_deadlock(Wait *wait, const Fault *fault) {
    waiter_fail(&CONTAINER_OF(wait, BatchWaiter, wait)->waiter, fault);
}

int batch_follow(Engine *engine, Call *call, Added added, Fault *fault) {
    /* A result is safe in the keeper's ledger, so telling of it does not call for a sync. */
    static const WaiterType type = {sizeof(BatchWaiter), check, cancel, release, true};

    if (added.count == 0)
        return CALL_DONE;
    Member *members = calloc(added.count, sizeof(*members));
    uint32_t *ends = calloc(added.count, sizeof(*ends));
    BatchWaiter *batch = members && ends ? waiter_new(engine, call, &type) : NULL;
    if (!batch) {
        free(members);
        free(ends);
        stored_discard_from(engine, added.first->id);
        return out_of_memory(fault, "add the jobs");
    }

    batch->first_id = added.first->id;
    batch->count = added.count;
    batch->members = members;
    batch->ends = ends;
    for (size_t i = 0; i < added.count; i++)
        members[i].job = stored_hold(stored_find(engine, batch->first_id + i));
    list_append(&engine->batches, &batch->link);
    batch->wait = (Wait){.job = added.first, .fail = on_deadlock};
    wait_begin(&batch->wait, engine, call);
    engine_want_commit(engine, SAVE_NOW);
    return CALL_WAITS;
}
