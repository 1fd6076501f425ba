#include "registry/plan_journal.h"

#include "job/checkpoint.h"

/* In `events`, each is followed by its packed Event. */
typedef struct EventHeader {
    uint64_t position, seq, size;
} EventHeader;

int plan_journal_add_event(PlanJournal *journal, Pb__Progress *progress, const Pb__Event *event) {
    Pb__Event kept = *event;

    kept.elapsed_ns = MAX(clock_read(CLOCK_REALTIME), progress->added_at) - progress->added_at;
    kept.cut |= kept.data.len > LIMIT_KEPT_DATA;
    kept.data.len = MIN(kept.data.len, LIMIT_KEPT_DATA);

    size_t size = pb__event__get_packed_size(&kept);
    uint8_t *room = buffer_reserve(&journal->events, sizeof(EventHeader) + size);
    if (!room)
        return -ENOMEM;
    EventHeader header = {progress->event_bytes += size, ++progress->events, size};
    pb__event__pack(&kept, mempcpy(room, &header, sizeof(header)));
    journal->events.end += sizeof(header) + size;
    progress->log_size = MIN(progress->event_bytes, LIMIT_LOG);
    progress->log_cut = progress->event_bytes > LIMIT_LOG;
    return 0;
}

static void write_events(const PlanJournal *journal, const Entry *entry, StoreRequest *request) {
    const uint8_t *bytes = buffer_data(&journal->events);
    Value job = value_of_integer(entry->id);
    EventHeader header;

    for (size_t at = 0; at < buffer_size(&journal->events); at += sizeof(header) + header.size) {
        memcpy(&header, bytes + at, sizeof(header));
        STORE_ADD(request, SQL_PUT_EVENT, job, value_of_integer(header.position),
                  value_of_integer(header.seq),
                  value_of_blob(bytes_of(bytes + at + sizeof(header), header.size)));
    }
    if (entry->progress.log_cut)
        STORE_ADD(request, SQL_DELETE_EVENTS, job,
                  value_of_integer(entry->progress.event_bytes - LIMIT_LOG));
}

static int compare_ids(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void write_steps(PlanJournal *journal, Value plan, Scope *scope, bool mark,
                        StoreRequest *request) {
    uint64_t *ids = buffer_data(&journal->ids);
    size_t count = buffer_size(&journal->ids) / sizeof(*ids);

    if (count > 0)
        qsort(ids, count, sizeof(*ids), compare_ids);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && ids[i] == ids[i - 1])
            continue;
        const Job *job = job_find(scope, ids[i]);
        Value id = value_of_integer(ids[i]);
        if (!job) {
            STORE_ADD(request, SQL_DELETE_STEPS, plan, id, id);
            continue;
        }
        Pb__Checkpoint checkpoint = checkpoint_of(job);
        checkpoint.begun |= mark && kind_needs_mark(job->batch->kind);
        STORE_ADD(request, SQL_PUT_STEP, plan, id, store_pack(request, &checkpoint.base));
    }
}

void plan_journal_write(PlanJournal *journal, const Entry *entry, Scope *scope, bool mark,
                        StoreRequest *request) {
    Value plan = value_of_integer(entry->id);

    write_events(journal, entry, request);
    if (scope)
        write_steps(journal, plan, scope, mark, request);
    journal->ids_in_flight = buffer_size(&journal->ids);
    journal->events_in_flight = buffer_size(&journal->events);
}

void plan_journal_written(PlanJournal *journal) {
    buffer_consume(&journal->ids, journal->ids_in_flight);
    buffer_consume(&journal->events, journal->events_in_flight);
    journal->ids_in_flight = journal->events_in_flight = 0;
}

void plan_journal_free(PlanJournal *journal) {
    buffer_free(&journal->ids);
    buffer_free(&journal->events);
}
