#include "job/plan_unpack.h"
#include "kinds/kinds.h"
#include "kinds/stored/operation.h"
#include "registry/add.h"
#include "registry/registry.h"

typedef struct DetachJob {
    OperationJob base;
    uint64_t id;
    uint32_t bad_step;
    Shortfall shortfall;
} DetachJob;

static const char *validate(const Step *step) {
    if (!step->caller)
        return "a stored plan needs a Caller";
    return step->spec->detach->title.len > PATH_MAX ? "the title is longer than a path" : NULL;
}

/* The steps are unpacked here only to be checked. They are stored as they came. */
static int check_steps(DetachJob *detach, Fault *fault) {
    const Step *step = job_step(&detach->base.job);

    Plan *plan;
    int r = plan_unpack(job_scope(&detach->base.job), step->spec->detach->steps, step->caller,
                        false, &plan, &detach->bad_step, fault);
    plan_drop(plan);
    return r;
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    DetachJob *detach = (DetachJob *)operation->job;
    Added added = {0};

    int r = check_steps(detach, fault)
                ?: add_entries(registry, job_step(operation->job), false, &added, fault);
    if (r != 0)
        return r;
    detach->id = added.first->id;
    detach->shortfall = runner_shortfall(&registry->runner, job_step(operation->job)->caller->spec);
    return OPERATION_WRITES;
}

static void start(Job *job) {
    static const OperationType add = {NULL, apply, .unstored = "the plan was not stored: "};
    operation_start(job, &add);
}

static bool report(Job *job, Pb__Event *event) {
    event->job = event->status == PB__STATUS__STATUS_OK ? ((DetachJob *)job)->id : 0;
    event->step = ((DetachJob *)job)->bad_step;
    event->warning = shortfall_warning(((DetachJob *)job)->shortfall);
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
