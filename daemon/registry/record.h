/* What a client is told about stored jobs and queues. Each result lives wholly in the arena. */
#pragma once

#include "registry/entry.h"

/* NULL if memory runs out. */
Pb__Record *record_of_entry(const Entry *entry, bool whole, Arena *arena);

/* Of one queue, or of all for NULL. */
Pb__QueueStatus **records_of_queues(const Registry *registry, const JobQueue *only, Arena *arena,
                                    size_t *ret_count);

/* From a row of a listing, or from the entry if that is in memory. `*ret` is NULL if it is gone. */
int record_of_row(Registry *registry, const Value *columns, Arena *arena, Pb__Record **ret);
