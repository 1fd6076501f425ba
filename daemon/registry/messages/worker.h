/*
 * A worker and its leases. All its leases run out together, so a heartbeat costs the same for any
 * number. Without a job it is one that an earlier daemon knew and that may come back, or one that
 * has left and is about to be freed.
 */
#pragma once

#include "registry/commit.h"
#include "registry/messages/message.h"

typedef struct Worker {
    uint64_t name;
    Registry *registry;
    JobQueue *queue;
    Job *job;
    List in_mailbox, in_hungry;

    List sent, unsent; /* its messages; one is sent once its lease is on disk */
    uint32_t held, window;
    uint64_t last_lease;
    uint64_t lease_ns, expires;
    Timer timer;

    Buffer revoked; /* leases that it has yet to hear of */
    bool renew;     /* it is to be asked for a heartbeat */
    bool lapsed;    /* and gets nothing until that comes */
    bool exclusive; /* it holds a message that goes alone */
    bool drain, finishing;

    Operation departure;
    bool lost; /* its connection ended */
} Worker;

Worker *worker_find(Registry *registry, uint64_t name);

/* Within an operation: the job, which is a Work, becomes that worker. */
int worker_attach(Job *job, Fault *fault);

/* Its job ends `ok`. It must hold nothing. */
void worker_end(Worker *worker);

/* Its job is going. What it holds is released, after the operations that came before. */
void worker_depart(Worker *worker);

void worker_renew(Registry *registry, const Pb__Renew *renew);

/* Has its job fire. */
void worker_notify(Worker *worker);

void worker_take(Worker *worker, Message *message, uint64_t now);

/* The next message that can go out, which then counts as sent, or NULL. */
Message *worker_send_next(Worker *worker);

/* After a restart, gives a RUNNING message back to the worker that its standing names. */
void worker_recover(Message *message);

/* For a message's worker: tells it that the lease is over, and takes the message from it. */
void worker_revoke(Message *message);
void worker_let_go(Message *message);
