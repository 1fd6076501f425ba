#include "job/checkpoint.h"
#include "kinds/kinds.h"
#include "kinds/operation.h"
#include "registry/add.h"

typedef struct DetachJob {
    OperationJob base;
    uint64_t id;
    uint32_t bad_step;
} DetachJob;

static const char *validate(const Step *step) {
    if (!step->caller)
        return "a stored plan needs a Caller";
    return step->spec->detach->title.len > PATH_MAX ? "the title is longer than a path" : NULL;
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    DetachJob *detach = (DetachJob *)operation->job;
    Added added = {0};

    int r = add_entries(registry, job_step(operation->job), false, &added, fault);
    if (r != 0)
        return r;
    detach->id = added.first->id;
    return OPERATION_WRITES;
}

static void start(Job *job) {
    static const OperationType add = {NULL, apply, "the plan was not stored: "};
    DetachJob *detach = (DetachJob *)job;
    Plan *plan;
    Fault fault;

    if (plan_unpack(job_scope(job), job_spec(job)->detach->steps, job_step(job)->caller, false,
                    &plan, &detach->bad_step, &fault) != 0) {
        job_fail(job, &fault);
        return;
    }
    plan_drop(plan);
    detach->bad_step = 0;
    operation_start(job, &add);
}

static bool report(Job *job, Pb__Event *event) {
    event->job = event->status == PB__STATUS__STATUS_OK ? ((DetachJob *)job)->id : 0;
    event->step = ((DetachJob *)job)->bad_step;
    return true;
}

const Kind detach_kind = {
    .size = sizeof(DetachJob),
    .has_effect = true,
    .reports_all = true,
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = operation_cancel,
};
