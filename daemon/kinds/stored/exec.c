/* A command. Unless it is detached, the job ends when the command has, with the start of its log.
 */
#include "kinds/kinds.h"
#include "kinds/stored/call.h"
#include "kinds/stored/excerpt.h"
#include "kinds/stored/trigger.h"
#include "kinds/stored/validate.h"
#include "state/folder.h"

typedef struct ExecJob {
    CallJob base;
    JobCallEnd cancel;
    Excerpt excerpt;
} ExecJob;

static void end(Excerpt *excerpt) {
    CallJob *job = &CONTAINER_OF(excerpt, ExecJob, excerpt)->base;
    Pb__Status status = job->call.event.status;

    if (status == PB__STATUS__STATUS_CANCELLED && job->job.batch->declined)
        status = job->job.batch->declined;
    if (status == PB__STATUS__STATUS_OK)
        call_job_take_answer(job);
    else
        job_close(&job->job, status);
}

static void take_answer(CallJob *job) {
    Excerpt *excerpt = &((ExecJob *)job)->excerpt;
    LogName log = {state_folder_path(), job->call.event.job, job->call.logged_attempt};

    if (job->call.logged_attempt)
        excerpt_start(excerpt, &job->job, log, end);
    else
        end(excerpt);
}

static void start(Job *job) {
    Fault fault;

    if (job_spec(job)->exec->trigger.len > 0 &&
        trigger_check(job_scope(job), job_step(job), &fault) < 0)
        job_fail(job, &fault);
    else
        call_job_start((CallJob *)job, take_answer);
}

static bool cancel(Job *job) {
    ExecJob *exec = (ExecJob *)job;

    if (exec->base.is_over)
        return !exec->excerpt.reading;
    if (!exec->base.call.command && call_job_withdraw(&exec->base))
        return true;
    if (job_spec(job)->exec->detach)
        return false;
    if (!job_scope(job)->owner)
        return call_job_drop(job);
    call_job_send_end(&exec->base, &exec->cancel, REQUEST_CANCEL);
    return false;
}

static void save(const Job *job, Pb__Checkpoint *checkpoint) {
    checkpoint->command = ((const CallJob *)job)->call.command;
}

static void resume(Job *job, const Pb__Checkpoint *checkpoint) {
    ((CallJob *)job)->call.command = checkpoint->command;
    start(job);
    job_retry_close(job);
}

static bool report(Job *job, Pb__Event *event) {
    bool is_detailed = call_job_report(job, event);

    if (event->last && !job_spec(job)->exec->detach)
        excerpt_report(&((ExecJob *)job)->excerpt, event);
    return is_detailed || !job_spec(job)->exec->detach;
}

static void release(Job *job) {
    excerpt_release(&((ExecJob *)job)->excerpt);
    call_job_release(job);
}

const Kind exec_kind = {
    .size = sizeof(ExecJob),
    .has_effect = true,
    .reports_all = true,
    .descriptors = 3,
    .validate = exec_validate,
    .start = start,
    .report = report,
    .cancel = cancel,
    .save = save,
    .resume = resume,
    .release = release,
};
