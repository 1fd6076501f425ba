/*
 * Ended jobs are removed, oldest first, when they are too old or take too much room together. So
 * are a schedule's runs when it has too many.
 */
#pragma once

#include "registry/commit.h"

#define EXPIRY_LARGE (8 * KIB) /* a job above this is mostly its log or its data */

typedef struct Retention {
    uint64_t age, size;
} Retention;

/* A pass goes through these in order. From STEP_LARGE_OK on they make room. */
typedef enum ExpiryStep {
    STEP_OK_RUNS,
    STEP_OTHER_RUNS,
    STEP_OLD,
    STEP_LARGE_OK,
    STEP_LARGE_OTHERS,
    STEP_OK,
    STEP_OTHERS,
    STEP_COUNT,
} ExpiryStep;

typedef struct Expiry {
    Retention retention;
    uint64_t size, large_size; /* of all ended jobs, and of the large ones */
    uint64_t oldest_at;        /* the earliest `ended_at`, or 0 */
    Buffer crowded;            /* ids of schedules that have too many runs */
    Timer timer;

    ExpiryStep step;
    uint64_t cursors[STEP_COUNT];
    StoreRequest request;
    const Statement *page;
    Operation removal;
    bool reading;
    bool spared; /* one that was due is in use */
} Expiry;

void expiry_init(Expiry *expiry, Retention retention);
void expiry_schedule(Registry *registry);

/* A job that earlier passes went by may have grown. */
void expiry_rewind(Expiry *expiry);

/* A schedule has just added a run. */
void expiry_count_run(const Entry *schedule);

/* The room that an ended job takes, with its logs. 0 for a live one. */
uint64_t expiry_size_of(const Entry *entry);

/* Brings the totals up to date with an entry that is being written. */
void expiry_recount(Entry *entry);
