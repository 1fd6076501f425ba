/* Waiting for stored jobs to end, or for a queue to empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Awaited {
    char *queue; /* or else: */
    char **jobs;
    size_t job_count;
    uint64_t timeout; /* 0 has no end */
    bool json;
    bool are_messages; /* given by their ids, so nothing need be looked up */
} Awaited;

/* Returns the exit status. */
int await_stored(const Awaited *awaited);
