/*
 * Jobs that outlive the daemon. Their scope's owner hears of each change, saves a checkpoint of
 * each job that has not ended, and restores them in the next daemon.
 */
#pragma once

#include "job/kind.h"

/* Whether it must be on disk that such a job may have begun, before it does. */
static inline bool kind_needs_intent(const Kind *kind) {
    return kind->has_effect && !kind->resume;
}

Pb__Checkpoint checkpoint_of(const Job *job);

/* From a callback of the scope's lane. Timers that are overdue keep the order of these calls. */
void checkpoint_restore(Scope *scope, Step *step, uint64_t id, const Pb__Checkpoint *checkpoint);
