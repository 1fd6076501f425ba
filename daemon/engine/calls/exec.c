/* Adding commands and plans, and following a command for whoever waits for it. */
#include "engine/calls/add.h"
#include "engine/calls/batch.h"
#include "engine/calls/calls.h"
#include "engine/calls/deadlock.h"
#include "engine/commands/attachment.h"
#include "engine/commands/keeper_client.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/load.h"
#include "engine/jobs/plan.h"
#include "keeper/keeper.h"
#include "proto/reference.h"

typedef struct ExecWaiter {
    Waiter waiter;
    StoredJob *job;
    Attachment attachment;
    Wait wait;
} ExecWaiter;

/* ---- Following ---- */

static void explain_failure(const StoredJob *job, Fault *fault) {
    const Outcome *outcome = &job->outcome;
    const char *signal = outcome->signal ? sigabbrev_np(outcome->signal) : NULL;

    if (job->reason)
        fault_set(fault, outcome->exit_code == EXIT_NOT_FOUND ? ENOENT : EIO, "%s", job->reason);
    else if (signal)
        fault_set(fault, ECHILD, "the command was killed by SIG%s", signal);
    else
        fault_set(fault, ECHILD, "the command exited with %d", MAX(outcome->exit_code, 0));
}

static void answer_with_result(Waiter *waiter, const StoredJob *job) {
    Pb__Event *event = &waiter->call->event;
    Pb__State state = job->stored ? job->state : PB__STATE__STATE_FAILED;
    Fault fault;

    event->job = job->stored ? job->id : 0;
    event->added = 1;
    if (job->outcome.exit_code != NO_EXIT_CODE) {
        event->has_exit_code_case = PB__EVENT__HAS_EXIT_CODE_EXIT_CODE;
        event->exit_code = job->outcome.exit_code;
    }
    if (job->log_size > 0)
        waiter->call->logged_attempt = job->attempts;

    if (state == PB__STATE__STATE_TIMEOUT) {
        event->status = PB__STATUS__STATUS_TIMEOUT;
    } else if (state == PB__STATE__STATE_CANCELLED) {
        event->status = PB__STATUS__STATUS_CANCELLED;
    } else if (state != PB__STATE__STATE_OK) {
        explain_failure(job, &fault);
        waiter_fail(waiter, &fault);
        return;
    }
    waiter_finish(waiter);
}

static void send_warning(Waiter *waiter, Buffer *warnings) {
    ProtobufCBinaryData warning = bytes_of_string(buffer_data(warnings));

    waiter->call->event.has_data_case = PB__EVENT__HAS_DATA_DATA;
    waiter->call->event.data = bytes_copy(&waiter->call->arena, warning);
    buffer_consume(warnings, warning.len + 1);
    waiter_send(waiter);
}

static void check(Waiter *waiter) {
    ExecWaiter *exec = (ExecWaiter *)waiter;

    if (buffer_size(&exec->attachment.warnings) > 0)
        send_warning(waiter, &exec->attachment.warnings);
    else if (stored_has_ended(exec->job))
        answer_with_result(waiter, exec->job);
    else
        waiter_wait(waiter, &exec->job->waiters);
}

static void cancel(Waiter *waiter) {
    stored_cancel(((ExecWaiter *)waiter)->job);
}

static void release(Waiter *waiter) {
    ExecWaiter *exec = (ExecWaiter *)waiter;

    wait_end(&exec->wait);
    if (exec->attachment.job)
        map_remove(&waiter->engine->attachments, &exec->attachment);
    buffer_free(&exec->attachment.warnings);
    stored_cancel(exec->job);
    stored_drop(exec->job);
}

static void on_deadlock(Wait *wait, const Fault *fault) {
    if (wait->job->state == PB__STATE__STATE_RUNNING)
        return; /* its own wait will fail */
    stored_explain(wait->job, fault->message);
    stored_end(wait->job, PB__STATE__STATE_FAILED);
}

static ExecWaiter *follow(Engine *engine, Call *call, StoredJob *job) {
    static const WaiterType type = {sizeof(ExecWaiter), check, cancel, release, false};

    ExecWaiter *exec = waiter_new(engine, call, &type);
    if (!exec)
        return NULL;
    exec->job = stored_hold(job);
    exec->wait = (Wait){.job = job, .fail = on_deadlock};
    wait_begin(&exec->wait, engine, call);
    return exec;
}

/* ---- Adding ---- */

static int attach(ExecWaiter *exec, Call *call) {
    Engine *engine = exec->waiter.engine;
    const Pb__Exec *spec = call->spec->exec;

    if (call->plan)
        return plan_note_command(engine, call->plan, call->step, exec->job->id);
    exec->attachment = (Attachment){
        .job = exec->job->id,
        .streams = spec->streams ? call->streams : NULL,
        .stream_mask = spec->streams,
        .warned = spec->warns ? &exec->waiter : NULL,
    };
    int r = map_add(&engine->attachments, &exec->attachment);
    if (r < 0)
        exec->attachment.job = 0;
    return r;
}

static int follow_new(Engine *engine, Call *call, StoredJob *job, Fault *fault) {
    ExecWaiter *exec = follow(engine, call, job);

    if (exec && attach(exec, call) == 0)
        return CALL_WAITS;
    stored_discard(job, NULL);
    int r = out_of_memory(fault, "add the job");
    if (!exec)
        return r;
    waiter_fail(&exec->waiter, fault);
    return CALL_WAITS;
}

static int follow_again(Engine *engine, Call *call, Fault *fault) {
    AUTO_DROP StoredJob *job = NULL;
    uint64_t id;

    int r = stored_require(engine, reference_of(call->command).text, &job, &id, fault);
    if (r != 0)
        return r;
    return follow(engine, call, job) ? CALL_WAITS : out_of_memory(fault, "follow the command");
}

int call_exec(Engine *engine, Call *call, Fault *fault) {
    bool detach = call->spec->exec->detach;
    Pb__Caller nobody = PB__CALLER__INIT; /* a schedule that puts is the same from anywhere */
    Added added;

    nobody.directory = bytes_of_string("/");
    if (call->command)
        return follow_again(engine, call, fault);
    if (call->plan && call->spec->exec->each && !detach)
        return fault_set(fault, EINVAL,
                         "in a stored plan, commands for each input must be detached");
    bool puts = call->spec->exec->put != NULL;
    int r = add_jobs(engine, call->spec, puts ? &nobody : call->caller, !detach && !call->plan,
                     &added, fault);
    if (r != 0)
        return r;
    if (!puts)
        call->shortfall = keeper_shortfall(engine, call->caller);
    if (!detach && call->spec->exec->each)
        return batch_follow(engine, call, added, fault);
    if (!detach)
        return follow_new(engine, call, added.first, fault);

    call->event.job = added.first ? added.first->id : 0;
    call->event.added = added.count;
    call->unstored = added.changed ? DONE_BUT_UNSTORED : "nothing was added: ";
    return CALL_WRITES;
}

int call_detach(Engine *engine, Call *call, Fault *fault) {
    Added added;

    int r = add_jobs(engine, call->spec, call->caller, false, &added, fault);
    if (r != 0)
        return r;
    call->shortfall = keeper_shortfall(engine, call->caller);
    call->event.job = added.first->id;
    call->unstored = "the plan was not stored: ";
    return CALL_WRITES;
}
