/* The library's record of each job that has not ended. */
#pragma once

#include <phase.h>

#include "common/arena.h"
#include "common/list.h"

typedef struct Record {
    List link;     /* among all records, by id; or among the spare ones */
    List in_drain; /* a tick or microtask that has yet to run */
    struct Record *chain;
    phase_id id;
    phase_callback *then, *on_failure, *finally;
    void *context;
    uint64_t next_steer; /* 0 unless it is a connection */
    uint64_t unflushed;  /* bytes sent to it, and not known to be written */
    struct Lasting *lasting;
    uint32_t draft;  /* its place in the outbox, while it is there */
    uint16_t joined; /* the jobs after it that were sent in its description */
    bool unref, cancelled;
    bool lasts;       /* beyond the daemon's end */
    bool irrevocable; /* a cancel does nothing */
    bool local;       /* a tick or microtask, of which the daemon never hears */
    bool has_effect;  /* it may be too late to cancel, and then its result counts */
    bool runs_long;   /* a command that is not detached, for which phase_close() does not wait */
} Record;

/* Ids are consecutive, so their low bits are a perfect hash. */
typedef struct Table {
    Record **buckets;
    size_t bucket_count, count;
    List records, spare;
    Arena arena;
} Table;

void table_init(Table *table);
void table_free(Table *table);

/* A record that is zero but for its id, or NULL. */
Record *table_add(Table *table, phase_id id);
Record *table_find(const Table *table, phase_id id);

/* The record's fields last until the next table_add(). */
void table_remove(Table *table, Record *record);
