/* From a client's description to new stored jobs, within an operation. */
#pragma once

#include "job/plan.h"
#include "registry/entry.h"

typedef struct Added {
    Entry *first; /* not held */
    size_t count;
} Added;

void add_look_up(Registry *registry, const Step *step);
int add_entries(Registry *registry, const Step *step, bool attached, Added *ret, Fault *fault);
