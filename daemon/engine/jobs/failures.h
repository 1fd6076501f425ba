/*
 * How many of the stored jobs of each queue have failed, timed out or been interrupted. The counts
 * go by the queue's name, since such jobs outlive a queue that is removed.
 */
#pragma once

#include "engine/core.h"

/* Short of memory, the count stays too low until the next daemon. */
void failures_add(Engine *engine, const char *queue, int change);
uint64_t failures_in(const Engine *engine, const char *queue);
void failures_free(Engine *engine);
