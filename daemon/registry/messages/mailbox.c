#include "registry/messages/worker.h"
#include "registry/registry.h"

static bool precedes(const HeapNode *left, const HeapNode *right) {
    const Entry *a = CONTAINER_OF(left, Entry, in_heap), *b = CONTAINER_OF(right, Entry, in_heap);
    int32_t first = entry_spec(a)->put->priority, second = entry_spec(b)->put->priority;
    return first != second ? first > second : a->id < b->id;
}

void mailbox_init(Mailbox *mailbox) {
    mailbox->ready = (Heap){.precedes = precedes};
    list_init(&mailbox->workers);
    list_init(&mailbox->hungry);
}

static Message *first_in_line(Mailbox *mailbox) {
    Bundle *bundle = CONTAINER_OF(mailbox->ready.first, Entry, in_heap)->bundle;

    while (bundle->messages[bundle->cursor].standing.state != PB__STATE__STATE_QUEUED)
        bundle->cursor++;
    return &bundle->messages[bundle->cursor];
}

/* NULL if the message must wait until a worker has finished all that it holds. */
static Worker *next_worker(Mailbox *mailbox, const Message *message) {
    LIST_EACH(Worker, worker, &mailbox->hungry, in_hungry)
        if (!message->standing.alone || worker->held == 0)
            return worker;
    return NULL;
}

void mailbox_dispatch(JobQueue *queue) {
    Mailbox *mailbox = &queue->mailbox;

    if (list_empty(&mailbox->workers))
        return;

    /* One message each in turn, so that a wide window takes no more than its share. */
    uint64_t now = clock_read(CLOCK_REALTIME);
    while (mailbox->ready.first && !list_empty(&mailbox->hungry) && !queue->settings.paused &&
           queue_rate_allows(queue)) {
        Message *message = first_in_line(mailbox);
        Worker *worker = next_worker(mailbox, message);
        if (!worker)
            break;
        list_remove(&worker->in_hungry);
        worker_take(worker, message, now);
        queue_count_start(queue);
    }

    if (mailbox->bundles == 0 && queue->counts[PB__STATE__STATE_OK] == 0)
        LIST_EACH(Worker, worker, &mailbox->workers, in_mailbox)
            if (worker->drain)
                worker_end(worker);
}
