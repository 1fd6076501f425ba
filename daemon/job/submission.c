#include "job/submission.h"

#include "job/job.h"

struct Submission {
    Task callback;
    Scope *scope;
    List batches;        /* those with no parent, in order */
    Plan *plan;          /* the steps with no id */
    uint64_t first_call; /* the first `timer_from` or `timeout_from`, or 0 */
    uint32_t refused_step;
    const char *cause;
    bool drain_by_phase, tell_idle;
};

static void submission_free(Submission *submission) {
    plan_drop(submission->plan);
    scope_free(submission->scope, submission, sizeof(*submission));
}

static void start_jobs(Task *task) {
    Submission *submission = CONTAINER_OF(task, Submission, callback);
    Scope *scope = submission->scope;

    scope->lane.drain_by_phase = submission->drain_by_phase;
    if (submission->tell_idle)
        scope->tell_idle = true;
    scope->queued_submissions--;
    scope_start_batches(scope, &submission->batches);
    submission_free(submission);
}

static void start_queued_jobs(Task *task) {
    CONTAINER_OF(task, Submission, callback)->scope->lane.horizon = NEVER;
    start_jobs(task);
}

/* Until it has started, the timers that fell due after its first call wait for its own. */
static void queue_for_poll(Submission *submission) {
    Lane *lane = &submission->scope->lane;

    if (submission->first_call && submission->first_call < CLOCK_AT_BOOT) {
        lane->horizon = MIN(lane->horizon, CLOCK_AT_BOOT + submission->first_call);
        submission->callback.run = start_queued_jobs;
    }
    lane_queue(lane, QUEUE_POLL, &submission->callback);
}

Submission *submission_new(Scope *scope) {
    Submission *submission = scope_alloc(scope, sizeof(*submission));
    if (!submission)
        return NULL;
    task_init(&submission->callback, start_jobs);
    submission->scope = scope;
    list_init(&submission->batches);
    scope->queued_submissions++;
    return submission;
}

void submission_discard(Submission *submission) {
    if (!submission)
        return;
    for (Batch *batch; (batch = LIST_POP(&submission->batches, Batch, in_step));)
        batch_abandon(batch);
    submission->scope->queued_submissions--;
    submission_free(submission);
}

/* A job exists from here on, so that a cancel can overtake a submission that waits for `poll`. */
static void add_step(Submission *submission, Step *step) {
    const char *cause = step_check(step);

    if (cause && step->plan == submission->plan) {
        submission->refused_step = (uint32_t)step->plan->step_count;
        submission->cause = cause;
    } else if (cause || !step->spec->parent) {
        Batch *batch = batch_new(submission->scope, step, cause);
        if (batch)
            list_append(&submission->batches, &batch->in_step);
    }
}

/* A job with an id gets a plan of its own, and the others share one. The caller drops it. */
static Plan *plan_for(Submission *submission, const Pb__Job *spec) {
    if (spec->id)
        return plan_new(submission->scope);
    if (!submission->plan)
        submission->plan = plan_new(submission->scope);
    if (!submission->plan)
        return NULL;
    return plan_hold(submission->plan);
}

int submission_add(Submission *submission, Arena *arena, const Pb__Job *spec, const Kind *kind,
                   Caller *caller, FdList **fd_list) {
    Scope *scope = submission->scope;

    if (spec->id && (spec->id <= scope->last_id || spec->id > INT64_MAX))
        return -EPROTO;
    if (submission->cause || !scope_charge(scope, 0))
        return 0;

    if (spec->id && !submission->first_call)
        submission->first_call = spec->timer_from ? spec->timer_from : spec->timeout_from;

    Plan *plan = plan_for(submission, spec);
    Step *step = NULL;
    if (plan)
        step = plan_add(plan, arena, spec, kind, caller);
    if (step) {
        step->fd_list = *fd_list;
        *fd_list = NULL;
        add_step(submission, step);
    } else {
        scope_fail(scope, -ENOMEM);
    }
    plan_drop(plan);
    return 0;
}

static int check(Submission *submission, uint32_t *ret_step, Fault *fault) {
    if (submission->scope->failure)
        return submission->scope->failure;
    if (submission->cause) {
        *ret_step = submission->refused_step;
        return fault_set(fault, EINVAL, "%s", submission->cause);
    }
    if (submission->plan)
        return plan_resolve_cancels(submission->plan, ret_step, fault);
    return 0;
}

int submission_commit(Submission *submission, const Pb__Submit *submit, uint32_t *ret_step,
                      Fault *fault) {
    Scope *scope = submission->scope;

    int r = check(submission, ret_step, fault);
    if (r < 0) {
        if (r != -EINVAL)
            scope_fail(scope, r);
        submission_discard(submission);
        return r;
    }

    submission->drain_by_phase = submit->drain == PB__DRAIN__DRAIN_PHASE;
    submission->tell_idle = submit->tell_idle;
    if (submit->answer)
        lane_call(&scope->lane, &submission->callback);
    else
        queue_for_poll(submission);
    return 0;
}
