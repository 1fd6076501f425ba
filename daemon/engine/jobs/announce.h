/* Tells subscribers of starts and ends, and the journal of ends. */
#pragma once

#include "engine/jobs/stored_job.h"
#include "engine/waiter.h"

/* The waiter of an `observe` or a `trace`. */
typedef struct Subscriber {
    Waiter waiter;
    List link;
    bool traces;
    Buffer frames;   /* each with an Event, or for a trace with a Span */
    uint64_t missed; /* after those */
} Subscriber;

/* That id has started, or has ended so. */
void announce_state(const StoredJob *job, uint64_t id, Pb__State state, int exit_code);

/* The service's last attempt has failed or timed out, and it will get another. */
void announce_crash(const StoredJob *job, Pb__State state);

/* A command has taken a slot or is leaving it, for all who trace or for `only` one. */
void announce_slot(const StoredJob *job, uint32_t slot, Pb__State state, Subscriber *only);
