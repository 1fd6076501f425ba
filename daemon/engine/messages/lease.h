/*
 * A worker and its leases. All its leases run out together, so a heartbeat costs the same for any
 * number. One that has no waiter was known to an earlier daemon, and may come back.
 */
#pragma once

#include "engine/messages/bundle.h"
#include "engine/waiter.h"

#define HEARTBEATS 3 /* in one lease */

typedef struct Worker {
    uint64_t number;
    Engine *engine;
    JobQueue *queue;
    Waiter *waiter;
    List in_queue, with_credit;

    List sent, unsent; /* its messages; one is sent once its lease is on disk */
    uint32_t held, window;
    uint64_t last_lease;
    uint64_t lease_ns, expires;
    Timer timer;

    Buffer revoked;  /* leases that it has yet to hear of */
    bool lacks_news; /* since memory ran out for one of those */
    bool renew;      /* it is to be asked for a heartbeat */
    bool lapsed;     /* and gets nothing until that comes */
    bool exclusive;  /* it holds a message that goes alone */
    bool drains, finishing;
} Worker;

/* Has it look for news, if it is connected. */
void worker_wake(Worker *worker);

/* Keeps it among its queue's workers with credit exactly while it can take another message. */
void worker_update_credit(Worker *worker);

/* Its leases last at least this long from now. */
void worker_prolong(Worker *worker, uint64_t duration);
void worker_start_timer(Worker *worker);

void lease_begin(Worker *worker, Message *message, bool sent);
void lease_end(Message *message);

/* Tells the worker that the lease is about to end. */
void lease_revoke(Message *message);
