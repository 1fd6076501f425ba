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
    Wait wait;
    Arena arena;
    Pb__Record *record;

    /* For a queue: its jobs since the last wait, and those that the last wait reported. */
    StoreRequest request;
    const Statement *fresh, *repeated;
    Pb__QueueSettings settings; /* as they were when the store was asked */
    uint64_t unsuccessful;
} AwaitJob;

static const char *validate(const Step *step) {
    const Pb__Await *await = step->spec->await;
    return await->target_case ? name_check(await->job) : "a wait needs a job or a queue";
}

static void give_record(Task *task) {
    AwaitJob *await = CONTAINER_OF(task, AwaitJob, waiter);

    wait_end(&await->wait, job_runtime(&await->job)->registry);
    await->record = await->message ? record_of_message(await->message, &await->arena)
                                   : record_of_entry(await->entry, true, &await->arena);
    if (await->record)
        job_finish(&await->job, QUEUE_POLL);
    else
        scope_fail(job_scope(&await->job), -ENOMEM);
}

typedef struct Tally {
    uint64_t jobs, unsuccessful;
} Tally;

static void add_unstored(Tally *tally, const Entry *entry, const Statement *statement) {
    const Value *range = statement->parameters;
    uint64_t order = entry->progress.end_order;

    if (order > range[1].integer && order <= range[2].integer && !entry->removed &&
        bytes_equal(bytes_of_string(spec_queue(entry_spec(entry))), value_as_blob(range[0]))) {
        tally->jobs++;
        tally->unsuccessful += entry_unsuccessful(entry);
    }
}

/* Before anything has been stored, even a count has no row. */
static Tally tally_of(Registry *registry, const Statement *statement) {
    Commits *commits = &registry->commits;
    Tally tally = {0};

    if (statement->rows)
        tally = (Tally){statement->rows->columns[0].integer, statement->rows->columns[1].integer};
    if (!commits->fault.number)
        return tally;
    LIST_EACH(Entry, entry, &commits->dirty_entries, dirty)
        add_unstored(&tally, entry, statement);
    LIST_EACH(Entry, entry, &commits->saving_entries, saving)
        if (!list_linked(&entry->dirty))
            add_unstored(&tally, entry, statement);
    return tally;
}

static void take_tally(AwaitJob *await, Registry *registry) {
    Tally fresh = tally_of(registry, await->fresh), repeated = tally_of(registry, await->repeated);
    uint64_t from = await->fresh->parameters[1].integer, to = await->fresh->parameters[2].integer;
    JobQueue *queue = queue_find(registry, job_spec(&await->job)->await->queue);
    const Pb__QueueSettings *then = &await->settings;

    if (fresh.jobs + then->expired == 0) {
        await->unsuccessful = repeated.unsuccessful + then->reported_expired_unsuccessful;
    } else {
        await->unsuccessful = fresh.unsuccessful + then->expired_unsuccessful;
        if (queue && queue->settings.reported_at == from) {
            Pb__QueueSettings *settings = &queue->settings;
            settings->reported_before_at = from;
            settings->reported_at = to;
            settings->reported_expired_unsuccessful = settings->expired_unsuccessful;
            settings->expired = settings->expired_unsuccessful = 0;
            queue_save(queue, SAVE_SOON);
        }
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

    wait_end(&await->wait, registry);
    await->settings = queue->settings;
    await->fresh = STORE_ADD(&await->request, SQL_TALLY, name, reported,
                             value_of_integer(registry->last_end_order));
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
        await->entry = await->wait.entry = entry_hold(run);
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

static void on_deadlock(Wait *wait, const Fault *fault) {
    AwaitJob *await = CONTAINER_OF(wait, AwaitJob, wait);

    task_stop(&await->waiter);
    job_fail(&await->job, fault);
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
        await->wait = (Wait){.queue = spec->queue, .fail = on_deadlock};
        wait_begin(&await->wait, &await->job);
        wait_on(await, &queue->waiters, queue_is_empty(queue), on_queue_empty);
        return 0;
    }

    int r = commits_require(registry, spec->job, &await->entry, fault);
    if (r != 0)
        return r;
    entry_hold(await->entry);
    await->wait = (Wait){.entry = await->entry, .fail = on_deadlock};
    wait_begin(&await->wait, &await->job);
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
    wait_end(&((AwaitJob *)job)->wait, job_runtime(job)->registry);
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
