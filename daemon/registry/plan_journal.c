#include "registry/plan_journal.h"

#include "job/checkpoint.h"

enum {
    TAKEN_AT_ONCE = 16
};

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

static void take_events(PlanJournal *journal, Value plan, StoreRequest *request) {
    const uint8_t *bytes = buffer_data(&journal->events);
    EventHeader header;

    for (int i = 0; i < TAKEN_AT_ONCE && journal->events_taken < buffer_size(&journal->events);
         i++) {
        const uint8_t *next = bytes + journal->events_taken;
        memcpy(&header, next, sizeof(header));
        STORE_ADD(request, SQL_PUT_EVENT, plan, value_of_integer(header.position),
                  value_of_integer(header.seq),
                  value_of_blob(bytes_of(next + sizeof(header), (size_t)header.size)));
        journal->events_taken += sizeof(header) + (size_t)header.size;
    }
}

static void take_step(Value plan, uint64_t id, Scope *scope, bool mark, StoreRequest *request) {
    const Job *job = job_find(scope, id);
    Value step = value_of_integer(id);

    if (!job) {
        STORE_ADD(request, SQL_DELETE_STEPS, plan, step, step);
        return;
    }
    Pb__Checkpoint checkpoint = checkpoint_of(job);
    checkpoint.begun |= mark && kind_needs_mark(job->batch->kind);
    STORE_ADD(request, SQL_PUT_STEP, plan, step, store_pack(request, &checkpoint.base));
}

/* An interval changes with each beat, so an id mostly comes many times in a row. */
static void take_steps(PlanJournal *journal, Value plan, Scope *scope, bool mark,
                       StoreRequest *request) {
    const uint64_t *ids = buffer_data(&journal->ids);
    size_t first = journal->ids_taken / sizeof(*ids);
    size_t end = MIN(first + TAKEN_AT_ONCE, buffer_size(&journal->ids) / sizeof(*ids));

    for (size_t i = first; scope && i < end; i++)
        if (i == first || ids[i] != ids[i - 1])
            take_step(plan, ids[i], scope, mark, request);
    journal->ids_taken = end * sizeof(*ids);
}

bool plan_journal_take(PlanJournal *journal, const Entry *entry, Scope *scope, bool mark,
                       StoreRequest *request) {
    take_events(journal, value_of_integer(entry->id), request);
    take_steps(journal, value_of_integer(entry->id), scope, mark, request);
    return journal->ids_taken + journal->events_taken < plan_journal_size(journal);
}

void plan_journal_close(PlanJournal *journal, const Entry *entry, StoreRequest *request) {
    if (entry->progress.log_cut)
        STORE_ADD(request, SQL_DELETE_EVENTS, value_of_integer(entry->id),
                  value_of_integer(entry->progress.event_bytes - LIMIT_LOG));
    journal->ids_in_flight = journal->ids_taken;
    journal->events_in_flight = journal->events_taken;
    journal->ids_taken = journal->events_taken = 0;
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
