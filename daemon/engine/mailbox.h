/* Tasks on their way from one thread to the loop of another. */
#pragma once

#include <pthread.h>

#include "loop/loop.h"

typedef struct Mailbox {
    Watcher wake_up; /* an eventfd */
    void (*arrived)(struct Mailbox *mailbox);
    pthread_mutex_t lock;
    List tasks;
} Mailbox;

/* `arrived` runs on `receiver`, and takes the tasks. Call mailbox_close() in any case. */
int mailbox_open(Mailbox *mailbox, Loop *receiver, void (*arrived)(Mailbox *mailbox));
void mailbox_close(Mailbox *mailbox, Loop *receiver);

/* Both move a whole list. Sending an empty one only wakes the receiver. */
void mailbox_send(Mailbox *mailbox, List *tasks);
void mailbox_take(Mailbox *mailbox, List *ret);
