/* An Apply: apply_plan.c works out and checks all that is to change, and apply.c then does it. */
#pragma once

#include "engine/jobs/stored_job.h"

typedef enum Outlook {
    ENTRY_STAYS,
    ENTRY_FOLLOWS, /* it is unchanged, but a job that it comes after gets a new id */
    ENTRY_CHANGES, /* in place */
    ENTRY_IS_NEW,  /* it gets a new id */
} Outlook;

/* A job of the file. */
typedef struct Entry {
    const char *name;
    Pb__Exec *exec;
    const char *trigger_cause; /* see Call */
    StoredJob *job;            /* held: the latest with its name, or NULL */
    bool differs;              /* from that */
    Outlook outlook;
    const char *skipped_for; /* a job before it that did not end ok, as the file calls it */
    Buffer children; /* of Entry *: those that wait for it, perhaps through jobs from elsewhere */
    size_t unordered_parents;
} Entry;

typedef struct Applying {
    Engine *engine;
    const Pb__Apply *apply;
    const Pb__Caller *caller;
    const char **trigger_causes;
    Arena arena;
    Entry *entries, **ordered; /* the second has parents first */
    size_t count;
    Map names;
    Buffer removed; /* of StoredJob *, all live */
    uint32_t step;  /* in hand, for a fault */
} Applying;

/* It changes nothing. Call applying_free() in any case. */
int applying_plan(Applying *applying, Fault *fault);
void applying_free(Applying *applying);

/* The job that the file means by that, which the caller holds, or NULL. It knows "job-ID". */
int applying_find(const Applying *applying, const char *reference, StoredJob **ret, Fault *fault);

/* The limit that the file gives a queue, or 0 for the number of processors. */
uint32_t applied_limit(const Pb__QueueChange *change);
