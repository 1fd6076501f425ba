/* A page is read only when the one before has gone out, so a listing of any length streams. */
#include "kinds/kinds.h"
#include "registry/messages/message.h"
#include "registry/record.h"
#include "registry/registry.h"

#define LIVE_STATES ((1U << PB__STATE__STATE_OK) - 1)
#define LONGEST_PAGE 1024 /* records: one row can have many messages */

typedef struct ListingJob {
    Job job;
    Operation begin;
    StoreRequest request;
    const Statement *page;
    uint64_t last_id;
    Arena arena;
    Buffer records; /* pointers into the arena */
    size_t count;
    bool complete, has_any;
} ListingJob;

static const char *validate(const Step *step) {
    const Pb__Listing *listing = step->spec->list_jobs;

    for (size_t i = 0; i < listing->n_states; i++)
        if ((unsigned)listing->states[i] > PB__STATE__STATE_INTERRUPTED)
            return "a state is unknown";
    return name_check(listing->queue);
}

/* A bit for each. */
static uint32_t wanted_states(const Pb__Listing *listing) {
    uint32_t states = 0;
    for (size_t i = 0; i < listing->n_states; i++)
        states |= 1U << listing->states[i];
    return states ?: UINT32_MAX;
}

static int add_records(ListingJob *listing, const Value *columns) {
    Registry *registry = job_runtime(&listing->job)->registry;
    Pb__Record *record = NULL;

    int r =
        records_of_bundle(registry, columns, listing->last_id, &listing->arena, &listing->records)
            ?: record_of_row(registry, columns, &listing->arena, &record);
    listing->last_id = columns[COLUMN_ID].integer;
    return record ? buffer_append(&listing->records, &record, sizeof(record)) : MIN(r, 0);
}

/* A live run shows through its schedule, which has its state. An ended one cannot. */
static bool is_wanted(const Pb__Listing *spec, uint32_t states, const Pb__Record *record) {
    if (record->schedule && !spec->runs && !spec->schedule && !state_has_ended(record->state))
        return false;
    return (unsigned)record->state < 32 && states >> record->state & 1;
}

static int make_records(ListingJob *listing) {
    uint32_t states = wanted_states(job_spec(&listing->job)->list_jobs);
    size_t made = 0;

    arena_reset(&listing->arena);
    buffer_clear(&listing->records);
    listing->count = 0;
    listing->complete = listing->page->row_count == 0;
    for (const Row *row = listing->page->rows; row && made < LONGEST_PAGE; row = row->next) {
        int r = add_records(listing, row->columns);
        if (r != 0)
            return r;
        made = buffer_size(&listing->records) / sizeof(Pb__Record *);
    }

    Pb__Record **records = buffer_data(&listing->records);
    for (size_t i = 0; i < made; i++)
        if (is_wanted(job_spec(&listing->job)->list_jobs, states, records[i]))
            records[listing->count++] = records[i];
    listing->has_any |= made > 0;
    return 0;
}

static void on_page(Task *task) {
    ListingJob *listing = CONTAINER_OF(task, ListingJob, request.work.done);
    Fault *fault = &listing->request.fault;
    Job *job = &listing->job;

    int r = fault->number || job->state != JOB_ACTIVE ? 0 : make_records(listing);
    if (r < 0)
        fault_system(fault, -r, "cannot list the jobs after %ju", (uintmax_t)listing->last_id);
    const char *queue = job_spec(job)->list_jobs->queue;
    if (!fault->number && listing->complete && !listing->has_any && *queue &&
        !queue_find(job_runtime(job)->registry, queue))
        fault_set(fault, ENOENT, "there is no queue named \"%s\"", queue);
    if (fault->number)
        job_fail(job, fault);
    else if (listing->complete)
        job_finish(job, QUEUE_POLL);
    else if (job->state == JOB_ACTIVE)
        job_fire(job, QUEUE_POLL);
    job_drop(job);
}

/*
 * The store knows a live job only as live, which it writes as state 0, and may not have heard of
 * its end yet. While it is failing, it may not have heard of a retry either.
 */
static void read_page(Job *job) {
    ListingJob *listing = (ListingJob *)job;
    const Pb__Listing *spec = job_spec(job)->list_jobs;
    bool is_behind = job_runtime(job)->registry->commits.fault.number != 0;
    uint32_t states = is_behind ? UINT32_MAX : wanted_states(spec);
    bool with_runs = spec->runs || (spec->n_states > 0 && wanted_states(spec) & ~LIVE_STATES);
    Sql sql = spec->schedule          ? SQL_LIST_RUNS
              : states & ~LIVE_STATES ? SQL_LIST_JOBS
                                      : SQL_LIST_LIVE_JOBS;

    store_reset(&listing->request);
    listing->page = STORE_ADD(&listing->request, sql, value_of_integer(listing->last_id),
                              value_of_text(spec->queue), value_of_integer(states | 1),
                              value_of_integer(spec->schedule ?: (uint64_t)with_runs),
                              value_of_integer(spec->latest));
    job_hold(job);
    store_submit(&job_runtime(job)->registry->store, &listing->request, on_page);
}

/* As an operation, it waits for the keeper after a restart, when states are still guesses. */
static int begin(Operation *operation, Registry *registry, Fault *fault) {
    ((ListingJob *)operation->job)->last_id = job_spec(operation->job)->list_jobs->after;
    read_page(operation->job);
    return 0;
}

static void start(Job *job) {
    static const OperationType type = {.apply = begin};
    operation_submit(job_runtime(job)->registry, &((ListingJob *)job)->begin, &type, job);
}

static bool report(Job *job, Pb__Event *event) {
    ListingJob *listing = (ListingJob *)job;

    event->records = buffer_data(&listing->records);
    event->n_records = listing->count;
    if (!listing->complete)
        read_page(job);
    return true;
}

static void release(Job *job) {
    arena_free(&((ListingJob *)job)->arena);
    buffer_free(&((ListingJob *)job)->records);
    store_discard(&((ListingJob *)job)->request);
}

const Kind listing_kind = {
    .size = sizeof(ListingJob),
    .validate = validate,
    .start = start,
    .report = report,
    .release = release,
};
