/* Waiting for a job to end, or for a queue to become empty. */
#include "engine/calls/calls.h"
#include "engine/calls/deadlock.h"
#include "engine/commands/schedule.h"
#include "engine/commit.h"
#include "engine/jobs/load.h"
#include "engine/jobs/record.h"
#include "engine/queue.h"
#include "engine/waiter.h"

typedef struct AwaitWaiter {
    Waiter waiter;
    Wait wait; /* it holds the job */
    uint64_t id;
} AwaitWaiter;

static void release(Waiter *waiter) {
    AwaitWaiter *await = (AwaitWaiter *)waiter;

    wait_end(&await->wait);
    stored_drop(await->wait.job);
}

static void on_deadlock(Wait *wait, const Fault *fault) {
    waiter_fail(&CONTAINER_OF(wait, AwaitWaiter, wait)->waiter, fault);
}

/* ---- A job ---- */

static void give_record(AwaitWaiter *await) {
    Call *call = await->waiter.call;
    Pb__Record *record;
    Fault fault;

    if (record_of(await->wait.job, await->id, true, &call->arena, &record, &fault) != 0) {
        waiter_fail(&await->waiter, &fault);
        return;
    }
    call->event.job = await->id;
    call->event.records = arena_copy(&call->arena, &record, sizeof(record));
    call->event.n_records = 1;
    waiter_finish(&await->waiter);
}

/* To wait for a live schedule is to wait for its current run, or else for its next. */
static void turn_to_current_run(AwaitWaiter *await) {
    StoredJob *schedule = await->wait.job, *run = schedule_current_run(schedule);

    if (!run || await->waiter.call->spec->await->has_run_after_case)
        return;
    await->wait.job = stored_hold(run);
    await->id = run->id;
    stored_drop(schedule);
}

static bool is_over(const AwaitWaiter *await) {
    const Pb__Await *spec = await->waiter.call->spec->await;
    const StoredJob *job = await->wait.job;

    if (spec->has_run_after_case && schedule_last_run(job) > spec->run_after)
        return true;
    return state_has_ended(member_state(job, await->id)) &&
           (stored_is_saved(job) || !job->type->end_must_be_saved);
}

static void check_job(Waiter *waiter) {
    AwaitWaiter *await = (AwaitWaiter *)waiter;
    Fault fault;

    turn_to_current_run(await);
    StoredJob *job = await->wait.job;
    if (job->type->members && job->type->members->open(job, &fault) < 0)
        waiter_fail(waiter, &fault);
    else if (is_over(await))
        give_record(await);
    else
        waiter_wait(waiter, &job->waiters);
}

/* ---- A queue ---- */

typedef struct Tally {
    uint64_t jobs, unsuccessful;
} Tally;

static int tally(JobQueue *queue, uint64_t after, uint64_t up_to, Tally *ret, Fault *fault) {
    Query query = STORE_QUERY(&queue->engine->store, SQL_TALLY, TEXT(queue->name), INTEGER(after),
                              INTEGER(up_to));

    *ret = (Tally){0};
    if (query_next(&query))
        *ret = (Tally){query.columns[0].integer, query.columns[1].integer};
    return query_end(&query, 0, fault);
}

/* Of its jobs since the last wait or, if there are none, of those that the last wait reported. */
static int count_unsuccessful(JobQueue *queue, uint64_t *ret, Fault *fault) {
    Pb__QueueSettings *settings = &queue->settings;
    uint64_t last_end = queue->engine->last_end_order;
    Tally found;

    int r = tally(queue, settings->reported, last_end, &found, fault);
    if (r < 0)
        return r;
    if (found.jobs + settings->expired == 0) {
        r = tally(queue, settings->reported_before, settings->reported, &found, fault);
    } else {
        settings->reported_before = settings->reported;
        settings->reported = last_end;
        settings->reported_expired_unsuccessful = settings->expired_unsuccessful;
        settings->expired = settings->expired_unsuccessful = 0;
        queue_save(queue, SAVE_SOON);
    }
    *ret = found.unsuccessful + settings->reported_expired_unsuccessful;
    return r;
}

static void check_queue(Waiter *waiter) {
    JobQueue *queue = queue_find(waiter->engine, waiter->call->spec->await->queue);
    Fault fault;
    int r = 0;

    if (queue && queue_live_count(queue) > 0) {
        waiter_wait(waiter, &queue->waiters);
        return;
    }
    if (queue) {
        reading_begin(waiter->engine);
        r = count_unsuccessful(queue, &waiter->call->event.unsuccessful, &fault);
        reading_end(waiter->engine);
    }
    if (r < 0)
        waiter_fail(waiter, &fault);
    else
        waiter_finish(waiter);
}

static bool is_awaited(const JobQueue *queue) {
    LIST_EACH(Waiter, waiter, &queue->engine->woken_waiters, link)
        if (waiter->type->check == check_queue &&
            strcmp(waiter->call->spec->await->queue, queue->name) == 0)
            return true;
    return !list_empty(&queue->waiters);
}

/* If nobody waits, to remove a failure is to dismiss it. */
void await_remember_result(const StoredJob *job, uint64_t id) {
    JobQueue *queue = queue_find(stored_engine(job), job->spec->queue);

    if (!queue || member_state(job, id) == PB__STATE__STATE_OK || !is_awaited(queue) ||
        (stored_has_ended(job) && job->end_order <= queue->settings.reported))
        return;
    queue->settings.expired++;
    queue->settings.expired_unsuccessful++;
    queue_save(queue, SAVE_NOW);
}

/* ---- Either ---- */

int call_await(Engine *engine, Call *call, Fault *fault) {
    static const WaiterType for_job = {
        .size = sizeof(AwaitWaiter), .check = check_job, .release = release};
    static const WaiterType for_queue = {
        .size = sizeof(AwaitWaiter), .check = check_queue, .release = release};
    const Pb__Await *spec = call->spec->await;
    AUTO_DROP StoredJob *job = NULL;
    uint64_t id = 0;

    if (spec->target_case == PB__AWAIT__TARGET_JOB) {
        int r = stored_require(engine, spec->job, &job, &id, fault);
        if (r != 0)
            return r;
    } else if (!queue_find(engine, spec->queue)) {
        return queue_unknown(spec->queue, fault);
    }

    AwaitWaiter *await = waiter_new(engine, call, job ? &for_job : &for_queue);
    if (!await)
        return out_of_memory(fault, "wait");
    await->id = id;
    await->wait =
        (Wait){.job = job ? stored_hold(job) : NULL, .queue = spec->queue, .fail = on_deadlock};
    wait_begin(&await->wait, engine, call);
    if (job)
        turn_to_current_run(await);
    return CALL_WAITS;
}
