/* The messages of a bundle together: the Entry's side of them. */
#include "registry/messages/worker.h"
#include "registry/registry.h"

#define STANDING_SIZE 16 /* a message's share of its row beside its data, roughly */

// NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none
#define EACH_MESSAGE(item, bundle) \
    for (Message *item = (bundle)->messages; item < (bundle)->messages + (bundle)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

/* ---- Delays, back-offs and timeouts ---- */

/* 0 if nothing is. */
static uint64_t due_at(const Message *message) {
    uint64_t timeout = entry_spec(message->bundle->entry)->put->timeout_ns;

    if (message->standing.state == PB__STATE__STATE_RUNNING)
        return timeout ? message->standing.started_at + timeout : 0;
    return message->standing.not_before_at;
}

/* A worker that has not had the message, or not from this daemon, is not to blame. */
static void time_out(Message *message, uint64_t now) {
    worker_revoke(message);
    if (message->sent && message->worker->job)
        message_fail(message, PB__CAUSE__CAUSE_TIMEOUT, 0, now);
    else
        message_give_back(message);
}

static void look_over(Entry *entry) {
    uint64_t now = clock_read(CLOCK_REALTIME);

    EACH_MESSAGE(message, entry->bundle) {
        uint64_t at = due_at(message);
        if (at > now) {
            bundle_wake_at(entry->bundle, at);
        } else if (at && message->worker) {
            time_out(message, now);
        } else if (at) {
            message->standing.not_before_at = 0;
            message_set_state(message, PB__STATE__STATE_QUEUED);
        }
    }
}

static void on_due(Task *task) {
    entry_unsettle(CONTAINER_OF(task, Entry, timer.task));
}

void bundle_wake_at(Bundle *bundle, uint64_t at) {
    Timer *timer = &bundle->entry->timer;
    uint64_t deadline = clock_from_wall(at);

    timer->task.run = on_due;
    if (!task_queued(&timer->task) || deadline < timer->deadline)
        loop_start_timer(bundle->entry->registry->loop, timer, deadline);
}

/* ---- Its life ---- */

static void on_activated(Entry *entry) {
    entry->queue->mailbox.bundles++;
    EACH_MESSAGE(message, entry->bundle) {
        message_count(message, 1);
        if (message->standing.state == PB__STATE__STATE_RUNNING)
            worker_recover(message);
    }
}

/* Messages are left only if the entry was cancelled whole: replaced, or refused by the store. */
static void on_ended(Entry *entry) {
    EACH_MESSAGE(message, entry->bundle)
        message_cancel(message);
    entry->queue->mailbox.bundles--;
    entry->queue->ended--; /* its messages have counted */
}

static void on_written(Entry *entry) {
    entry->bundle->synced = entry->bundle->writes;
    EACH_MESSAGE(message, entry->bundle)
        if (message->worker && !message->sent && message_is_saved(message))
            worker_notify(message->worker);
}

const EntryType bundle_type = {
    .name = "message",
    .ready = look_over,
    .activated = on_activated,
    .ended = on_ended,
    .write = bundle_write,
    .written = on_written,
};

/* ---- After its end ---- */

uint32_t bundle_unsuccessful(const Bundle *bundle) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < bundle->count; i++) {
        const Pb__Standing *standing = &bundle->messages[i].standing;
        count += standing->state != PB__STATE__STATE_OK && !standing->removed;
    }
    return count;
}

static bool expires(const Message *message) {
    return !message->standing.removed && message->standing.state != PB__STATE__STATE_FAILED &&
           message->standing.state != PB__STATE__STATE_TIMEOUT;
}

uint64_t bundle_expiring_size(const Bundle *bundle) {
    uint64_t size = 0;
    for (uint32_t i = 0; i < bundle->count; i++)
        if (expires(&bundle->messages[i]))
            size += STANDING_SIZE + bundle->messages[i].data.len + bundle->messages[i].answer.len;
    return size;
}

void bundle_expire(Bundle *bundle) {
    EACH_MESSAGE(message, bundle)
        if (expires(message))
            message_remove(message);
}
