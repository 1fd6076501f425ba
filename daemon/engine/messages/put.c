#include "engine/messages/put.h"

#include "engine/jobs/lifecycle.h"
#include "engine/jobs/parents.h"
#include "engine/jobs/tokens.h"
#include "engine/messages/bundle.h"
#include "engine/messages/messages.h"

/* What the spec has: all but what concerns only this call. */
typedef struct Policies {
    Pb__Job job;
    Pb__Put put;
} Policies;

static void policies_init(Policies *policies, const Pb__Put *put) {
    *policies = (Policies){PB__JOB__INIT, *put};
    policies->put.queue = (char *)queue_name_or_default(put->queue);
    policies->put.n_messages = 0;
    policies->put.delay_ns = 0;
    policies->put.replace = false;
    policies->put.token = bytes_of(NULL, 0);
    policies->job.kind_case = PB__JOB__KIND_PUT;
    policies->job.put = &policies->put;
}

static int policies_pin_parents(Engine *engine, Policies *policies, Arena *scratch, Fault *fault) {
    Pb__Put *put = &policies->put;

    int r = pin_parents(engine, NULL, &put->after, put->n_after, true, scratch, fault);
    if (r != 0)
        return r;
    return pin_parents(engine, NULL, &put->after_any, put->n_after_any, false, scratch, fault);
}

static bool has_policies(const Spec *spec, const Policies *policies) {
    AUTO_ARENA Arena scratch = {0};
    return spec && bytes_equal(spec->packed, message_pack(&policies->job.base, &scratch));
}

/* Puts in a row mostly have the same policies, and then share the row that holds them. */
static Spec *spec_for(JobQueue *queue, const Policies *policies, uint64_t first_id) {
    if (!has_policies(queue->last_put, policies)) {
        spec_drop(queue->last_put);
        queue->last_put = spec_new(queue->engine, first_id, &policies->job, (SpecBulk){0});
    }
    return queue->last_put;
}

static uint32_t count_that_fit(const ProtobufCBinaryData *data, size_t left) {
    size_t size = data[0].len + FRAME_HEADER;
    uint32_t count = 1;

    while (count < MIN(left, BUNDLE_MESSAGES) && size + data[count].len <= BUNDLE_BYTES)
        size += data[count++].len + FRAME_HEADER;
    return count;
}

static int add_bundles(Spec *spec, const Pb__Put *put, uint64_t first_id, uint64_t replaces,
                       bool refusable, Fault *fault) {
    Pb__MessageState start = PB__MESSAGE_STATE__INIT;
    uint64_t now = time_of_day();

    bool waits = put->delay_ns || spec_parent_count(spec) > 0;
    start.state = waits ? PB__STATE__STATE_WAITING : PB__STATE__STATE_QUEUED;
    start.not_before_at = put->delay_ns ? now + put->delay_ns : 0;
    for (size_t done = 0; done < put->n_messages;) {
        uint32_t span = count_that_fit(put->messages + done, put->n_messages - done);
        AUTO_DROP StoredJob *job =
            stored_new(spec, first_id + done + span - 1, span, 0, bytes_of(NULL, 0));
        if (!job || contents_make((Bundle *)job, put->messages + done, &start) < 0)
            return out_of_memory(fault, "add the messages");
        job->replaces = replaces;
        job->refusable = refusable;
        int r = stored_add(job, now, fault);
        if (r < 0)
            return r;
        done += span;
    }
    return 0;
}

static int check_room(const Engine *engine, const Pb__Put *put, Fault *fault) {
    size_t size = engine->live_data;

    if (put->n_messages * (put->n_after + put->n_after_any) > LIMIT_DEPENDENCIES)
        return fault_set(fault, EINVAL,
                         "the messages have more than 10000000 dependencies between them");
    for (size_t i = 0; i < put->n_messages; i++)
        size += put->messages[i].len;
    if (engine->live_messages + put->n_messages > LIMIT_LIVE_MESSAGES || size > LIMIT_LIVE_DATA)
        return fault_set(fault, EDQUOT,
                         "the limit of %u messages that have not ended, or of %zu MiB of their "
                         "data, is reached",
                         LIMIT_LIVE_MESSAGES, LIMIT_LIVE_DATA / MIB);
    return 0;
}

/* A delay counts from each put, so only `replace` heeds it: else no put could be repeated. */
static bool is_same_message(const StoredJob *holder, const Pb__Put *put, const Policies *policies) {
    const Message *message = message_of(holder, holder->id);

    if (put->replace && (put->delay_ns || message->progress.not_before_at))
        return false;
    return bytes_equal(message->data, put->messages[0]) && has_policies(holder->spec, policies);
}

int messages_put(Engine *engine, const Pb__Put *put, bool refusable, uint64_t *ret_first_id,
                 Fault *fault) {
    StoredJob *holder = stored_find_live_named(engine, put->name);
    AUTO_ARENA Arena scratch = {0};
    Policies policies;

    *ret_first_id = 0;
    policies_init(&policies, put);
    if (policies_pin_parents(engine, &policies, &scratch, fault) != 0)
        return -fault->number;
    JobQueue *queue =
        check_room(engine, put, fault) == 0 ? queue_get(engine, policies.put.queue, fault) : NULL;
    if (!queue)
        return -fault->number;
    if (put->n_messages == 0)
        return 0;

    if (holder && holder->type != &bundle_type)
        return name_is_taken(holder, " and is not a message", fault);
    if (holder && contents_open(holder, fault) < 0)
        return -fault->number;
    if (holder && is_same_message(holder, put, &policies)) {
        *ret_first_id = holder->id;
        return 0;
    }
    if (holder && !put->replace)
        return name_is_taken(holder, "; --replace cancels that job", fault);

    uint64_t first_id = *ret_first_id = engine->last_id + 1;
    engine->last_id += put->n_messages;
    Spec *spec = spec_for(queue, &policies, first_id);
    int r = spec ? add_bundles(spec, put, first_id, holder ? holder->id : 0, refusable, fault)
                 : out_of_memory(fault, "add the messages");
    if (r < 0)
        stored_discard_from(engine, first_id);
    return r;
}

int call_put(Engine *engine, Call *call, Fault *fault) {
    uint64_t next_id = engine->last_id + 1;

    call->unstored = "nothing was put: ";
    call->event.added = call->spec->put->n_messages;
    int r = tokens_find(engine, call, &call->event.job, fault);
    if (r < 0)
        return r;
    if (call->event.job)
        return call->event.job > engine->last_committed_id ? CALL_WRITES : CALL_DONE;

    r = messages_put(engine, call->spec->put, true, &call->event.job, fault);
    if (r < 0)
        return r;
    if (tokens_add(engine, call) == 0)
        return CALL_WRITES;
    stored_discard_from(engine, next_id);
    return out_of_memory(fault, "add the messages");
}
