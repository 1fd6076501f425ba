/*
 * Ended jobs are removed, oldest first, when they are too old or take too much room together. So
 * are a schedule's runs when it has too many.
 */
#pragma once

#include "registry/commit.h"

typedef struct Retention {
    uint64_t age, size;
} Retention;

typedef struct Expiry {
    Retention retention;
    uint64_t size;      /* of all ended jobs */
    uint64_t oldest_at; /* the earliest `ended_at`, or 0 */
    Buffer crowded;     /* ids of schedules that have too many runs */
    Timer timer;

    /* A pass takes one page after another: of each crowded schedule's runs, then of all jobs. */
    uint64_t schedule;
    StoreRequest request;
    const Statement *page;
    Operation removal;
    uint64_t cursor;
    bool reading;
    bool spared; /* one that was due is in use */
} Expiry;

void expiry_init(Expiry *expiry, Retention retention);
void expiry_schedule(Registry *registry);

/* A schedule has just added a run. */
void expiry_count_run(const Entry *schedule);

/* The room that an ended job takes, with its logs. 0 for a live one. */
uint64_t expiry_size_of(const Entry *entry);

/* Brings the total up to date with an entry that is being written. */
void expiry_recount(Entry *entry);
