/*
 * One message's life.
 *
 *   WAITING  for its delay or back-off -> QUEUED
 *   QUEUED   for a worker              -> RUNNING
 *   RUNNING  under a lease             -> OK; QUEUED or WAITING again; or FAILED or TIMEOUT
 *
 * Each `now` is the time of day, which messages that move together share.
 */
#pragma once

#include "engine/messages/bundle.h"

/* What a worker says about the next attempt. */
typedef struct Retry {
    bool never;
    bool has_delay; /* in place of the back-off */
    uint64_t delay;
} Retry;

/* Adds a message of a bundle that has just become live to the counts. */
void message_enter(Message *message);
void message_set_state(Message *message, Pb__State state);

/* Has the bundle look over its messages at that time of day, or earlier. */
void bundle_wake_at(Bundle *bundle, uint64_t at);

/* These end its lease. A suspect may have ended its worker, or been merely beside one that did. */
void message_complete(Message *message, uint64_t now);
void message_fail(Message *message, Pb__Cause cause, int32_t exit_code, uint64_t now);
void message_fail_as_told(Message *message, int32_t exit_code, Retry retry, uint64_t now);
void message_suspect(Message *message, Pb__Cause cause, uint64_t now);
void message_give_back(Message *message);

void message_cancel(Message *message, uint64_t now);
void message_skip(Message *message, uint64_t now);
void message_retry(Message *message);
