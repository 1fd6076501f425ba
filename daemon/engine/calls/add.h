/* From a client's description of a command, a schedule or a plan to new stored jobs. */
#pragma once

#include "engine/jobs/stored_job.h"

typedef struct Added {
    StoredJob *first; /* not held; NULL for an `each` with no input */
    size_t count;
    bool changed; /* it is a job that was there, and now has this description */
} Added;

int add_jobs(Engine *engine, const Pb__Job *job, const Pb__Caller *caller, bool attached,
             Added *ret, Fault *fault);

/*
 * Changes a command or a schedule in place. It keeps its id, its history and what is running.
 * Unless it `differs` in more than the ids of its parents, a schedule with `now` gets no run.
 */
int change_job(StoredJob *job, const Pb__Exec *exec, const Pb__Caller *caller, bool differs,
               Fault *fault);
