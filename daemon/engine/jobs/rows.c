#include "engine/jobs/rows.h"

#include <stdio.h>

#include "engine/jobs/failures.h"
#include "engine/jobs/pause.h"
#include "engine/jobs/trigger.h"

#define ROW_SIZE 256 /* with its places in the indexes, roughly */

/* ---- Totals ---- */

/* A byte for each ended state, with the number of its ids that are in that state. */
static uint64_t count_states(const StoredJob *job) {
    uint64_t counts = 0;

    assert(job->span <= UINT8_MAX);
    for (uint64_t id = stored_first_id(job); id <= job->id; id++) {
        Pb__State state = member_state(job, id);
        if (state_has_ended(state) && member_exists(job, id))
            counts += UINT64_C(1) << (state - LIVE_STATES) * CHAR_BIT;
    }
    return counts;
}

static uint8_t count_in(uint64_t counts, size_t ended_state) {
    return (uint8_t)(counts >> ended_state * CHAR_BIT);
}

static uint32_t count_unsuccessful(uint64_t counts) {
    uint32_t count = 0;

    for (size_t i = 1; i < ENDED_STATES; i++)
        count += count_in(counts, i);
    return count;
}

static int count_failures(uint64_t counts) {
    int count = 0;

    for (size_t i = 0; i < ENDED_STATES; i++)
        if (state_is_failure((Pb__State)(LIVE_STATES + i)))
            count += count_in(counts, i);
    return count;
}

uint32_t row_unsuccessful(const StoredJob *job) {
    return count_unsuccessful(count_states(job));
}

static void totals_update_states(StoredJob *job) {
    Totals *totals = &stored_engine(job)->totals;
    uint64_t before = job->counted_states;

    job->counted_states = count_states(job);
    for (size_t i = 0; i < ENDED_STATES; i++)
        totals->states[i] += (uint64_t)count_in(job->counted_states, i) - count_in(before, i);
    failures_add(stored_engine(job), job->spec->queue,
                 count_failures(job->counted_states) - count_failures(before));
}

void totals_move(const StoredJob *job, const char *queue) {
    failures_add(stored_engine(job), job->spec->queue, -count_failures(job->counted_states));
    failures_add(stored_engine(job), queue, count_failures(job->counted_states));
}

void totals_count_unsaved(Engine *engine) {
    LIST_EACH(StoredJob, job, &engine->unsaved_jobs, unsaved)
        totals_update_states(job);
}

/* The room that expiring it would free. */
static uint64_t size_of(const StoredJob *job) {
    const Spec *spec = job->spec;

    if (!stored_has_ended(job) || job->removed)
        return 0;
    if (job->type->members) {
        uint64_t size = job->type->members->size(job);
        return size > 0 ? ROW_SIZE + size : 0;
    }
    uint64_t size = ROW_SIZE + job->input_size + job->log_size;
    if (spec->id == job->id)
        size += spec->packed.len + spec->body_size + spec->caller_size;
    return size;
}

static uint64_t if_large(uint64_t size) {
    return size > LARGE_JOB ? size : 0;
}

void totals_update(StoredJob *job) {
    Totals *totals = &stored_engine(job)->totals;
    uint64_t before = job->counted_size, size = size_of(job);

    totals_update_states(job);
    job->counted_size = size;
    totals->size += size - before;
    totals->large_size += if_large(size) - if_large(before);
    if (size > 0 && before == 0 &&
        (!totals->first_ended_at || job->ended_at < totals->first_ended_at))
        totals->first_ended_at = job->ended_at;
}

static int load_failures(Engine *engine, Fault *fault) {
    Query query = store_query(&engine->store, SQL_FAILURES, NULL);
    char queue[LIMIT_NAME + 1];

    while (query_next(&query)) {
        snprintf(queue, sizeof(queue), "%.*s", BYTES_ARGS(query.columns[0].bytes));
        failures_add(engine, queue, count_failures(query.columns[1].integer));
    }
    return query_end(&query, 0, fault);
}

int totals_load(Engine *engine, Fault *fault) {
    Query query = STORE_QUERY(&engine->store, SQL_TOTALS, INTEGER(LARGE_JOB));
    const Value *columns = query.columns;

    if (query_next(&query)) {
        engine->last_id = columns[TOTAL_LAST_ID].integer;
        engine->least_spec_id = columns[TOTAL_LEAST_SPEC_ID].integer;
        engine->last_end_order = columns[TOTAL_LAST_END_ORDER].integer;
        engine->totals.first_ended_at = columns[TOTAL_FIRST_ENDED_AT].integer;
        engine->totals.size = columns[TOTAL_SIZE].integer;
        engine->totals.large_size = columns[TOTAL_LARGE_SIZE].integer;
    }
    int r = query_end(&query, 0, fault);
    if (r == 0)
        r = load_failures(engine, fault);
    if (r < 0)
        return r;

    query = store_query(&engine->store, SQL_ENDS, NULL);
    if (query_next(&query))
        for (size_t i = 0; i < ENDED_STATES; i++)
            engine->totals.states[i] = columns[i].integer;
    return query_end(&query, 0, fault);
}

/* ---- Writing ---- */

static void save_common(const StoredJob *job, Pb__Progress *progress) {
    progress->state = job->state;
    progress->cancelling = job->cancelling;
    progress->paused = job->paused;
    progress->paused_until_at = pause_until_at(job);
    progress->restarting = job->restarting;
    progress->forced = job->forced;
    progress->attached = job->attached;
    progress->schedule = job->schedule;
    progress->replaces = job->replaces;
    progress->added_at = job->added_at;
    progress->ended_at = job->ended_at;
    progress->end_order = job->end_order;
    progress->attempts = job->attempts;
    progress->started_at = job->outcome.started_at;
    progress->ran_ns = job->outcome.ran_ns;
    progress->signal = job->outcome.signal;
    progress->log_cut = job->outcome.log_cut;
    progress->log_size = job->log_size;
    progress->log_expired = job->log_expired;
    if (job->reason)
        progress->reason = job->reason;
    if (job->outcome.exit_code != NO_EXIT_CODE) {
        progress->has_exit_code_case = PB__PROGRESS__HAS_EXIT_CODE_EXIT_CODE;
        progress->exit_code = job->outcome.exit_code;
    }
}

static Value pack_progress(StoredJob *job) {
    Store *store = &stored_engine(job)->store;
    Pb__Progress progress = PB__PROGRESS__INIT;
    AUTO_ARENA Arena scratch = {0};

    save_common(job, &progress);
    if (job->trigger)
        trigger_save(job->trigger, &progress, &scratch);
    job->type->save(job, &progress, &scratch);
    if (!scratch.failed)
        return store_pack(store, &progress.base);
    store_fail(store, ENOMEM);
    return INTEGER(0);
}

void row_write(StoredJob *job) {
    Store *store = &stored_engine(job)->store;
    Value id = INTEGER(job->id);

    totals_update(job);
    if (job->removed) {
        STORE_WRITE(store, SQL_DELETE_JOB, id);
        if (job->type->members) /* its spec goes with its last row, and a put may use it again */
            job->spec->stored = false;
        return;
    }

    /* The store knows a live job only as live. The rest is worked out anew when it is loaded. */
    Value state = INTEGER(stored_has_ended(job) ? job->state : 0);
    Value order = INTEGER(job->end_order), ended_at = INTEGER(job->ended_at);
    Value size = INTEGER(job->counted_size), states = INTEGER(job->counted_states);
    Value unsuccessful = INTEGER(count_unsuccessful(job->counted_states));
    Value spec = INTEGER(job->spec->id), queue = TEXT(job->spec->queue);
    Value progress = pack_progress(job);

    spec_write(job->spec);
    if (!job->stored) {
        const Members *members = job->type->members;
        STORE_WRITE(store, SQL_ADD_JOB, id, state, order, size, progress, spec,
                    TEXT(stored_own_name(job)), queue,
                    BLOB(members ? members->input(job) : stored_input(job).text),
                    INTEGER(job->schedule), INTEGER(job->span), unsuccessful, states, ended_at);
        return;
    }
    STORE_WRITE(store, SQL_UPDATE_JOB, id, state, order, size, progress, unsuccessful, states,
                ended_at);
    if (job->spec_changed)
        STORE_WRITE(store, SQL_CHANGE_JOB, id, spec, queue, TEXT(stored_own_name(job)));
}

/* ---- Reading ---- */

static void load_common(StoredJob *job, const Pb__Progress *progress) {
    job->stored = true;
    if (state_has_ended(progress->state))
        job->state = progress->state;
    job->cancelling = progress->cancelling;
    job->restarting = progress->restarting;
    job->forced = progress->forced;
    job->attached = progress->attached;
    job->replaces = progress->replaces;
    job->added_at = progress->added_at;
    job->ended_at = progress->ended_at;
    job->end_order = progress->end_order ? progress->end_order : progress->ended_at; /* format 1 */
    job->attempts = progress->attempts;
    job->outcome.started_at = progress->started_at;
    job->outcome.ran_ns = progress->ran_ns;
    job->outcome.signal = (uint8_t)progress->signal;
    job->outcome.log_cut = progress->log_cut;
    if (progress->has_exit_code_case)
        job->outcome.exit_code = (int16_t)progress->exit_code;
    job->log_size = progress->log_size;
    job->log_expired = progress->log_expired;
    stored_explain(job, progress->reason);
}

static uint64_t span_of(const Pb__Progress *progress) {
    uint64_t span = 0;

    for (size_t i = 0; i < progress->n_messages; i++)
        span += progress->messages[i]->more + UINT64_C(1);
    return MAX(span, 1);
}

static int load(Spec *spec, const Value *columns, StoredJob **ret) {
    ProtobufCBinaryData input = columns[COLUMN_INPUT].bytes;
    AUTO_ARENA Arena scratch = {0};
    const Pb__Progress *progress;

    int r = message_unpack(columns[COLUMN_PROGRESS].bytes, &pb__progress__descriptor, &scratch,
                           &progress);
    if (r < 0)
        return r;
    uint64_t span = span_of(progress);
    if (span > UINT8_MAX || (unsigned)progress->state > PB__STATE__STATE_INTERRUPTED)
        return -EBADMSG;

    bool keeps_input = spec->job->kind_case == PB__JOB__KIND_EXEC;
    AUTO_DROP StoredJob *job =
        stored_new(spec, columns[COLUMN_ID].integer, (uint32_t)span, progress->schedule,
                   keeps_input ? input : bytes_of(NULL, 0));
    if (!job)
        return -ENOMEM;
    load_common(job, progress);
    r = job->type->load(job, progress, input);
    if (r == 0 && job->trigger)
        r = trigger_load(job->trigger, progress);
    if (r == 0 && progress->paused && !stored_has_ended(job))
        r = pause_begin(job, progress->paused_until_at);
    if (r < 0)
        return r;
    job->counted_size = columns[COLUMN_SIZE].integer;
    job->counted_states = count_states(job);
    *ret = stored_hold(job);
    return 0;
}

int row_read(Engine *engine, const Value *columns, StoredJob **ret, Fault *fault) {
    Spec *spec;

    int r = spec_get(engine, columns[COLUMN_SPEC].integer, &spec, fault);
    if (r != 0)
        return r;
    r = load(spec, columns, ret);
    spec_drop(spec);
    return store_explain_row(&engine->store, r, fault);
}
