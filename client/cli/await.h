/* Waiting for stored jobs to end, or for a queue to empty. Each call returns the exit status. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A `timeout` of 0 has no end. */
int await_jobs(char **jobs, size_t count, uint64_t timeout, bool json);
int await_queue(const char *queue, uint64_t timeout, bool json);

/* For messages with consecutive ids. It prints their results, in order. */
int await_results(uint64_t first, uint64_t count);
