/*
 * Start intents that a queue stores ahead, so that the starts of short commands share a sync.
 *
 * After a power cut, such a command counts as interrupted though it never ran. So a queue stores
 * ahead only as many as it has just got through, and withdraws them when one is not used in time.
 */
#pragma once

#include "engine/queue.h"

/* Gives the next command in line one. */
void intents_add_next(JobQueue *queue);

/* `needed` is how many commands could start now. */
void intents_top_up(JobQueue *queue, size_t needed);
void intents_withdraw(JobQueue *queue);

/* Tells it how long its latest command took. */
void intents_count_end(JobQueue *queue, uint64_t ran_ns);
