/* What a client is told about a stored job. */
#pragma once

#include "engine/jobs/stored_job.h"

/*
 * The record of one id, wholly in the arena. Only a `whole` one has what needs further reading: the
 * directory, and a message's data and result.
 */
int record_of(const StoredJob *job, uint64_t id, bool whole, Arena *arena, Pb__Record **ret,
              Fault *fault);

/* What only memory knows of a live job. `why` gets the reason. */
void record_add_live(const StoredJob *job, Pb__Record *record, Fault *why, Arena *arena);
