/*
 * A job that reports on the rest of the daemon, to a client that may not keep up.
 *
 * When that client is swamped, one queued event marks a gap. Reports are only counted until its
 * turn comes, so the count arrives in its place even if nothing happens after it.
 */
#pragma once

#include "kinds/stored/call.h"

typedef struct Subscription {
    CallJob call; /* for what the engine sees */
    Observer observer;
    uint64_t started;
    uint64_t missed;
    Buffer packed;
} Subscription;

/* Its observer must be set. Each answer of the engine goes to `answered`. */
void subscription_start(Subscription *subscription, void (*answered)(CallJob *job));

/* For `answered`: the next of the engine's reports that is to be sent, or else NULL. */
void *subscription_next(Subscription *subscription, const ProtobufCMessageDescriptor *type,
                        Arena *arena);

/* Whether the next report is to be sent. If not, it has been counted. */
bool subscription_admit(Subscription *subscription);
void subscription_send(Subscription *subscription, const ProtobufCMessage *report);

/* A kind's `describe` and `cancel`. */
bool subscription_describe(const QueuedEvent *queued, Pb__Event *event);
bool subscription_stop(Job *job);
