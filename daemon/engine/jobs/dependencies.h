/* Which live jobs wait for which. A parent is known by its id and state, and need not be in memory.
 */
#pragma once

#include "engine/jobs/stored_job.h"

typedef struct Parent {
    uint64_t id;
    Pb__State state;
    List edges;
} Parent;

typedef struct Edge {
    List in_parent;
    Parent *parent;
    StoredJob *child;
    bool must_succeed;
} Edge;

typedef struct Dependencies {
    size_t unmet;  /* parents that have not ended */
    size_t broken; /* those that had to end `ok`, and did not */
    size_t count;
    Edge edges[];
} Dependencies;

/* From its spec and from the job that it replaces. A parent that has expired counts as met. */
int dependencies_add(StoredJob *job, Fault *fault);
void dependencies_drop(StoredJob *job);

/* The job that it replaced has ended, and can now be removed or expire. */
void dependencies_drop_predecessor(StoredJob *job);

/* That id has ended, or is live again. Its children become runnable where that matters. */
void dependencies_update(Engine *engine, uint64_t id, Pb__State state);

static inline bool has_dependents(Engine *engine, uint64_t id) {
    return map_find_id(&engine->parents, id) != NULL;
}

/* The first parent that is so, or 0. */
uint64_t dependencies_first_unmet(const StoredJob *job);
uint64_t dependencies_first_broken(const StoredJob *job);

/* Says which parents have yet to end. One must be so. */
void dependencies_explain(const StoredJob *job, Fault *why);
