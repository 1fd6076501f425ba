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

/* False for no spec. */
bool spec_has_parent(const Spec *spec, uint64_t id);

int refuse_circle_of(const StoredJob *job, uint64_t parent, Fault *fault);
