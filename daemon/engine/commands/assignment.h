/*
 * The values of a queue's `assign`, such as devices. A command gets its own with its start intent,
 * and they are stored with that. So they are known after a crash, and no two commands share one,
 * even if the queue's list has changed.
 */
#pragma once

#include "engine/queue.h"

/* The cause for refusing NAME=a,b,c, or NULL. */
const char *assign_check(const char *assign);
uint32_t assign_count(const char *assign);

/* Whether the queue has that many values that nobody holds. */
bool assignment_is_possible(JobQueue *queue, uint32_t slots);

/* These give 0 or -ENOMEM. The second takes what assignment_of() gave before a restart. */
int assignment_make(JobQueue *queue, uint64_t job, uint32_t slots);
int assignment_restore(Engine *engine, uint64_t job, ProtobufCBinaryData text);

/* As NAME=VALUE, or empty. */
ProtobufCBinaryData assignment_of(Engine *engine, uint64_t job);
void assignment_release(Engine *engine, uint64_t job);
