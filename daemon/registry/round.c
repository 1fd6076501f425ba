/* A round's operations: from their submission, through look-up and change, to their answers. */
#include "registry/registry.h"

static Operation *first_of(List *list) {
    return CONTAINER_OF(list->next, Operation, link);
}

static void move_to(List *list, Operation *operation) {
    list_remove(&operation->link);
    list_append(list, &operation->link);
}

static bool is_wanted(const Operation *operation) {
    return !operation->job || operation->job->state == JOB_ACTIVE;
}

/* One client's operations lie side by side. */
static bool starts_client(const Operation *operation, const List *list) {
    const Job *before = operation->link.prev == list
                            ? NULL
                            : CONTAINER_OF(operation->link.prev, Operation, link)->job;
    return operation->job && (!before || job_scope(before) != job_scope(operation->job));
}

void operation_submit(Registry *registry, Operation *operation, const OperationType *type,
                      Job *job) {
    Commits *commits = &registry->commits;

    *operation = (Operation){.type = type, .job = job};
    if (job)
        job_hold(job);
    list_append(&commits->waiting, &operation->link);
    if (commits->expected > 0 && starts_client(operation, &commits->waiting) &&
        --commits->expected == 0)
        timer_stop(&commits->gathering);
    registry_wake(registry);
}

static void operation_end(Operation *operation, const Fault *fault) {
    Job *job = operation->job;

    list_remove(&operation->link);
    if (!job)
        return;
    if (fault->number)
        job_fail(job, fault);
    else if (operation->awaits_commit)
        job_finish(job, QUEUE_POLL);
    job_drop(job);
}

/* ---- Looking up ---- */

/* An operation is ready once neither it nor one before it has anything to fetch. */
bool round_look_up(Registry *registry) {
    Commits *commits = &registry->commits;
    Round *round = &commits->round;

    LIST_EACH(Operation, operation, &round->unready, link) {
        if (is_wanted(operation) && operation->type->look_up)
            operation->type->look_up(operation, registry);
        if (!registry_may_work(registry))
            return false;
        if (!commits_must_fetch(commits))
            move_to(&round->ready, operation);
    }
    return list_empty(&round->unready);
}

/* ---- Applying ---- */

static void apply_first(Registry *registry) {
    Commits *commits = &registry->commits;
    Round *round = &commits->round;
    Operation *operation = first_of(&round->ready);
    Fault fault;

    fault.number = 0;
    int r = round->half_applied || is_wanted(operation)
                ? operation->type->apply(operation, registry, &fault)
                : 0;
    round->half_applied = r == OPERATION_GOES_ON;
    operation->awaits_commit = r >= OPERATION_WRITES;
    if (round->half_applied) {
        registry_wake(registry);
    } else if (operation->awaits_commit) {
        move_to(&round->applied, operation);
        round->clients += starts_client(operation, &round->applied);
    } else {
        operation_end(operation, &fault);
    }
}

/* Each operation sees all that follows from those before it. */
bool round_apply(Registry *registry) {
    Round *round = &registry->commits.round;

    while (!list_empty(&round->ready)) {
        apply_first(registry);
        if (round->half_applied || !registry_advance(registry) || !registry_may_work(registry))
            return false;
    }
    lookups_release(registry);
    return registry_settle(registry);
}

/* ---- Answering ---- */

bool round_answer(Registry *registry) {
    Round *round = &registry->commits.round;
    const Fault *fault = &round->fault;

    list_splice(&round->applied, &round->ready);
    list_splice(&round->applied, &round->unready);
    lookups_release(registry);
    while (!list_empty(&round->applied)) {
        if (!registry_may_work(registry))
            return false;
        Operation *operation = first_of(&round->applied);
        Fault told = {0};
        if (fault->number)
            fault_set(&told, fault->number, "%s%s",
                      operation->awaits_commit ? operation->type->unstored : "", fault->message);
        operation_end(operation, &told);
    }
    return true;
}

void round_init(Round *round) {
    *round = (Round){.unready = LIST_INIT(round->unready),
                     .ready = LIST_INIT(round->ready),
                     .applied = LIST_INIT(round->applied)};
}
