/* Getting jobs: from memory if they are there, and else from the store. */
#pragma once

#include "engine/jobs/stored_job.h"

/* The job that has this id, which the caller then holds. `*ret` is NULL if there is none. */
int stored_get(Engine *engine, uint64_t id, StoredJob **ret, Fault *fault);

/* The same for an id in decimal or a name. -ENOENT if there is none. */
int stored_require(Engine *engine, const char *reference, StoredJob **ret, uint64_t *ret_id,
                   Fault *fault);

/* One page of the jobs that a query gives, so that any number can be handled in bounded memory. */
typedef struct Scan {
    Engine *engine;
    Query query;
    Fault *fault;
    StoredJob *job; /* the current one */
    size_t ids, bytes;
    bool has_more; /* the page was full: scan again, after the last job */
    int error;
} Scan;

#define SCAN(owner, failure, sql, ...)                               \
    ((Scan){.engine = (owner),                                       \
            .query = STORE_QUERY(&(owner)->store, sql, __VA_ARGS__), \
            .fault = (failure)})

/* The next job, or NULL. It may have been removed since its row was written. */
StoredJob *scan_next(Scan *scan);
int scan_end(Scan *scan);
