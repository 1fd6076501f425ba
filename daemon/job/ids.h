/*
 * A scope's batches by their first ids. Ids rise, so appending keeps the array sorted. A batch that
 * has gone leaves a gap, until half of the array is gaps.
 */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

struct Batch;

typedef struct Ids {
    Buffer slots;
    size_t gaps;
    bool unsorted; /* restored jobs come in any order, and are sorted by the next search */
} Ids;

/* 0 or -ENOMEM. */
int ids_add(Ids *ids, uint64_t first_id, struct Batch *batch);
void ids_remove(Ids *ids, uint64_t first_id);

/* The only batch that can have this id, or NULL. */
struct Batch *ids_find(Ids *ids, uint64_t id);
