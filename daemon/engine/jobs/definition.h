/* A command or a schedule as a client would describe it, for those who change or copy it. */
#pragma once

#include "engine/jobs/stored_job.h"

/* It points into the spec and the arena. A job of an `each` is described as one on its own. */
int definition_of(const StoredJob *job, Arena *arena, Pb__Exec *ret, const Pb__Caller **ret_caller,
                  Fault *fault);

/*
 * For a command or a schedule, fills `definition` and `revision`. `directory` becomes the caller's,
 * from which the definition's relative paths count, and so does an empty `tz`.
 */
int record_add_definition(Pb__Record *record, const StoredJob *job, Arena *arena, Fault *fault);

/* Whether this ended job is all that keeps its jobs file from running it again. */
bool definition_must_stay(const StoredJob *job);
