/* Showing, cancelling, retrying and removing stored jobs: all of those named, or none. */
#include <inttypes.h>

#include "kinds/kinds.h"
#include "kinds/stored/operation.h"
#include "registry/messages/message.h"
#include "registry/record.h"

typedef struct ManageJob {
    OperationJob base;
    Arena arena;
    Entry **entries;    /* for each job that it names */
    Message **messages; /* NULL unless that is one */
    size_t looked_up, checked, changed;
    bool unsorted;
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

static void look_up_job(Registry *registry, const char *job, Pb__Action action) {
    commits_look_up(registry, job);
    const Entry *entry = action == PB__ACTION__ACTION_RETRY ? commits_find(registry, job) : NULL;
    for (size_t i = 0; entry && i < entry_parent_count(entry); i++)
        commits_look_up(registry, spec_parent(entry_spec(entry), i));
}

/* A job counts as looked up once neither it nor one before it has to be fetched. */
static void look_up(Operation *operation, Registry *registry) {
    ManageJob *manage = (ManageJob *)operation->job;
    const Pb__Manage *spec = job_spec(operation->job)->manage;

    for (size_t i = manage->looked_up; i < spec->n_jobs && registry_may_work(registry); i++) {
        look_up_job(registry, spec->jobs[i], spec->action);
        if (!commits_must_fetch(&registry->commits))
            manage->looked_up = i + 1;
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

static int out_of_memory(Fault *fault) {
    return fault_system(fault, ENOMEM, "cannot act on the jobs");
}

static int check_names_differ(Entry *const *entries, size_t count, Arena *arena, Fault *fault) {
    Entry **named = arena_alloc(arena, count * sizeof(*named));
    size_t names = 0;

    if (!named)
        return out_of_memory(fault);
    for (size_t i = 0; i < count; i++)
        if (*entry_name(entries[i]))
            named[names++] = entries[i];
    qsort(named, names, sizeof(*named), by_name);
    for (size_t i = 1; i < names; i++)
        if (named[i - 1] != named[i] && by_name(&named[i - 1], &named[i]) == 0)
            return fault_set(fault, EEXIST,
                             "jobs %" PRIu64 " and %" PRIu64 " have the same name; retry only one",
                             named[i - 1]->id, named[i]->id);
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
    job_finish(&manage->base.job, QUEUE_POLL);
    return 0;
}

static int change_message(Pb__Action action, Message *message) {
    if (action == PB__ACTION__ACTION_RETRY)
        return message_retry(message);
    (action == PB__ACTION__ACTION_CANCEL ? message_cancel : message_remove)(message);
    return 0;
}

static int change_entry(Pb__Action action, Entry *entry) {
    if (entry->bundle)
        return 0;
    if (action == PB__ACTION__ACTION_RETRY)
        return entry_has_ended(entry) ? entry_retry(entry) : 0;
    (action == PB__ACTION__ACTION_CANCEL ? entry_cancel : entry_remove)(entry);
    return 0;
}

/* Messages come first, since a job may depend on one. */
static int change(ManageJob *manage, const Pb__Manage *spec, Registry *registry) {
    size_t count = spec->n_jobs;

    for (size_t i; (i = manage->changed) < 2 * count; manage->changed++) {
        if (!registry_may_work(registry))
            return OPERATION_GOES_ON;
        if (i < count && manage->messages[i] &&
            change_message(spec->action, manage->messages[i]) < 0)
            return -ENOMEM;
        if (i >= count && change_entry(spec->action, manage->entries[i - count]) < 0)
            return -ENOMEM;
    }
    return OPERATION_WRITES;
}

/* What it finds holds for the whole round, since only an operation could change that. */
static int check_all(ManageJob *manage, const Pb__Manage *spec, Registry *registry, Fault *fault) {
    Entry **entries = manage->entries;

    for (size_t i; (i = manage->checked) < spec->n_jobs; manage->checked++) {
        if (!registry_may_work(registry))
            return OPERATION_GOES_ON;
        if (commits_require(registry, spec->jobs[i], &entries[i], fault) != 0)
            return -fault->number;
        manage->messages[i] = entry_message(entries[i], reference_id(spec->jobs[i]));
        if (check(entries[i], manage->messages[i], spec->action, fault) != 0)
            return -fault->number;
        manage->unsorted |= i > 0 && entries[i]->id < entries[i - 1]->id;
    }

    /* A parent must be live again before its child is, or the child would be skipped at once. */
    if (manage->unsorted && spec->action != PB__ACTION__ACTION_SHOW)
        qsort(entries, spec->n_jobs, sizeof(*entries), by_id);
    if (spec->action == PB__ACTION__ACTION_RETRY)
        return check_names_differ(entries, spec->n_jobs, &manage->arena, fault);
    return 0;
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    ManageJob *manage = (ManageJob *)operation->job;
    const Pb__Manage *spec = job_spec(operation->job)->manage;
    size_t count = spec->n_jobs;

    if (!manage->entries) {
        manage->entries = arena_alloc(&manage->arena, count * sizeof(*manage->entries));
        manage->messages = arena_alloc(&manage->arena, count * sizeof(*manage->messages));
        if (!manage->entries || !manage->messages)
            return out_of_memory(fault);
    }
    int r = manage->checked < count ? check_all(manage, spec, registry, fault) : 0;
    if (r != 0)
        return r;
    r = spec->action == PB__ACTION__ACTION_SHOW ? show(manage, manage->entries, count)
                                                : change(manage, spec, registry);
    return r < 0 ? out_of_memory(fault) : r;
}

static void start(Job *job) {
    static const OperationType showing = {.look_up = look_up, .apply = apply};
    static const OperationType changing = {look_up, apply, DONE_BUT_UNSTORED};
    operation_start(job, job_spec(job)->manage->action == PB__ACTION__ACTION_SHOW ? &showing
                                                                                  : &changing);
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
    .cancel = operation_cancel,
    .release = release,
};
