/* What the kinds share whose work is one operation on stored jobs (registry/commit.h). */
#pragma once

#include "registry/registry.h"

/* The `unstored` of an operation whose change stays in memory when the store fails. */
#define DONE_BUT_UNSTORED "it is done, but not yet on disk: "

/* Such a kind's own struct begins with this. */
typedef struct OperationJob {
    Job job;
    Operation operation;
} OperationJob;

static inline void operation_start(Job *job, const OperationType *type) {
    operation_submit(job_runtime(job)->registry, &((OperationJob *)job)->operation, type, job);
}

/* A kind's `cancel`. It is too late once the change has been made. */
static inline bool operation_cancel(Job *job) {
    return !((OperationJob *)job)->operation.awaits_commit;
}
