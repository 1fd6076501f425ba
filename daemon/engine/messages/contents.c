/*
 * A bundle in the store. Its row's input has the data, its Progress has the states, and what a
 * worker answered has a row of its own, so that it is written once.
 */
#include "engine/messages/bundle.h"
#include "engine/messages/messages.h"

#define STATE_SIZE 16 /* a message's share of its row beside its data, roughly */

/* ---- In memory ---- */

void contents_may_be_idle(Bundle *bundle) {
    if (!list_linked(&bundle->in_open))
        list_append(&stored_engine(&bundle->job)->open_bundles, &bundle->in_open);
}

static uint8_t *allocate(Bundle *bundle, size_t input_size) {
    size_t size = sizeof(Contents) + bundle->job.span * sizeof(Message);

    Contents *contents = bundle->contents = malloc(size + input_size);
    if (!contents)
        return NULL;
    contents->input = bytes_of((uint8_t *)contents + size, input_size);
    EACH_MESSAGE(message, bundle)
        *message = (Message){.bundle = bundle, .in_worker = LIST_INIT(message->in_worker)};
    contents_may_be_idle(bundle);
    return contents->input.data;
}

static bool split_input(Bundle *bundle) {
    ProtobufCBinaryData rest = bundle->contents->input;

    EACH_MESSAGE(message, bundle)
        if (!frames_split(&rest, &message->data))
            return false;
    return rest.len == 0;
}

void contents_free(StoredJob *job) {
    Bundle *bundle = (Bundle *)job;

    list_remove(&bundle->in_open);
    if (!bundle->contents)
        return;
    EACH_MESSAGE(message, bundle)
        free(message->answer.data);
    free(bundle->contents);
    bundle->contents = NULL;
}

void messages_release_memory(Engine *engine) {
    for (Bundle *bundle; (bundle = LIST_POP(&engine->open_bundles, Bundle, in_open));)
        if (stored_is_saved(&bundle->job) && !bundle->job.removed &&
            bundle->counts[PB__STATE__STATE_RUNNING] == 0)
            contents_free(&bundle->job);
}

int contents_make(Bundle *bundle, const ProtobufCBinaryData *data, const Pb__MessageState *start) {
    size_t size = 0;

    for (uint32_t i = 0; i < bundle->job.span; i++)
        size += FRAME_HEADER + data[i].len;
    uint8_t *next = allocate(bundle, size);
    if (!next)
        return -ENOMEM;
    EACH_MESSAGE(message, bundle) {
        next = frame_write(next, data[message_index(message)]);
        message->progress = *start;
    }
    split_input(bundle);
    return 0;
}

/* ---- Reading ---- */

static bool spread_ranges(Bundle *bundle, const Pb__Progress *progress) {
    uint32_t filled = 0;

    for (size_t i = 0; i < progress->n_messages; i++) {
        const Pb__MessageState *range = progress->messages[i];
        if (range->more >= bundle->job.span - filled ||
            (unsigned)range->state > PB__STATE__STATE_SKIPPED)
            return false;
        for (uint32_t j = 0; j <= range->more; j++) {
            Pb__MessageState *state = &bundle->contents->messages[filled++].progress;
            *state = *range;
            state->base.n_unknown_fields = 0;
            state->more = 0;
            if (range->lease)
                state->lease += j;
        }
    }
    return filled == bundle->job.span;
}

int contents_load(Bundle *bundle, const Pb__Progress *progress, ProtobufCBinaryData input) {
    if (input.len == 0)
        return -EBADMSG;
    uint8_t *copy = allocate(bundle, input.len);
    if (!copy)
        return -ENOMEM;
    memcpy(copy, input.data, input.len);
    if (split_input(bundle) && spread_ranges(bundle, progress))
        return 0;
    contents_free(&bundle->job);
    return -EBADMSG;
}

int contents_open(StoredJob *job, Fault *fault) {
    Bundle *bundle = (Bundle *)job;
    AUTO_ARENA Arena scratch = {0};
    const Pb__Progress *progress;
    int r = -EBADMSG;

    if (bundle->contents)
        return 0;
    Query query = STORE_QUERY(&stored_engine(job)->store, SQL_CONTENTS, INTEGER(job->id));
    if (query_next(&query))
        r = message_unpack(query.columns[0].bytes, &pb__progress__descriptor, &scratch, &progress);
    if (r == 0)
        r = contents_load(bundle, progress, query.columns[1].bytes);
    return query_end(&query, r, fault);
}

/* ---- Answers ---- */

int message_set_answer(Message *message, const Pb__Answer *answer) {
    bool is_empty = !answer || (answer->result.len == 0 && !answer->cut && !*answer->reason &&
                                answer->n_errors == 0);
    AUTO_BUFFER Buffer frame = {0};

    if (is_empty && message->progress.attempts == 0) /* it cannot have had one */
        return 0;
    if (!is_empty && frame_put(&frame, &answer->base) < 0)
        return -ENOMEM;
    int r = bytes_replace(&message->answer, bytes_of_buffer(&frame));
    if (r == 0)
        message->answer_changed = true;
    return r;
}

static int unpack_answer(ProtobufCBinaryData frame, Arena *arena, const Pb__Answer **ret) {
    return frame.len > 0 ? frames_next(&frame, &pb__answer__descriptor, arena, ret) : 0;
}

int message_read_answer(const Message *message, Arena *arena, const Pb__Answer **ret,
                        Fault *fault) {
    Store *store = &stored_engine(&message->bundle->job)->store;

    *ret = NULL;
    if (message->answer_changed)
        return store_explain_row(store, unpack_answer(message->answer, arena, ret), fault);
    Query query = STORE_QUERY(store, SQL_ANSWER, INTEGER(message_id(message)));
    int r = query_next(&query) ? unpack_answer(query.columns[0].bytes, arena, ret) : 0;
    return query_end(&query, r, fault);
}

uint64_t contents_size(const Bundle *bundle, bool (*counts)(const StoredJob *job, uint64_t id)) {
    const StoredJob *job = &bundle->job;
    uint64_t size = 0;
    Fault fault;

    EACH_MESSAGE(message, bundle)
        if (counts(job, message_id(message)))
            size += STATE_SIZE + message->data.len + message->answer.len;

    Query query = STORE_QUERY(&stored_engine(job)->store, SQL_ANSWER_SIZES,
                              INTEGER(stored_first_id(job)), INTEGER(job->id));
    while (query_next(&query)) {
        uint64_t id = query.columns[0].integer;
        if (counts(job, id) && !message_of(job, id)->answer_changed)
            size += query.columns[1].integer;
    }
    query_end(&query, 0, &fault);
    return size;
}

/* ---- Writing ---- */

static bool continues_range(const Pb__MessageState *range, const Pb__MessageState *next) {
    return next->state == range->state &&
           next->lease == (range->lease ? range->lease + range->more + 1 : 0) &&
           next->worker == range->worker && next->lease_ns == range->lease_ns &&
           next->attempts == range->attempts && next->failures == range->failures &&
           next->started_at == range->started_at && next->ended_at == range->ended_at &&
           next->not_before_at == range->not_before_at && next->cause == range->cause &&
           next->exit_code == range->exit_code && next->removed == range->removed &&
           next->fraction_done == range->fraction_done && next->alone == range->alone &&
           next->backoff_base == range->backoff_base;
}

static void write_answer(const Message *message, Store *store) {
    if (message->answer.len > 0)
        STORE_WRITE(store, SQL_PUT_ANSWER, INTEGER(message_id(message)), BLOB(message->answer));
    else
        STORE_WRITE(store, SQL_DELETE_ANSWER, INTEGER(message_id(message)));
}

/* Consecutive messages in the same state are stored as one range. */
void contents_save(StoredJob *job, Pb__Progress *progress, Arena *arena) {
    const Bundle *bundle = (Bundle *)job;
    Pb__MessageState *range = NULL;

    progress->messages = arena_alloc(arena, job->span * sizeof(*progress->messages));
    EACH_MESSAGE(message, bundle) {
        if (message->answer_changed)
            write_answer(message, &stored_engine(job)->store);
        if (range && continues_range(range, &message->progress)) {
            range->more++;
            continue;
        }
        range = arena_copy(arena, &message->progress, sizeof(*range));
        if (!range || !progress->messages)
            return;
        progress->messages[progress->n_messages++] = range;
    }
}
