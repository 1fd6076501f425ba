/* From the jobs that a client names in `after` and `after_any` to those that a spec has. */
#pragma once

#include "engine/jobs/stored_job.h"

/* Refuses a parent that never ends `ok`. */
int check_can_succeed(const Pb__Exec *parent, const char *reference, Fault *fault);

/*
 * Replaces the list with one of ids, since a name may come to mean another job. A parent that the
 * `former` spec has, if there is one, may have expired.
 */
int pin_parents(Engine *engine, const Spec *former, char ***references, size_t count,
                bool must_succeed, Arena *scratch, Fault *fault);

enum {
    WALK_ON,
    WALK_NO_FURTHER, /* on this path */
};

typedef int AncestorVisitor(const StoredJob *job, void *context, Fault *fault);

/*
 * Visits that job and each one that it comes after, however indirectly, once. Those that have ended
 * count too, since a retry makes them wait again. It stops at the first negative result.
 */
int ancestors_walk(Engine *engine, uint64_t id, AncestorVisitor *visit, void *context,
                   Fault *fault);

/* Refuses to give the job a parent of `exec` that comes after it. */
int check_no_circle(const StoredJob *job, const Pb__Exec *exec, Fault *fault);
