/* A job's `paused` flag, and the timer of a pause that ends by itself. Few jobs have one of those.
 */
#pragma once

#include "engine/jobs/stored_job.h"

/* 0 or -ENOMEM. At `until_at`, unless that is 0, the engine's `resume` is called. */
int pause_begin(StoredJob *job, uint64_t until_at);
void pause_end(StoredJob *job);

/* Or 0. */
uint64_t pause_until_at(const StoredJob *job);
