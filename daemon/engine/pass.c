#include "engine/pass.h"

#include "engine/calls/batch.h"
#include "engine/calls/calls.h"
#include "engine/calls/deadlock.h"
#include "engine/commands/control.h"
#include "engine/commands/dispatch.h"
#include "engine/commands/intents.h"
#include "engine/commands/keeper_client.h"
#include "engine/commands/results.h"
#include "engine/commands/schedule.h"
#include "engine/commit.h"
#include "engine/expiry.h"
#include "engine/jobs/failures.h"
#include "engine/jobs/hooks.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/load.h"
#include "engine/jobs/plan.h"
#include "engine/jobs/rows.h"
#include "engine/messages/messages.h"
#include "engine/waiter.h"
#include "keeper/keeper.h"
#include "service/job_entries.h"

static CallHandler *const handlers[] = {
    [PB__JOB__KIND_EXEC] = call_exec,         [PB__JOB__KIND_DETACH] = call_detach,
    [PB__JOB__KIND_AWAIT] = call_await,       [PB__JOB__KIND_MANAGE] = call_manage,
    [PB__JOB__KIND_LIST_JOBS] = call_list,    [PB__JOB__KIND_HISTORY] = call_history,
    [PB__JOB__KIND_QUEUE] = call_queue,       [PB__JOB__KIND_PUT] = call_put,
    [PB__JOB__KIND_WORK] = call_work,         [PB__JOB__KIND_SETTLE] = call_settle,
    [PB__JOB__KIND_EDIT] = call_edit,         [PB__JOB__KIND_APPLY] = call_apply,
    [PB__JOB__KIND_OBSERVE] = call_subscribe, [PB__JOB__KIND_TRACE] = call_subscribe,
    [PB__JOB__KIND_BACKUP] = call_backup,
};

static const JobType *type_of(const Pb__Job *spec, bool is_run) {
    if (spec->kind_case == PB__JOB__KIND_DETACH)
        return &plan_type;
    if (spec->kind_case == PB__JOB__KIND_PUT)
        return &bundle_type;
    if (is_run)
        return &run_type;
    return spec->exec->repeats ? &schedule_type : &command_type;
}

static void on_ended(StoredJob *job, uint64_t id) {
    hooks_add(job, id);
    batch_take_end(job);
}

/* ---- Requests ---- */

static void take_call(Engine *engine, Call *call) {
    Waiter *waiter = map_find_id(&engine->waiters, call->number);
    Fault fault;

    arena_reset(&call->arena);
    pb__event__init(&call->event);
    call->more = false;
    if (waiter) {
        waiter->call = call;
        waiter_wake(waiter);
        return;
    }

    int r = handlers[call->spec->kind_case](engine, call, &fault);
    if (r < 0) {
        uint32_t step = call->event.step;
        pb__event__init(&call->event);
        call->event.step = step;
        call_fail(engine, call, &fault);
    } else if (r == CALL_DONE) {
        call_answer(engine, call);
    } else if (r == CALL_WRITES) {
        list_append(&engine->uncommitted_calls, &call->request.done.link);
        engine->commit_due = true;
    }
}

static void take_call_end(Engine *engine, const CallEnd *end) {
    Waiter *waiter = map_find_id(&engine->waiters, end->call);

    if (waiter && end->request.type == REQUEST_CANCEL) {
        waiter->type->cancel(waiter);
    } else if (waiter) {
        waiter->lost = end->lost;
        waiter_finish(waiter);
    }
}

static void begin_closing(Engine *engine) {
    engine->closing = engine->commit_due = true;
    LIST_EACH(JobQueue, queue, &engine->queues, link)
        intents_withdraw(queue);
}

static void take_request(Engine *engine, Request *request) {
    switch (request->type) {
    case REQUEST_CALL:
        take_call(engine, (Call *)request);
        return;
    case REQUEST_PLAN:
        plan_report(engine, (PlanReport *)request);
        if (engine->closing) /* even a store that is failing must answer it */
            engine->commit_due = true;
        return;
    case REQUEST_CANCEL:
    case REQUEST_DROP:
        take_call_end(engine, (CallEnd *)request);
        break;
    case REQUEST_RENEW:
        messages_renew(engine, &((Renewal *)request)->renew);
        break;
    case REQUEST_STATUS:
        take_status_request(engine, (StatusRequest *)request);
        break;
    case REQUEST_TRIGGER:
        take_trigger_report(engine, (TriggerReport *)request);
        break;
    case REQUEST_CLOSE:
        begin_closing(engine);
        break;
    case REQUEST_EXIT:
        engine->commit_due = true;
        loop_stop(&engine->loop);
        break;
    }
    engine_return(engine, request);
}

/* ---- Moving on ---- */

static void advance_jobs(Engine *engine) {
    for (StoredJob *job; (job = LIST_POP(&engine->runnable_jobs, StoredJob, runnable));)
        stored_advance(job);
}

static void advance(Engine *engine) {
    advance_jobs(engine);
    for (JobQueue *queue; (queue = LIST_POP(&engine->runnable_queues, JobQueue, runnable));) {
        dispatch_messages(queue);
        dispatch_commands(queue);
        queue_remove_if_spent(queue);
        advance_jobs(engine);
    }
    keeper_flush(engine);
}

/* Each request sees all that follows from those before it, but nothing starts in between. */
static void take_requests(Engine *engine) {
    if (task_queued(&engine->keeper.recovery.task))
        return;
    for (Request *request; (request = LIST_POP(&engine->requests, Request, done.link));) {
        advance_jobs(engine);
        take_request(engine, request);
    }
}

static void check_waiters(Engine *engine) {
    for (Waiter *waiter; (waiter = LIST_POP(&engine->woken_waiters, Waiter, link));)
        waiter->type->check(waiter);
}

void engine_pass(Engine *engine, List *ret) {
    uint64_t transactions = engine->transactions;

    advance(engine); /* what the last commit has allowed */
    take_requests(engine);
    advance(engine);

    /* Others learn from a commit that a job is there, so its trigger must listen by then. */
    bool may_commit = engine->unreported_triggers == 0 || engine->closing;
    if (may_commit) {
        if (engine->commit_due)
            engine_commit(engine);
        check_waiters(engine);
        messages_release_memory(engine);
    }
    if (engine->transactions != transactions)
        expiry_schedule(engine);

    task_stop(&engine->pass);
    if (!list_empty(&engine->runnable_jobs) || !list_empty(&engine->runnable_queues) ||
        (engine->commit_due && may_commit))
        engine_wake(engine);
    list_splice(ret, &engine->orders);
    if (may_commit)
        list_splice(ret, &engine->answers);
}

/* ---- Opening and closing ---- */

static int resume(StoredJob *job, Fault *fault) {
    Command *command = as_command(job);

    int r = stored_activate(job, fault);
    if (r < 0)
        return r;
    if (command && command->intent)
        command_recover(command);
    return 0;
}

static int load_live_jobs(Engine *engine, Fault *fault) {
    uint64_t after = 0;
    Scan scan;
    int r = 0;

    do {
        scan = SCAN(engine, fault, SQL_LIVE_JOBS, INTEGER(after));
        for (StoredJob *job; r == 0 && (job = scan_next(&scan)); after = job->id)
            r = stored_has_ended(job) ? store_explain_row(&engine->store, -EBADMSG, fault)
                                      : resume(job, fault);
        int error = scan_end(&scan);
        r = r < 0 ? r : error;
        messages_release_memory(engine);
    } while (r == 0 && scan.has_more);
    return r;
}

/* Their clients have gone with the last daemon. */
static void cancel_attached(Engine *engine) {
    LIST_EACH(StoredJob, job, &engine->runnable_jobs, runnable) {
        if (!job->attached)
            continue;
        job->cancelling = true;
        stored_save(job, SAVE_NOW);
    }
}

int engine_open(Engine *engine, EngineOptions options, void (*pass)(Task *task), Fault *fault) {
    *engine = (Engine){
        .options = options,
        .type_of = type_of,
        .ended = on_ended,
        .assignments = MAP_BY_ID,
        .resume = job_resume,
        .pauses = MAP_BY_ID,
        .jobs.compare = stored_compare_ids,
        .names = MAP_BY_NAME,
        .specs = MAP_BY_ID,
        .parents = MAP_BY_ID,
        .queues_by_name = MAP_BY_NAME,
        .waiters = MAP_BY_ID,
        .attachments = MAP_BY_ID,
        .workers = MAP_BY_ID,
        .failures = MAP_BY_NAME,
    };
    List *const lists[] = {&engine->queues,        &engine->runnable_jobs, &engine->runnable_queues,
                           &engine->requests,      &engine->answers,       &engine->orders,
                           &engine->woken_waiters, &engine->subscribers,   &engine->open_bundles,
                           &engine->batches};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        list_init(lists[i]);
    task_init(&engine->pass, pass);
    job_entries_open(&engine->loop);
    commits_init(engine);
    deadlocks_init(engine);
    keeper_client_init(engine, results_take_reply);

    int r = loop_init(&engine->loop);
    if (r < 0)
        return fault_system(fault, -r, "cannot set up the engine's loop");
    if (store_open(&engine->store, options.state_folder, fault) < 0 ||
        totals_load(engine, fault) < 0 || queues_load(engine, fault) < 0 ||
        !queue_get(engine, DEFAULT_QUEUE, fault) ||
        keeper_highest_job(&engine->last_id, fault) < 0 || load_live_jobs(engine, fault) < 0)
        return -fault->number;
    engine->last_committed_id = engine->last_id;
    cancel_attached(engine);
    expiry_init(engine);
    advance_jobs(engine);
    return 0;
}

void engine_close(Engine *engine) {
    job_entries_close();
    keeper_client_close(engine);
    failures_free(engine);
    store_close(&engine->store);
    loop_destroy(&engine->loop);
}
