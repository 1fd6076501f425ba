/* The kinds that are no more than a call. */
#include "kinds/kinds.h"

#include "job/plan_unpack.h"
#include "kinds/stored/call.h"
#include "kinds/stored/validate.h"

static void start(Job *job) {
    call_job_start((CallJob *)job, call_job_take_answer);
}

/* It is too late once the engine has the change. */
static bool cancel_change(Job *job) {
    return call_job_withdraw((CallJob *)job);
}

#define CALL .size = sizeof(CallJob), .release = call_job_release
#define WAIT CALL, .start = start, .report = call_job_report, .cancel = call_job_drop
#define CHANGE \
    CALL, .start = start, .report = call_job_report, .cancel = cancel_change, .has_effect = true

const Kind await_kind = {WAIT, .validate = await_validate};
const Kind listing_kind = {WAIT, .validate = listing_validate};
const Kind history_kind = {WAIT, .validate = history_validate};
const Kind work_kind = {WAIT, .validate = work_validate};
const Kind backup_kind = {WAIT};
const Kind manage_kind = {CHANGE, .validate = manage_validate};
const Kind queue_kind = {CHANGE, .validate = queue_validate};
const Kind put_kind = {CHANGE, .validate = put_validate};

/* ---- detach ---- */

/* The steps are unpacked here only to be checked. They are stored as they came. */
static void start_detach(Job *base) {
    CallJob *job = (CallJob *)base;
    const Step *step = job_step(base);
    Plan *plan = NULL;
    Fault fault;

    pb__event__init(&job->call.event);
    int r = plan_unpack(job_scope(base), step->spec->detach->steps, step->caller, false, &plan,
                        &job->call.event.step, &fault);
    plan_drop(plan);
    if (r == 0) {
        start(base);
    } else {
        job->is_over = true;
        job_fail(base, &fault);
    }
}

const Kind detach_kind = {
    CALL,
    .has_effect = true,
    .reports_all = true,
    .validate = detach_validate,
    .start = start_detach,
    .report = call_job_report,
    .cancel = cancel_change,
};

/* ---- settle ---- */

/* The worker takes a failure as final, and would renew these leases for as long as it lived. */
static void take_settlement(CallJob *job) {
    if (job->call.error && !job->call.took_effect)
        scope_fail(job_scope(&job->job), -job->call.error);
    call_job_take_answer(job);
}

static void start_settle(Job *job) {
    call_job_start((CallJob *)job, take_settlement);
}

static bool report_settlement(Job *job, Pb__Event *event) {
    const Pb__Event *answer = &((CallJob *)job)->call.event;
    return (answer->n_refused > 0 || answer->error) && call_job_report(job, event);
}

/* Neither a cancel nor a timeout may leave the messages without a verdict. */
static bool refuse_cancel(Job *job) {
    return false;
}

const Kind settle_kind = {
    CALL,
    .has_effect = true,
    .validate = settle_validate,
    .start = start_settle,
    .report = report_settlement,
    .cancel = refuse_cancel,
};
