/* What a running plan has done since it was last on disk: its events, and its jobs that changed. */
#pragma once

#include "job/scope.h"
#include "registry/entry.h"

/* All zeros is an empty journal. */
typedef struct PlanJournal {
    Buffer ids, events;
    size_t ids_taken, events_taken;         /* the bytes of each that the next transaction has */
    size_t ids_in_flight, events_in_flight; /* and those of the one that is being written */
} PlanJournal;

int plan_journal_add_event(PlanJournal *journal, Pb__Progress *progress, const Pb__Event *event);

static inline int plan_journal_add_change(PlanJournal *journal, uint64_t id) {
    return buffer_append(&journal->ids, &id, sizeof(id));
}

static inline size_t plan_journal_size(const PlanJournal *journal) {
    return buffer_size(&journal->ids) + buffer_size(&journal->events);
}

/*
 * Adds a few more of its rows to a transaction, and says whether any are left. `scope` is NULL once
 * the plan has ended. With `mark`, each job that waits to have an effect is written as begun.
 */
bool plan_journal_take(PlanJournal *journal, const Entry *entry, Scope *scope, bool mark,
                       StoreRequest *request);

/* The transaction has all of them. If it fails, the next one takes them again. */
void plan_journal_close(PlanJournal *journal, const Entry *entry, StoreRequest *request);
void plan_journal_written(PlanJournal *journal);
void plan_journal_free(PlanJournal *journal);
