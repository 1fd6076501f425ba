/* From a client's description to new stored jobs, within an operation. */
#pragma once

#include "job/plan.h"
#include "registry/entry.h"

/* It starts as all zeros. */
typedef struct Added {
    Entry *first; /* not held */
    size_t count;
    bool changed; /* it is a job that was there, and now has this description */
} Added;

/* One live entry, under the next id. It is not held. NULL if memory runs out. */
Entry *add_entry(Template *template, ProtobufCBinaryData input, const Pb__Progress *start);

void add_look_up(Registry *registry, const Step *step);

/* After OPERATION_GOES_ON it must be called again. */
int add_entries(Registry *registry, const Step *step, bool attached, Added *added, Fault *fault);
