/* The states of jobs and messages, and the rule for another attempt, which both share. */
#pragma once

#include "engine/jobs/stored_job.h"

/*
 * Every change of state goes through here. It checks the table, keeps the counts, and tells the
 * dependents, the waiters on the queue and the subscribers. The caller keeps the state itself.
 */
void state_change(const StoredJob *job, uint64_t id, Pb__State from, Pb__State to, int exit_code);

/* For one that is new or was loaded, and so has no former state. */
void state_enter(const StoredJob *job, Pb__State state);

typedef struct RetryPolicy {
    uint32_t retries;
    uint64_t backoff; /* before the first */
    uint64_t longest_backoff;
} RetryPolicy;

RetryPolicy retry_policy(const Spec *spec);

/* Counts a failed attempt. If there is to be another, says how long to wait for it. */
bool retries_allow(Retries *retries, RetryPolicy policy, uint64_t ran_ns, uint64_t *ret_delay);
