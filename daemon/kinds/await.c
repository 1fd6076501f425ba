#include "kinds/kinds.h"
#include "registry/messages/message.h"
#include "registry/record.h"
#include "registry/registry.h"
#include "registry/schedule.h"

typedef struct AwaitJob {
    Job job;
    Operation find;
    Entry *entry;
    const Message *message; /* if the entry is a bundle */
    Task waiter;
    Arena arena;
    Pb__Record *record;

    /* For a queue: its jobs since the last wait, and those that the last wait reported. */
    StoreRequest request;
    const Statement *fresh, *repeated;
    uint64_t unsuccessful;
} AwaitJob;

static const char *validate(const Step *step) {
    const Pb__Await *await = step->spec->await;
    return await->target_case ? name_check(await->job) : "a wait needs a job or a queue";
}

static void give_record(Task *task) {
    AwaitJob *await = CONTAINER_OF(task, AwaitJob, waiter);

    await->record = await->message ? record_of_message(await->message, &await->arena)
                                   : record_of_entry(await->entry, true, &await->arena);
    if (await->record)
        job_finish(&await->job, QUEUE_POLL);
    else
        scope_fail(job_scope(&await->job), -ENOMEM);
}

/* Before anything has been stored, even a count has no row. */
static const Value *tally_of(const Statement *statement) {
    static const Value nothing[2];
    return statement->rows ? statement->rows->columns : nothing;
}

static void take_tally(AwaitJob *await, Registry *registry) {
    const Value *fresh = tally_of(await->fresh), *repeated = tally_of(await->repeated);
    uint64_t from = await->fresh->parameters[1].integer, to = await->fresh->parameters[2].integer;
    JobQueue *queue = queue_find(registry, job_spec(&await->job)->await->queue);

    await->unsuccessful = (fresh[0].integer > 0 ? fresh : repeated)[1].integer;
    if (fresh[0].integer > 0 && queue && queue->settings.reported_at == from) {
        queue->settings.reported_before_at = from;
        queue->settings.reported_at = to;
        queue_save(queue, SAVE_SOON);
    }
    job_finish(&await->job, QUEUE_POLL);
}

static void on_tallied(Task *task) {
    AwaitJob *await = CONTAINER_OF(task, AwaitJob, request.work.done);

    if (await->request.fault.number)
        job_fail(&await->job, &await->request.fault);
    else if (await->job.state == JOB_ACTIVE)
        take_tally(await, job_runtime(&await->job)->registry);
    job_drop(&await->job);
}

static void on_queue_empty(Task *task) {
    AwaitJob *await = CONTAINER_OF(task, AwaitJob, waiter);
    Registry *registry = job_runtime(&await->job)->registry;
    const JobQueue *queue = queue_find(registry, job_spec(&await->job)->await->queue);
    Value name = value_of_text(queue->name);
    Value reported = value_of_integer(queue->settings.reported_at);

    await->fresh = STORE_ADD(&await->request, SQL_TALLY, name, reported,
                             value_of_integer(registry->last_ended_at));
    await->repeated = STORE_ADD(&await->request, SQL_TALLY, name,
                                value_of_integer(queue->settings.reported_before_at), reported);
    job_hold(&await->job);
    store_submit(&registry->store, &await->request, on_tallied);
}

static void wait_on(AwaitJob *await, List *waiters, bool over, void (*run)(Task *task)) {
    await->waiter.run = run;
    if (over)
        run(&await->waiter);
    else
        list_append(waiters, &await->waiter.link);
}

/* A schedule is saved with each run that it adds, so its followers miss none. */
static void follow_job(Task *task) {
    AwaitJob *await = CONTAINER_OF(task, AwaitJob, waiter);
    const Pb__Await *spec = job_spec(&await->job)->await;
    Entry *entry = await->entry, *run = schedule_current_run(entry);

    if (spec->has_run_after_case && entry->progress.last_run > spec->run_after) {
        give_record(task);
        return;
    }
    if (run && !spec->has_run_after_case) {
        await->entry = entry_hold(run);
        entry_drop(entry);
        entry = run;
    }
    if (entry_type(entry) == &schedule_type && !entry_has_ended(entry))
        wait_on(await, &entry->followers, false, follow_job);
    else
        wait_on(await, &entry->waiters, entry_is_final(entry), give_record);
}

static void follow_message(Task *task) {
    AwaitJob *await = CONTAINER_OF(task, AwaitJob, waiter);

    if (message_has_ended(await->message) && message_is_saved(await->message))
        give_record(task);
    else
        wait_on(await, &await->entry->followers, false, follow_message);
}

static void look_up(Operation *operation, Registry *registry) {
    const Pb__Await *spec = job_spec(operation->job)->await;
    if (spec->target_case == PB__AWAIT__TARGET_JOB)
        commits_look_up(registry, spec->job);
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    AwaitJob *await = CONTAINER_OF(operation, AwaitJob, find);
    const Pb__Await *spec = job_spec(&await->job)->await;

    if (spec->target_case == PB__AWAIT__TARGET_QUEUE) {
        JobQueue *queue = queue_find(registry, spec->queue);
        if (!queue)
            return fault_set(fault, ENOENT, "there is no queue named \"%s\"", spec->queue);
        wait_on(await, &queue->waiters, queue_is_empty(queue), on_queue_empty);
        return 0;
    }

    int r = commits_require(registry, spec->job, &await->entry, fault);
    if (r != 0)
        return r;
    entry_hold(await->entry);
    await->message = entry_message(await->entry, reference_id(spec->job));
    (await->message ? follow_message : follow_job)(&await->waiter);
    return 0;
}

static void start(Job *job) {
    static const OperationType find = {.look_up = look_up, .apply = apply};
    AwaitJob *await = (AwaitJob *)job;

    list_init(&await->waiter.link);
    operation_submit(job_runtime(job)->registry, &await->find, &find, job);
}

static bool cancel(Job *job) {
    task_stop(&((AwaitJob *)job)->waiter);
    return true;
}

static bool report(Job *job, Pb__Event *event) {
    AwaitJob *await = (AwaitJob *)job;

    event->unsuccessful = await->unsuccessful;
    if (await->record) {
        event->job = await->record->id;
        event->records = &await->record;
        event->n_records = 1;
    }
    return true;
}

static void release(Job *job) {
    AwaitJob *await = (AwaitJob *)job;
    entry_drop(await->entry);
    arena_free(&await->arena);
    store_discard(&await->request);
}

const Kind await_kind = {
    .size = sizeof(AwaitJob),
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = cancel,
    .release = release,
};
