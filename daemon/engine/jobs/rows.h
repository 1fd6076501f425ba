/* A job's row in the store, in both directions, and the totals that follow the rows. */
#pragma once

#include "engine/jobs/stored_job.h"

/* Adds an unsaved job to the open transaction. */
void row_write(StoredJob *job);

/* A job that the caller holds, from the columns of JobColumn. It must not be in memory. */
int row_read(Engine *engine, const Value *columns, StoredJob **ret, Fault *fault);

/* How many of its ids have ended, but not `ok`. */
uint32_t row_unsuccessful(const StoredJob *job);

/* Brings the totals up to date with a job that has changed. */
void totals_update(StoredJob *job);

/* Before a job changes to that queue. */
void totals_move(const StoredJob *job, const char *queue);

/* Brings those of states up to date ahead of the next commit. */
void totals_count_unsaved(Engine *engine);

/* With the counters for ids. */
int totals_load(Engine *engine, Fault *fault);
