/* Showing, cancelling, retrying and removing stored jobs: all of those named, or none. */
#include <inttypes.h>

#include "kinds/kinds.h"
#include "registry/messages/message.h"
#include "registry/record.h"
#include "registry/registry.h"

typedef struct ManageJob {
    Job job;
    Operation operation;
    Arena arena;
    Message **messages; /* for each job that it names: NULL unless that is one */
    Pb__Record **records;
} ManageJob;

static const char *validate(const Step *step) {
    const Pb__Manage *manage = step->spec->manage;

    if ((unsigned)manage->action > PB__ACTION__ACTION_REMOVE)
        return "the action is unknown";
    for (size_t i = 0; i < manage->n_jobs; i++)
        if (name_check(manage->jobs[i]))
            return name_check(manage->jobs[i]);
    return NULL;
}

static void look_up(Operation *operation, Registry *registry) {
    const Pb__Manage *manage = job_spec(operation->job)->manage;

    for (size_t i = 0; i < manage->n_jobs; i++) {
        commits_look_up(registry, manage->jobs[i]);
        const Entry *entry = commits_find(registry, manage->jobs[i]);
        if (entry && manage->action == PB__ACTION__ACTION_RETRY)
            for (size_t j = 0; j < entry_parent_count(entry); j++)
                commits_look_up(registry, spec_parent(entry_spec(entry), j));
    }
}

static int check(const Entry *entry, const Message *message, Pb__Action action, Fault *fault) {
    uint64_t id = message ? message_id(message) : entry->id;

    if (action == PB__ACTION__ACTION_SHOW || action == PB__ACTION__ACTION_CANCEL)
        return 0;
    if (message ? !message_has_ended(message) : !entry_has_ended(entry))
        return fault_set(fault, EBUSY, "job %" PRIu64 " has not ended; cancel it, or wait for it",
                         id);
    if (!entry->stored) /* if it never reached the disk, its id could be given out again */
        return fault_set(fault, EBUSY, "job %" PRIu64 " is still being added", entry->id);
    if (action == PB__ACTION__ACTION_REMOVE)
        return (message ? message->children : entry->children) == 0
                   ? 0
                   : fault_set(fault, EBUSY, "a job that has not ended depends on job %" PRIu64,
                               id);

    const Entry *holder = entry_by_name(entry->registry, entry_name(entry));
    if (holder && !entry_has_ended(holder))
        return fault_set(fault, EEXIST, "the name of job %" PRIu64 " now belongs to job %" PRIu64,
                         entry->id, holder->id);
    return queue_check_room(entry->registry, spec_queue(entry_spec(entry)), fault);
}

static int by_name(const void *left, const void *right) {
    return strcmp(entry_name(*(Entry *const *)left), entry_name(*(Entry *const *)right));
}

static int check_names_differ(Entry **entries, size_t count, Fault *fault) {
    qsort(entries, count, sizeof(*entries), by_name);
    for (size_t i = 1; i < count; i++)
        if (entries[i - 1] != entries[i] && *entry_name(entries[i]) &&
            by_name(&entries[i - 1], &entries[i]) == 0)
            return fault_set(fault, EEXIST,
                             "jobs %" PRIu64 " and %" PRIu64 " have the same name; retry only one",
                             entries[i - 1]->id, entries[i]->id);
    return 0;
}

static int by_id(const void *left, const void *right) {
    const Entry *a = *(Entry *const *)left, *b = *(Entry *const *)right;
    return (a->id > b->id) - (a->id < b->id);
}

static int show(ManageJob *manage, Entry **entries, size_t count) {
    manage->records = arena_alloc(&manage->arena, count * sizeof(*manage->records));
    for (size_t i = 0; manage->records && i < count; i++)
        if (!(manage->records[i] = manage->messages[i]
                                       ? record_of_message(manage->messages[i], &manage->arena)
                                       : record_of_entry(entries[i], true, &manage->arena)))
            return -ENOMEM;
    if (!manage->records)
        return -ENOMEM;
    job_finish(&manage->job, QUEUE_POLL);
    return 0;
}

static int change_message(Pb__Action action, Message *message) {
    if (action == PB__ACTION__ACTION_RETRY)
        return message_retry(message);
    (action == PB__ACTION__ACTION_CANCEL ? message_cancel : message_remove)(message);
    return 0;
}

static int change(Pb__Action action, Entry **entries, Message **messages, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (messages[i] && change_message(action, messages[i]) < 0)
            return -ENOMEM;

    /* A parent must be live again before its child is, or the child would be skipped at once. */
    qsort(entries, count, sizeof(*entries), by_id);

    for (size_t i = 0; i < count; i++) {
        if (entries[i]->bundle)
            continue;
        if (action == PB__ACTION__ACTION_CANCEL)
            entry_cancel(entries[i]);
        else if (action == PB__ACTION__ACTION_REMOVE)
            entry_remove(entries[i]);
        else if (entry_has_ended(entries[i]) && entry_retry(entries[i]) < 0)
            return -ENOMEM;
    }
    return OPERATION_WRITES;
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    ManageJob *manage = CONTAINER_OF(operation, ManageJob, operation);
    const Pb__Manage *spec = job_spec(&manage->job)->manage;
    int r = -ENOMEM;

    Entry **entries = arena_alloc(&manage->arena, spec->n_jobs * sizeof(*entries));
    Message **messages = manage->messages =
        arena_alloc(&manage->arena, spec->n_jobs * sizeof(*messages));
    if (entries && messages) {
        for (size_t i = 0; i < spec->n_jobs; i++) {
            if (commits_require(registry, spec->jobs[i], &entries[i], fault) != 0)
                return -fault->number;
            messages[i] = entry_message(entries[i], reference_id(spec->jobs[i]));
            if (check(entries[i], messages[i], spec->action, fault) != 0)
                return -fault->number;
        }
        if (spec->action == PB__ACTION__ACTION_RETRY &&
            check_names_differ(entries, spec->n_jobs, fault) != 0)
            return -fault->number;
        r = spec->action == PB__ACTION__ACTION_SHOW
                ? show(manage, entries, spec->n_jobs)
                : change(spec->action, entries, messages, spec->n_jobs);
    }
    return r < 0 ? fault_system(fault, -r, "cannot act on the jobs") : r;
}

static void start(Job *job) {
    static const OperationType type = {look_up, apply, "it is done, but not yet on disk: "};
    operation_submit(job_runtime(job)->registry, &((ManageJob *)job)->operation, &type, job);
}

static bool cancel(Job *job) {
    return !((ManageJob *)job)->operation.awaits_commit;
}

static bool report(Job *job, Pb__Event *event) {
    event->records = ((ManageJob *)job)->records;
    event->n_records = event->records ? job_spec(job)->manage->n_jobs : 0;
    return true;
}

static void release(Job *job) {
    arena_free(&((ManageJob *)job)->arena);
}

const Kind manage_kind = {
    .size = sizeof(ManageJob),
    .has_effect = true,
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = cancel,
    .release = release,
};
