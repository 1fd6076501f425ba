/* A stored plan's events. Like a listing, it reads a page when the one before has gone out. */
#include <inttypes.h>

#include "kinds/kinds.h"
#include "registry/registry.h"
#include "registry/stored_plan.h"

typedef struct HistoryJob {
    Job job;
    Operation find;
    Entry *entry;
    Task read;
    StoreRequest request;
    const Statement *page;
    uint64_t position;
    Pb__PastEvent **events;
    size_t count;
} HistoryJob;

static const char *validate(const Step *step) {
    return name_check(step->spec->history->job);
}

static bool take_events(HistoryJob *history) {
    Arena *arena = &history->request.arena;

    history->count = 0;
    history->events = arena_alloc(arena, history->page->row_count * sizeof(*history->events));
    for (const Row *row = history->page->rows; row && history->events; row = row->next) {
        Pb__PastEvent event = PB__PAST_EVENT__INIT;
        history->position = row->columns[0].integer;
        event.seq = row->columns[1].integer;
        event.event = value_as_blob(row->columns[2]);
        if (!(history->events[history->count++] = arena_copy(arena, &event, sizeof(event))))
            return false;
    }
    return history->events != NULL;
}

static bool store_lacks_events(const HistoryJob *history) {
    const Entry *entry = history->entry;
    return entry->registry->commits.fault.number && history->position < entry->progress.event_bytes;
}

static void go_on(HistoryJob *history) {
    Job *job = &history->job;

    if (!take_events(history))
        scope_fail(job_scope(job), -ENOMEM);
    else if (history->count > 0)
        job_fire(job, QUEUE_POLL);
    else if (job_spec(job)->history->follow && !entry_is_final(history->entry))
        list_append(&history->entry->followers, &history->read.link);
    else if (store_lacks_events(history))
        job_fail(job, &history->entry->registry->commits.fault);
    else
        job_finish(job, QUEUE_POLL);
}

static void on_page(Task *task) {
    HistoryJob *history = CONTAINER_OF(task, HistoryJob, request.work.done);

    if (history->request.fault.number)
        job_fail(&history->job, &history->request.fault);
    else if (history->job.state == JOB_ACTIVE)
        go_on(history);
    job_drop(&history->job);
}

static void read_page(Task *task) {
    HistoryJob *history = CONTAINER_OF(task, HistoryJob, read);

    store_reset(&history->request);
    history->page = STORE_ADD(&history->request, SQL_EVENTS, value_of_integer(history->entry->id),
                              value_of_integer(history->position));
    job_hold(&history->job);
    store_submit(&history->entry->registry->store, &history->request, on_page);
}

static void look_up(Operation *operation, Registry *registry) {
    commits_look_up(registry, job_spec(operation->job)->history->job);
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    HistoryJob *history = CONTAINER_OF(operation, HistoryJob, find);
    Entry *entry;

    int r = commits_require(registry, job_spec(operation->job)->history->job, &entry, fault);
    if (r != 0)
        return r;
    if (entry_type(entry) != &plan_type)
        return fault_set(fault, EINVAL, "job %" PRIu64 " is not a plan", entry->id);
    history->entry = entry_hold(entry);
    read_page(&history->read);
    return 0;
}

static void start(Job *job) {
    static const OperationType find = {.look_up = look_up, .apply = apply};
    HistoryJob *history = (HistoryJob *)job;

    task_init(&history->read, read_page);
    operation_submit(job_runtime(job)->registry, &history->find, &find, job);
}

/* The page must last until it has been sent, so the next one is read from a task. */
static bool report(Job *job, Pb__Event *event) {
    HistoryJob *history = (HistoryJob *)job;

    event->history = history->events;
    event->n_history = history->count;
    if (!event->last)
        loop_defer(&job_runtime(job)->loop, &history->read);
    return true;
}

static bool cancel(Job *job) {
    task_stop(&((HistoryJob *)job)->read);
    return true;
}

static void release(Job *job) {
    entry_drop(((HistoryJob *)job)->entry);
    store_discard(&((HistoryJob *)job)->request);
}

const Kind history_kind = {
    .size = sizeof(HistoryJob),
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = cancel,
    .release = release,
};
