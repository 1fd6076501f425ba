/* Changing one command or schedule in place. */
#include "engine/calls/add.h"
#include "engine/calls/calls.h"
#include "engine/jobs/load.h"
#include "engine/jobs/parents.h"
#include "proto/reference.h"

static int check_editable(const StoredJob *job, const Pb__Edit *edit, Fault *fault) {
    const StoredJob *holder = stored_find_live_named(stored_engine(job), edit->exec->name);
    const char *cause = NULL;

    if (job->spec->job->kind_case != PB__JOB__KIND_EXEC || job->schedule ||
        job->spec->exec->hook_of)
        return fault_set(fault, EINVAL, "job %" PRIu64 " is a message, a plan, a run or a hook",
                         edit->job);
    if (job->spec->id != edit->revision)
        return fault_set(fault, EAGAIN, "job %" PRIu64 " has changed meanwhile", job->id);
    if (holder && holder != job && strcmp(job->name, holder->name) != 0)
        return name_is_taken(holder, "", fault);

    if (job->spec->exec->put || edit->exec->put)
        cause = "cannot be edited as a schedule that puts messages; use put --replace";
    else if (job->attached && !stored_has_ended(job))
        cause = "runs in the foreground; end it there, and run it anew";
    else if (job->cancelling)
        cause = "is being cancelled; edit it when it has ended";
    else if (job->refusable)
        cause = "is still being added";
    else if (job->spec->exec->repeats && !edit->exec->repeats)
        cause = "is a schedule, and cannot become a job that runs once; use add --replace";
    else if (!job->spec->exec->repeats && edit->exec->repeats)
        cause = "runs once, and cannot become a schedule; use add --replace";
    return cause ? fault_set(fault, EINVAL, "job %" PRIu64 " %s", job->id, cause) : 0;
}

int call_edit(Engine *engine, Call *call, Fault *fault) {
    const Pb__Edit *edit = call->spec->edit;
    AUTO_ARENA Arena scratch = {0};
    AUTO_DROP StoredJob *job = NULL;
    const Pb__Caller *caller;
    uint64_t id;

    int r = stored_require(engine, reference_of(edit->job).text, &job, &id, fault);
    if (r == 0)
        r = check_editable(job, edit, fault);
    if (r == 0)
        r = check_no_circle(job, edit->exec, fault);
    if (r == 0)
        r = spec_read_caller(job->spec, &scratch, &caller, fault);
    if (r == 0 && *call->trigger_causes &&
        !bytes_equal(job->spec->exec->trigger, edit->exec->trigger))
        r = fault_set(fault, EINVAL, "%s", *call->trigger_causes);
    if (r != 0)
        return r;

    Pb__Exec exec = *edit->exec;
    exec.jobs_file = job->spec->exec->jobs_file;
    r = change_job(job, &exec, caller, true, fault);
    if (r < 0)
        return r;
    call->event.job = id;
    call->unstored = DONE_BUT_UNSTORED;
    return CALL_WRITES;
}
