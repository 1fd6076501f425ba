#include "engine/mailbox.h"

#include <errno.h>
#include <sys/eventfd.h>

/* Edge-triggered, so that the eventfd need not be read. */
static void on_wake_up(Watcher *watcher, uint32_t events) {
    Mailbox *mailbox = CONTAINER_OF(watcher, Mailbox, wake_up);
    mailbox->arrived(mailbox);
}

int mailbox_open(Mailbox *mailbox, Loop *receiver, void (*arrived)(Mailbox *mailbox)) {
    *mailbox = (Mailbox){
        .wake_up = {.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .ready = on_wake_up},
        .arrived = arrived,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .tasks = LIST_INIT(mailbox->tasks),
    };
    if (mailbox->wake_up.fd < 0)
        return -errno;
    return loop_watch(receiver, &mailbox->wake_up, EPOLLIN | EPOLLET);
}

void mailbox_close(Mailbox *mailbox, Loop *receiver) {
    if (mailbox->arrived)
        loop_close(receiver, &mailbox->wake_up);
}

void mailbox_send(Mailbox *mailbox, List *tasks) {
    pthread_mutex_lock(&mailbox->lock);
    bool receiver_knows = !list_empty(&mailbox->tasks);
    list_splice(&mailbox->tasks, tasks);
    pthread_mutex_unlock(&mailbox->lock);
    if (!receiver_knows)
        eventfd_write(mailbox->wake_up.fd, 1);
}

void mailbox_take(Mailbox *mailbox, List *ret) {
    pthread_mutex_lock(&mailbox->lock);
    list_splice(ret, &mailbox->tasks);
    pthread_mutex_unlock(&mailbox->lock);
}
