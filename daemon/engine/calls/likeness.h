/* Whether a description asks for what a stored job already is. */
#pragma once

#include "engine/jobs/stored_job.h"

typedef struct Description {
    const Pb__Exec *exec;
    const Pb__Caller *caller;
} Description;

/*
 * 1 if they are, 0 if not. Names, `after`, what is inherited and the spelling of a directory do not
 * count. Nor does `clean_env`, for a job that does not come from the same jobs file.
 */
int job_is_like(const StoredJob *job, Description wanted, Fault *fault);
