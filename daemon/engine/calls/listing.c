#include "engine/calls/listing.h"

#include "engine/calls/calls.h"
#include "engine/commands/schedule.h"
#include "engine/commit.h"
#include "engine/jobs/definition.h"
#include "engine/jobs/record.h"
#include "engine/queue.h"

#define LIVE_BITS ((1U << LIVE_STATES) - 1)
#define FAILED_BITS                                                   \
    (1U << PB__STATE__STATE_FAILED | 1U << PB__STATE__STATE_TIMEOUT | \
     1U << PB__STATE__STATE_INTERRUPTED)
#define PAGE_RECORDS 1024

/* Each page sorts the recent ends by id. For more than this, reading the whole table is quicker. */
#define RECENT_ENDS_MOST 65536

/* A bit for each. */
static uint32_t wanted_states(const Pb__Listing *listing) {
    uint32_t states = 0;

    for (size_t i = 0; i < listing->n_states; i++)
        states |= 1U << listing->states[i];
    return states ? states : UINT32_MAX;
}

static bool has_ended_before(const StoredJob *job, uint64_t id, uint64_t time) {
    AUTO_ARENA Arena scratch = {0};
    Pb__Record record = PB__RECORD__INIT;
    Fault unused;

    if (time == 0 || !state_has_ended(member_state(job, id)))
        return false;
    if (!job->type->members)
        return job->ended_at < time;
    job->type->members->describe(job, id, false, &record, &scratch, &unused);
    return record.ended_at < time;
}

static bool is_quiet_hook(const StoredJob *job) {
    return job->spec->exec->hook_of &&
           (!stored_has_ended(job) || job->state == PB__STATE__STATE_OK);
}

/* A live run shows through its schedule, which has its state. An ended one cannot. */
static bool matches(const Pb__Listing *listing, const StoredJob *job, uint64_t id) {
    const StoredJob *run = schedule_current_run(job);

    if (!member_exists(job, id) ||
        (job->schedule && !listing->runs && !listing->schedule && !stored_has_ended(job)))
        return false;
    if ((!listing->runs && is_quiet_hook(job)) || has_ended_before(job, id, listing->since_at))
        return false;
    return wanted_states(listing) >> (run ? run->state : member_state(job, id)) & 1;
}

/* A failure is left to the scan that follows. */
static bool few_ended_since(Engine *engine, uint64_t time) {
    Fault unused;

    Query query =
        STORE_QUERY(&engine->store, SQL_LATER_END, INTEGER(time), INTEGER(RECENT_ENDS_MOST));
    bool are_many = query_next(&query);
    query_end(&query, 0, &unused);
    return !are_many;
}

static Scan scan_listing(Engine *engine, const Pb__Listing *listing, uint64_t after, Fault *fault) {
    uint32_t states = wanted_states(listing);
    bool has_ended_states = states & ~LIVE_BITS;
    Value runs = INTEGER(listing->runs || (listing->n_states > 0 && has_ended_states));
    Sql sql = has_ended_states ? SQL_LIST_JOBS : SQL_LIST_LIVE_JOBS;
    uint64_t since = MIN(listing->since_at, INT64_MAX);

    if (listing->schedule) {
        sql = SQL_LIST_RUNS;
        runs = INTEGER(listing->schedule);
    } else if (!(states & ~FAILED_BITS)) {
        sql = SQL_LIST_FAILED_JOBS;
    } else if (has_ended_states && since && few_ended_since(engine, since)) {
        sql = SQL_LIST_RECENT_JOBS;
    }
    if (states & LIVE_BITS)
        states |= 1; /* the state that the store has for each live job */
    return SCAN(engine, fault, sql, INTEGER(after), TEXT(listing->queue), INTEGER(states), runs,
                INTEGER(listing->latest), INTEGER(since));
}

static int visit_row(const Pb__Listing *listing, StoredJob *job, uint64_t *position,
                     ListingVisitor *visit, void *context, Fault *fault) {
    uint64_t id = MAX(stored_first_id(job), MAX(*position, listing->after) + 1);
    int r = 0;

    for (; r == 0 && id <= job->id; *position = id++)
        if (matches(listing, job, id))
            r = visit(job, id, context, fault);
    return r;
}

int listing_page(Engine *engine, const Pb__Listing *listing, uint64_t *position,
                 ListingVisitor *visit, void *context, Fault *fault) {
    int r = 0;

    reading_begin(engine);
    Scan scan = scan_listing(engine, listing, MAX(*position, listing->after), fault);
    for (StoredJob *job; r == 0 && (job = scan_next(&scan));)
        r = visit_row(listing, job, position, visit, context, fault);
    int error = scan_end(&scan);
    reading_end(engine);

    if (error < 0 || r != 0)
        return error < 0 ? error : r;
    if (*position == 0 && *listing->queue && !queue_find(engine, listing->queue))
        return queue_unknown(listing->queue, fault);
    return scan.has_more ? 1 : 0;
}

static int add_record(StoredJob *job, uint64_t id, void *context, Fault *fault) {
    Call *call = context;
    Pb__Event *event = &call->event;

    int r = record_of(job, id, false, &call->arena, &event->records[event->n_records], fault);
    if (r == 0 && call->spec->list_jobs->definitions)
        r = record_add_definition(event->records[event->n_records], job, &call->arena, fault);
    if (r != 0)
        return r;
    return ++event->n_records == PAGE_RECORDS || call->arena.size > 4 * MIB ? 1 : 0;
}

/* ---- With `most_waiting`: live jobs are in memory, so a long queue costs no reading ---- */

typedef struct Selection {
    const Pb__Listing *listing;
    uint64_t waiting; /* of those so far, without schedules and services */
    Buffer rows;      /* by rising id */
    bool failed;
} Selection;

static uint32_t count_in_state(const StoredJob *job, Pb__State state) {
    if (job->type->members)
        return job->type->members->count(job, state);
    return job->state == state ? 1 : 0;
}

static void select_row(void *item, void *context) {
    const StoredJob *job = item;
    Selection *selection = context;
    const Pb__Listing *listing = selection->listing;

    if (stored_has_ended(job) || (*listing->queue && strcmp(listing->queue, job->spec->queue) != 0))
        return;
    if (job->type != &schedule_type && !job->spec->exec->restart) {
        if (selection->waiting >= listing->most_waiting &&
            count_in_state(job, PB__STATE__STATE_RUNNING) == 0)
            return;
        selection->waiting += count_in_state(job, PB__STATE__STATE_WAITING) +
                              count_in_state(job, PB__STATE__STATE_QUEUED);
    }
    if (buffer_append(&selection->rows, &item, sizeof(item)) < 0)
        selection->failed = true;
}

static int add_live_record(StoredJob *job, uint64_t id, void *context, Fault *fault) {
    return state_has_ended(member_state(job, id)) ? 0 : add_record(job, id, context, fault);
}

/* Like listing_page(). The rows are chosen first, since making a record may load other jobs. */
static int live_page(Engine *engine, Call *call, Fault *fault) {
    Selection selection = {.listing = call->spec->list_jobs};

    map_each(&engine->jobs, select_row, &selection);
    AUTO_BUFFER Buffer selected = selection.rows;
    if (selection.failed)
        return out_of_memory(fault, "list the jobs");

    StoredJob **rows = buffer_data(&selected);
    int r = 0;
    for (size_t i = 0; r == 0 && i < buffer_size(&selected) / sizeof(*rows); i++) {
        if (rows[i]->id > call->position && rows[i]->type->members)
            r = rows[i]->type->members->open(rows[i], fault);
        if (r == 0)
            r = visit_row(selection.listing, rows[i], &call->position, add_live_record, call,
                          fault);
    }
    return r;
}

/* ---- The call ---- */

/* A page is read only when the one before has gone out, so a listing of any length streams. */
int call_list(Engine *engine, Call *call, Fault *fault) {
    const Pb__Listing *listing = call->spec->list_jobs;

    call->event.records = arena_alloc(&call->arena, PAGE_RECORDS * sizeof(*call->event.records));
    if (!call->event.records)
        return out_of_memory(fault, "list the jobs");
    int r = listing->most_waiting > 0
                ? live_page(engine, call, fault)
                : listing_page(engine, listing, &call->position, add_record, call, fault);
    call->more = r > 0;
    return r < 0 ? r : CALL_DONE;
}
