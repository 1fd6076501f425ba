#include "engine/commit.h"

#include "engine/invariants.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/plan.h"
#include "engine/jobs/rows.h"
#include "engine/jobs/tokens.h"
#include "engine/queue.h"
#include "engine/waiter.h"
#include "service/journal.h"

#define AFTER_FAILURE NS_PER_S

static bool has_changes(const Engine *engine) {
    return !list_empty(&engine->unsaved_jobs) || !list_empty(&engine->unsaved_queues);
}

/* A removed queue may come later in the list than a new one of its name, whose row must stay. */
static void write_queue(JobQueue *queue, Store *store) {
    if (!queue->removed)
        STORE_WRITE(store, SQL_PUT_QUEUE, TEXT(queue->name),
                    store_pack(store, &queue->settings.base));
    else if (!queue_find(queue->engine, queue->name))
        STORE_WRITE(store, SQL_DELETE_QUEUE, TEXT(queue->name));
}

static void write_changes(Engine *engine, bool in_memory) {
    engine->transactions++;
    store_begin(&engine->store, in_memory);
    /* New rows go first, since a spec is deleted with the last row that has it. */
    LIST_EACH(StoredJob, job, &engine->unsaved_jobs, unsaved)
        if (!job->stored && !job->type->members)
            row_write(job);
    LIST_EACH(StoredJob, job, &engine->unsaved_jobs, unsaved)
        if (job->stored || job->type->members)
            row_write(job);
    LIST_EACH(JobQueue, queue, &engine->unsaved_queues, unsaved)
        write_queue(queue, &engine->store);
    plan_write_commands(engine);
    tokens_write(engine);
}

static void after_success(Engine *engine) {
    if (engine->store_fault.number)
        journal_say(LOG_NOTICE, "the store works again");
    engine->store_fault.number = 0;

    for (StoredJob *job; (job = LIST_POP(&engine->unsaved_jobs, StoredJob, unsaved));) {
        if (!job->removed) {
            job->stored = true;
            job->refusable = job->spec_changed = false;
            spec_committed(job->spec);
        }
        if (job->type->committed)
            job->type->committed(job);
        if (job->replaces)
            stored_mark_runnable(job);
        if (stored_has_ended(job))
            stored_release_name(job);
        waiters_wake(engine, &job->waiters);
        stored_drop(job);
    }
    for (JobQueue *queue; (queue = LIST_POP(&engine->unsaved_queues, JobQueue, unsaved));)
        if (queue->removed)
            free(queue);
}

static void after_failure(Engine *engine, const Fault *fault) {
    List refused = LIST_INIT(refused);

    if (!engine->store_fault.number)
        journal_say(LOG_ERR, "%s", fault->message);
    engine->store_fault = *fault;
    engine_ensure_timer(engine, &engine->commit_later, AFTER_FAILURE);

    LIST_EACH(StoredJob, job, &engine->unsaved_jobs, unsaved) {
        waiters_wake(engine, &job->waiters);
        if (job->refusable) {
            list_remove(&job->unsaved);
            list_prepend(&refused, &job->unsaved);
        }
        if (engine->closing && job->type == &plan_type)
            plan_refuse_report(job);
    }
    LIST_EACH(StoredJob, job, &refused, unsaved) {
        stored_discard(job, fault->message);
        totals_update(job);
    }
    for (StoredJob *job; (job = LIST_POP(&refused, StoredJob, unsaved));)
        stored_drop(job);
}

static void answer_calls(Engine *engine, const Fault *failure) {
    for (Call *call; (call = LIST_POP(&engine->uncommitted_calls, Call, request.done.link));) {
        Fault told;
        if (!failure) {
            call_answer(engine, call);
            continue;
        }
        fault_set(&told, failure->number, "%s%s", call->unstored, failure->message);
        pb__event__init(&call->event);
        call_fail(engine, call, &told);
    }
}

/* One large commit says little about the disk, so the estimate rises in steps. */
static int commit_timed(Engine *engine, Fault *fault) {
    uint64_t start = clock_now();

    int r = store_commit(&engine->store, fault);
    engine->commit_ns = MIN(clock_now() - start, 2 * engine->commit_ns + NS_PER_MS);
    return r;
}

void engine_commit(Engine *engine) {
    Fault fault;
    int r = 0;

    if (has_changes(engine)) {
        timer_stop(&engine->commit_later);
        write_changes(engine, false);
        r = commit_timed(engine, &fault);
        if (r == 0)
            after_success(engine);
        else
            after_failure(engine, &fault);
        if (engine->options.checks_invariants)
            invariants_check(engine);
    }
    buffer_clear(&engine->unsaved_steps);
    tokens_forget_unsaved(engine);
    answer_calls(engine, r < 0 ? &fault : NULL);
    engine->last_committed_id = engine->last_id;
    engine->commit_due = false;
}

void reading_begin(Engine *engine) {
    engine_commit(engine);
    if (has_changes(engine))
        write_changes(engine, true);
}

void reading_end(Engine *engine) {
    if (engine->store.writing)
        store_roll_back(&engine->store);
}

static void on_commit_due(Task *task) {
    Engine *engine = CONTAINER_OF(task, Engine, commit_later.task);

    engine->commit_due = true;
    engine_wake(engine);
}

void commits_init(Engine *engine) {
    list_init(&engine->unsaved_jobs);
    list_init(&engine->unsaved_queues);
    list_init(&engine->uncommitted_calls);
    tokens_init(engine);
    task_init(&engine->commit_later.task, on_commit_due);
}
