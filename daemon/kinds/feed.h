/*
 * A job that reports on the rest of the daemon, to a client that may not keep up.
 *
 * When that client is swamped, one notice marks a gap. Reports are only counted until that
 * notice's turn comes, so the count arrives in its place even if nothing happens after it.
 */
#pragma once

#include "job/job.h"

typedef struct Feed {
    Job job;
    Observer observer;
    uint64_t started;
    uint64_t missed;
    Buffer packed;
} Feed;

/* Its observer's hooks must be set. */
void feed_start(Feed *feed);

/* Whether the next report is to be sent. If not, it has been counted. */
bool feed_admit(Feed *feed);
void feed_send(Feed *feed, const ProtobufCMessage *report);

/* A kind's `describe` and `cancel`. */
bool feed_describe(const Notice *notice, Pb__Event *event);
bool feed_stop(Job *job);
