/* The jobs that have not ended, by id. */
#pragma once

#include <phase.h>

#include "common/arena.h"
#include "common/list.h"

typedef struct Job {
    List link;     /* among all jobs, by id; or among the spare ones */
    List in_drain; /* a tick or microtask that has yet to run */
    struct Job *chain;
    phase_id id;
    phase_callback *then, *on_failure, *finally;
    void *context;
    const struct Handler *handler; /* NULL if the daemon's events go straight to the callbacks */
    void *state;                   /* the handler's, from malloc(3) */
    struct Saved *saved;           /* what the next daemon must be told */
    uint32_t draft;                /* its place in the outbox, while it is there */
    uint16_t joined;               /* the jobs after it that were sent in its description */
    bool unref, cancelled;
    bool has_options; /* in its state */
    bool lasts;       /* a worker or a settlement, which makes the handle ride through a restart */
    bool is_step;     /* of another job, whose state is gone if this one fails */
    bool in_steps;    /* the daemon has answered it, and other jobs do the rest */
    bool irrevocable; /* a cancel does nothing */
    bool local;       /* the daemon never hears of it, as of a tick */
    bool has_effect;  /* it may be too late to cancel, and then its result counts */
    bool runs_long;   /* a command that is not detached, for which phase_close() does not wait */
} Job;

/* Ids are consecutive, so their low bits are a perfect hash. A Map would halve the rate of jobs. */
typedef struct Table {
    Job **buckets;
    size_t bucket_count, count;
    List jobs, spare;
    Arena arena;
} Table;

void table_init(Table *table);
void table_free(Table *table);

/* One that is zero but for its id, or NULL. */
Job *table_add(Table *table, phase_id id);
Job *table_find(const Table *table, phase_id id);

/* The job's fields last until the next table_add(). */
void table_remove(Table *table, Job *job);
