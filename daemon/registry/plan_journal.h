/* What a running plan has done since it was last on disk: its events, and its jobs that changed. */
#pragma once

#include "job/scope.h"
#include "registry/entry.h"

/* All zeros is an empty journal. */
typedef struct PlanJournal {
    Buffer ids, events;
    size_t ids_in_flight, events_in_flight; /* the bytes of each that are being written */
} PlanJournal;

int plan_journal_add_event(PlanJournal *journal, Pb__Progress *progress, const Pb__Event *event);

static inline int plan_journal_add_change(PlanJournal *journal, uint64_t id) {
    return buffer_append(&journal->ids, &id, sizeof(id));
}

static inline size_t plan_journal_size(const PlanJournal *journal) {
    return buffer_size(&journal->ids) + buffer_size(&journal->events);
}

/*
 * Adds it all to a transaction, which may fail and be repeated. `scope` is NULL once the plan has
 * ended. With `mark`, each job that waits to have an effect is written as begun.
 */
void plan_journal_write(PlanJournal *journal, const Entry *entry, Scope *scope, bool mark,
                        StoreRequest *request);
void plan_journal_written(PlanJournal *journal);
void plan_journal_free(PlanJournal *journal);
