/*
 * Jobs that outlive the daemon. Their scope's owner hears of each change, saves a checkpoint of
 * each job that has not ended, and restores them in the next daemon.
 */
#pragma once

#include "job/kind.h"

/* Builds a plan from a frame for each step. All zeros is one that has not begun. */
typedef struct Unpacker {
    Plan *plan;
    Caller *caller;
    ProtobufCBinaryData frames; /* those that are left */
    uint32_t step;              /* the last that it came to, counted from 1 */
} Unpacker;

enum {
    UNPACKER_GOES_ON = 1
};

/* For `accepted`, see Plan. Call unpacker_end() in any case. */
void unpacker_begin(Unpacker *unpacker, Scope *scope, ProtobufCBinaryData frames, Caller *caller,
                    bool accepted);

/* Takes one stint. 0 once the plan is whole, or -EINVAL for a bad step. */
int unpacker_proceed(Unpacker *unpacker, Fault *fault);
void unpacker_end(Unpacker *unpacker);

/* Whether it must be on disk that such a job may have begun, before it does. */
static inline bool kind_needs_mark(const Kind *kind) {
    return kind->has_effect && !kind->resume;
}

Pb__Checkpoint checkpoint_of(const Job *job);

/* From a callback of the scope's lane. Timers that are overdue keep the order of these calls. */
void checkpoint_restore(Scope *scope, Step *step, uint64_t id, const Pb__Checkpoint *checkpoint);
