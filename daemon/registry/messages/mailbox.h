/* A queue's messages and workers. */
#pragma once

#include "registry/entry.h"

typedef struct Mailbox {
    Heap ready;                           /* the bundles that have a QUEUED message */
    uint64_t counts[PB__STATE__STATE_OK]; /* of messages */
    uint64_t bundles;                     /* live ones, which the queue counts as WAITING */
    List workers;                         /* that are connected */
    List hungry;                          /* those that have room, the next to be served first */
    Template *template;                   /* of the latest put */
} Mailbox;

void mailbox_init(Mailbox *mailbox);

/* Leases what it can, and ends the workers that drain if nothing is left. */
void mailbox_dispatch(JobQueue *queue);
