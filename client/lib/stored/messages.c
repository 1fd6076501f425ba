/* Putting and settling messages. Each is a job, and neighbours travel as one. */
#include "lib/stored/messages.h"

enum {
    LONGEST_RUN = 4096,
    LARGEST_RUN = 1 << 20, /* of data or results */
};

static ProtobufCBinaryData *list_of_one(phase_t *phase, const void *data, size_t size,
                                        size_t limit) {
    ProtobufCBinaryData copy = job_bytes(phase, data, size, limit);
    return outbox_copy(&phase->outbox, &copy, sizeof(copy));
}

static Job *start(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
                  phase_callback *then, void *context) {
    Job *job = job_start(phase, which, kind, then, context);
    if (job)
        job->has_effect = phase->has_messages = true;
    return job;
}

phase_id phase_put(phase_t *phase, const char *queue, const void *data, size_t size,
                   phase_callback *then, void *context) {
    Pb__Put put = PB__PUT__INIT;

    if (handle_error(phase))
        return 0;
    put.queue = job_text(phase, queue);
    put.messages = list_of_one(phase, data, size, LIMIT_MESSAGE);
    put.n_messages = 1;
    return job_id(start(phase, PB__JOB__KIND_PUT, &put.base, then, context));
}

int phase_set_delay(phase_t *phase, phase_id put, int64_t delay) {
    return job_set(phase, put, "delay_ns", &delay);
}

static phase_id settle(phase_t *phase, Pb__Settle *spec, phase_delivery delivery,
                       const void *result, size_t size, phase_callback *then, void *context) {
    if (handle_error(phase))
        return 0;
    spec->worker = delivery.worker;
    spec->jobs = outbox_copy(&phase->outbox, &delivery.job, sizeof(delivery.job));
    spec->leases = outbox_copy(&phase->outbox, &delivery.lease, sizeof(delivery.lease));
    spec->n_jobs = spec->n_leases = 1;
    spec->results = list_of_one(phase, result, size, LIMIT_RESULT);
    spec->n_results = 1;

    Job *job = start(phase, PB__JOB__KIND_SETTLE, &spec->base, then, context);
    if (job) {
        job->irrevocable = job->lasts = true;
        phase->riding.lasting++;
    }
    return job_id(job);
}

phase_id phase_complete(phase_t *phase, phase_delivery delivery, const void *result, size_t size,
                        phase_callback *then, void *context) {
    return settle(phase, &(Pb__Settle)PB__SETTLE__INIT, delivery, result, size, then, context);
}

phase_id phase_fail(phase_t *phase, phase_delivery delivery, int exit_code, const char *reason,
                    phase_callback *then, void *context) {
    Pb__Settle spec = PB__SETTLE__INIT;

    spec.verdict = PB__VERDICT__VERDICT_FAIL;
    spec.exit_code = exit_code;
    spec.reason = job_text(phase, reason);
    return settle(phase, &spec, delivery, NULL, 0, then, context);
}

int phase_set_result(phase_t *phase, phase_id failure, const void *result, size_t size) {
    Pb__Job *spec;

    int r = job_unsent_of_kind(phase, failure, PB__JOB__KIND_SETTLE, &spec);
    if (r != 0)
        return r;
    spec->settle->results = list_of_one(phase, result, size, LIMIT_RESULT);
    return 0;
}

int phase_set_cut(phase_t *phase, phase_id settlement) {
    Pb__Job *spec;

    int r = job_unsent_of_kind(phase, settlement, PB__JOB__KIND_SETTLE, &spec);
    if (r == 0)
        spec->settle->cut = true;
    return r;
}

int phase_set_permanent(phase_t *phase, phase_id failure) {
    Pb__Job *spec;

    int r = job_unsent_of_kind(phase, failure, PB__JOB__KIND_SETTLE, &spec);
    if (r == 0)
        spec->settle->permanent = true;
    return r;
}

int phase_set_retry_after(phase_t *phase, phase_id failure, int64_t delay) {
    return job_set(phase, failure, "retry_after_ns", &delay);
}

phase_id phase_give_back(phase_t *phase, phase_delivery delivery, phase_callback *then,
                         void *context) {
    Pb__Settle spec = PB__SETTLE__INIT;

    spec.verdict = PB__VERDICT__VERDICT_GIVE_BACK;
    return settle(phase, &spec, delivery, NULL, 0, then, context);
}

/* ---- Joining neighbours ---- */

static ProtobufCBinaryData data_of(const Pb__Job *job) {
    return job->kind_case == PB__JOB__KIND_PUT ? job->put->messages[0] : job->settle->results[0];
}

/* One that is too large goes alone, so that it fails no other job. */
static bool can_join(phase_t *phase, const Draft *draft) {
    if (draft->type != DRAFT_JOB || draft->payload_size > 0 || draft->job->has_timeout_case)
        return false;
    if (draft->job->kind_case == PB__JOB__KIND_SETTLE)
        return data_of(draft->job).len <= LIMIT_RESULT;
    if (draft->job->kind_case != PB__JOB__KIND_PUT)
        return false;
    return draft->job->put->n_messages == 1 && data_of(draft->job).len <= LIMIT_MESSAGE &&
           !*draft->job->put->name && !draft->job->put->hook_caller &&
           draft->job->put->n_after + draft->job->put->n_after_any == 0 &&
           !table_find(&phase->table, draft->id)->cancelled;
}

static bool puts_agree(const Pb__Put *a, const Pb__Put *b) {
    return a->priority == b->priority && a->delay_ns == b->delay_ns &&
           a->has_timeout_case == b->has_timeout_case && a->timeout_ns == b->timeout_ns &&
           a->has_retry_case == b->has_retry_case && a->retry == b->retry &&
           a->backoff_ns == b->backoff_ns && strcmp(a->queue, b->queue) == 0;
}

static bool settles_agree(const Pb__Settle *a, const Pb__Settle *b) {
    return a->worker == b->worker && a->verdict == b->verdict && a->exit_code == b->exit_code &&
           a->cut == b->cut && a->permanent == b->permanent &&
           a->has_retry_after_case == b->has_retry_after_case &&
           a->retry_after_ns == b->retry_after_ns && strcmp(a->reason, b->reason) == 0;
}

static bool continues_run(phase_t *phase, const Draft *next) {
    const Pb__Job *last = next[-1].job;

    if (next->id != next[-1].id + 1 || !can_join(phase, next) ||
        next->job->kind_case != last->kind_case)
        return false;
    return last->kind_case == PB__JOB__KIND_PUT ? puts_agree(last->put, next->job->put)
                                                : settles_agree(last->settle, next->job->settle);
}

static void join(phase_t *phase, Draft *run, size_t count, size_t size) {
    bool puts = run->job->kind_case == PB__JOB__KIND_PUT;
    ProtobufCBinaryData *data = outbox_alloc(&phase->outbox, count * sizeof(*data));
    uint64_t *numbers = outbox_alloc(&phase->outbox, puts ? 1 : 2 * count * sizeof(*numbers));

    if (!data || !numbers)
        return;
    for (size_t i = 0; i < count; i++) {
        table_find(&phase->table, run[i].id)->irrevocable = true;
        data[i] = data_of(run[i].job);
        run[i].type = i > 0 ? DRAFT_SKIPPED : DRAFT_JOB;
        if (!puts) {
            numbers[i] = run[i].job->settle->jobs[0];
            numbers[count + i] = run[i].job->settle->leases[0];
        }
    }
    table_find(&phase->table, run->id)->joined = (uint16_t)(count - 1);
    if (puts) {
        run->job->put->messages = data;
        run->job->put->n_messages = count;
    } else {
        Pb__Settle *spec = run->job->settle;
        spec->jobs = numbers;
        spec->leases = numbers + count;
        spec->results = data;
        spec->n_jobs = spec->n_leases = count;
        spec->n_results = size > 0 ? count : 0;
    }
}

/* Returns how many drafts the first now covers. */
static size_t join_next(phase_t *phase, Draft *first, size_t left) {
    if (!can_join(phase, first))
        return 1;

    size_t count = 1, size = data_of(first->job).len;
    while (count < MIN(left, LONGEST_RUN) && size < LARGEST_RUN &&
           continues_run(phase, first + count))
        size += data_of(first[count++].job).len;
    if (count > 1)
        join(phase, first, count, size);
    return count;
}

void messages_join(phase_t *phase) {
    Outbox *outbox = &phase->outbox;
    size_t count = outbox_count(outbox);

    phase->has_messages = false;
    for (size_t i = 0; i < count && !outbox->out_of_memory;)
        i += join_next(phase, outbox_draft(outbox, i), count - i);
}
