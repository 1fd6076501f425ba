#include "kinds/stored/call.h"

static void on_answer(Task *task) {
    CallJob *job = CONTAINER_OF(task, CallJob, call.request.done);

    job->in_flight = false;
    job->was_answered = true;
    job->is_over = !job->call.more;
    if (job->job.state == JOB_ACTIVE)
        job->answered(job);
    job_drop(&job->job);
}

void call_job_go_on(CallJob *job) {
    job->in_flight = true;
    job_hold(&job->job);
    engine_submit(job_runtime(&job->job)->engine, &job->call.request);
}

void call_job_start(CallJob *job, void (*answered)(CallJob *job)) {
    const Step *step = job_step(&job->job);
    const Scope *scope = job_scope(&job->job);
    Call *call = &job->call;

    job->answered = answered;
    call->request = (Request){.type = REQUEST_CALL, .done.run = on_answer};
    call->number = ++scope->runtime->calls;
    call->spec = step->spec;
    call->caller = step->caller ? step->caller->spec : NULL;
    call->streams = step->fd_list;
    call->client_pid = scope->client_pid;
    call->plan = scope->stored_job;
    call->step = job->job.batch->first_id;
    call_job_go_on(job);
}

void call_job_take_answer(CallJob *job) {
    const Call *call = &job->call;
    Fault fault;

    if (call->error) {
        fault_set(&fault, call->error, "%s", call->message);
        job_fail(&job->job, &fault);
    } else if (call->more) {
        job_fire(&job->job, QUEUE_POLL);
    } else {
        job_finish(&job->job, QUEUE_POLL);
    }
}

/* ---- Ending it early ---- */

static void take_back(CallJob *job) {
    if (job->in_flight && engine_withdraw(&job->call.request)) {
        job->in_flight = false;
        job_drop(&job->job);
    }
}

bool call_job_withdraw(CallJob *job) {
    if (job->was_answered)
        return false;
    take_back(job);
    return !job->in_flight;
}

static void on_end_taken(Task *task) {
    job_drop(CONTAINER_OF(task, JobCallEnd, request.request.done)->job);
}

void call_job_send_end(CallJob *job, JobCallEnd *end, RequestType type) {
    if (end->job)
        return;
    end->job = &job->job;
    end->request = (CallEnd){.request = {.type = type, .done.run = on_end_taken},
                             .call = job->call.number,
                             .lost = !job_scope(&job->job)->owner};
    job_hold(&job->job);
    engine_submit(job_runtime(&job->job)->engine, &end->request.request);
}

bool call_job_drop(Job *base) {
    CallJob *job = (CallJob *)base;

    if (job->is_over || call_job_withdraw(job))
        return true;
    take_back(job);
    call_job_send_end(job, &job->drop, REQUEST_DROP);
    return true;
}

/* ---- Its events ---- */

/* The event goes out before the engine sees the call again. */
bool call_job_report(Job *base, Pb__Event *event) {
    CallJob *job = (CallJob *)base;
    Pb__Event header = *event;

    if (event->last && !job->is_over)
        return false;
    *event = job->call.event;
    event->last = header.last;
    if (header.status != PB__STATUS__STATUS_OK) {
        event->status = header.status;
        event->error = header.error;
    }
    if (job->call.shortfall)
        event->warning = shortfall_warning(job->call.shortfall);
    if (!event->last)
        call_job_go_on(job);
    return true;
}

void call_job_release(Job *job) {
    arena_free(&((CallJob *)job)->call.arena);
}
