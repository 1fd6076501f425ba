/* What a client is told about messages. */
#include "registry/messages/message.h"
#include "registry/registry.h"

#define PREVIEW_SIZE 200

static const char *reason_of(const Message *message) {
    const Pb__Standing *standing = &message->standing;
    const Entry *entry = message->bundle->entry;
    const JobQueue *queue = entry ? entry->queue : NULL;

    if (standing->state == PB__STATE__STATE_WAITING)
        return standing->failures ? "back-off before a retry" : "delayed";
    if (standing->state == PB__STATE__STATE_RUNNING)
        return "";
    if (standing->state == PB__STATE__STATE_QUEUED && queue)
        return queue->settings.paused                ? "the queue is paused"
               : list_empty(&queue->mailbox.workers) ? "the queue has no worker"
                                                     : "for a free worker";
    return standing->cause == PB__CAUSE__CAUSE_WORKER_LOST ? "its worker's connection ended"
           : standing->cause == PB__CAUSE__CAUSE_LAPSED    ? "its lease ran out"
                                                           : "";
}

/* It is not cut inside a character of UTF-8. */
static ProtobufCBinaryData *preview(ProtobufCBinaryData data, Arena *arena) {
    size_t size = MIN(data.len, PREVIEW_SIZE);

    while (size < data.len && size > PREVIEW_SIZE - 3 && (data.data[size] & 0xc0) == 0x80)
        size--;
    ProtobufCBinaryData word = bytes_of(arena_copy(arena, data.data, size), size);
    return word.data ? arena_copy(arena, &word, sizeof(word)) : NULL;
}

/* The policies are in the arena already. */
static Pb__Record *record_new(const Message *message, uint64_t id, const Pb__Put *put,
                              uint64_t added_at, Arena *arena) {
    const Pb__Standing *standing = &message->standing;
    bool running = standing->state == PB__STATE__STATE_RUNNING;
    uint64_t until = running ? clock_read(CLOCK_REALTIME) : standing->ended_at;
    Pb__Record record = PB__RECORD__INIT;

    record.id = id;
    record.kind = (char *)bundle_type.name;
    record.name = put->name;
    record.queue = put->queue;
    record.priority = put->priority;
    record.retry = put_retry(put);
    record.has_backoff_case = PB__RECORD__HAS_BACKOFF_BACKOFF_NS;
    record.backoff_ns = backoff_delay(put->has_backoff_case ? &put->backoff_ns : NULL, 1);
    record.timeout_ns = put->timeout_ns;
    record.state = standing->state;
    record.reason = (char *)reason_of(message);
    record.attempt = standing->attempts + running;
    record.added_at = added_at;
    record.started_at = record.attempt ? standing->started_at : 0;
    record.ended_at = standing->ended_at;
    record.next_at = standing->not_before_at;
    record.ran_ns = record.started_at && until > record.started_at ? until - record.started_at : 0;
    if (standing->cause == PB__CAUSE__CAUSE_SETTLED && !running) {
        record.has_exit_code_case = PB__RECORD__HAS_EXIT_CODE_EXIT_CODE;
        record.exit_code = standing->exit_code;
    }
    record.argv = preview(message->data, arena);
    record.n_argv = 1;
    return record.argv ? arena_copy(arena, &record, sizeof(record)) : NULL;
}

Pb__Record *record_of_message(const Message *message, Arena *arena) {
    const Entry *entry = message->bundle->entry;
    ProtobufCBinaryData frame = message->answer;
    const Pb__Answer *answer = NULL;
    const Pb__Job *spec;

    if (spec_unpack(entry->template->packed, arena, &spec) != 0 ||
        (frame.len > 0 && frames_next(&frame, &pb__answer__descriptor, arena, &answer) < 0))
        return NULL;
    Pb__Record *record =
        record_new(message, message_id(message), spec->put, entry->progress.added_at, arena);
    if (!record)
        return NULL;
    if (answer && message_has_ended(message)) {
        record->result = answer->result;
        record->log_cut = answer->cut;
        record->reason = answer->reason;
    }
    record->data =
        bytes_of(arena_copy(arena, message->data.data, message->data.len), message->data.len);
    return record->data.data ? record : NULL;
}

int records_of_bundle(Registry *registry, const Value *columns, uint64_t after, Arena *arena,
                      Buffer *records) {
    uint64_t last_id = columns[COLUMN_ID].integer;
    const Entry *entry = entry_by_id(registry, last_id);
    const Pb__Progress *progress = entry ? &entry->progress : NULL;
    Bundle *unpacked = NULL;
    const Pb__Job *spec;

    if (entry && !entry->bundle)
        return 0;
    int r = spec_unpack(value_as_blob(columns[COLUMN_SPEC]), arena, &spec);
    if (r != 0 || spec->kind_case != PB__JOB__KIND_PUT)
        return r;
    if (!entry)
        r = message_unpack(value_as_blob(columns[COLUMN_PROGRESS]), &pb__progress__descriptor,
                           arena, &progress)
                ?: bundle_unpack(value_as_blob(columns[COLUMN_INPUT]), progress, &unpacked);

    const Bundle *bundle = entry ? entry->bundle : unpacked;
    for (uint32_t i = 0; bundle && r == 0 && i < bundle->count; i++) {
        uint64_t id = last_id + 1 - bundle->count + i;
        if (id <= after || bundle->messages[i].standing.removed)
            continue;
        Pb__Record *record =
            record_new(&bundle->messages[i], id, spec->put, progress->added_at, arena);
        r = record ? buffer_append(records, &record, sizeof(record)) : -ENOMEM;
    }
    bundle_free(unpacked);
    return r ?: 1;
}
