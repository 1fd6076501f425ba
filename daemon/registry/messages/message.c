#include "registry/announce.h"
#include "registry/messages/worker.h"
#include "registry/registry.h"

void message_count(Message *message, int change) {
    Bundle *bundle = message->bundle;
    Entry *entry = bundle->entry;

    if (message_has_ended(message))
        return;
    Mailbox *mailbox = &entry->queue->mailbox;
    mailbox->counts[message->standing.state] += (uint64_t)change;
    entry->registry->live_messages += (size_t)change;
    entry->registry->live_data += (size_t)change * message->data.len;
    bundle->live += (uint32_t)change;
    if (message->standing.state != PB__STATE__STATE_QUEUED)
        return;

    bundle->queued += (uint32_t)change;
    bundle->cursor = MIN(bundle->cursor, message_index(message));
    if (bundle->queued == 0) {
        heap_remove(&mailbox->ready, &entry->in_heap);
    } else if (bundle->queued == 1 && change > 0) {
        heap_add(&mailbox->ready, &entry->in_heap);
        queue_unsettle(entry->queue);
    }
}

void message_save(Message *message) {
    message->changed_in = message->bundle->writes + 1;
    entry_save(message->bundle->entry, SAVE_NOW);
}

void message_set_state(Message *message, Pb__State state) {
    if (message->worker)
        worker_let_go(message);
    message_count(message, -1);
    message->standing.state = state;
    message_count(message, 1);
    message_save(message);
}

static void end(Message *message, Pb__State state, uint64_t now) {
    Bundle *bundle = message->bundle;

    message->standing.ended_at = now;
    message->standing.not_before_at = 0;
    message_set_state(message, state);
    message_announce(message);
    bundle->entry->queue->ended++;
    entry_tell_dependents(bundle->entry, message);
    if (bundle->live > 0 || entry_has_ended(bundle->entry))
        return;
    if (bundle->count > 1)
        state = bundle_unsuccessful(bundle) ? PB__STATE__STATE_FAILED : PB__STATE__STATE_OK;
    entry_end(bundle->entry, state);
}

/* ---- The end of a lease ---- */

static void count_attempt(Pb__Standing *standing, Pb__Cause cause, int32_t exit_code) {
    standing->attempts++;
    standing->cause = cause;
    standing->exit_code = exit_code;
}

void message_complete(Message *message, uint64_t now) {
    count_attempt(&message->standing, PB__CAUSE__CAUSE_SETTLED, 0);
    end(message, PB__STATE__STATE_OK, now);
}

/* When a worker is lost, another takes over at once. */
void message_fail(Message *message, Pb__Cause cause, int32_t exit_code, uint64_t now) {
    const Pb__Put *put = entry_spec(message->bundle->entry)->put;
    Pb__Standing *standing = &message->standing;
    bool timed_out = cause == PB__CAUSE__CAUSE_TIMEOUT;

    count_attempt(standing, cause, exit_code);
    if (cause != PB__CAUSE__CAUSE_SETTLED)
        message_answer(message, bytes_of(NULL, 0), false, "");
    if (++standing->failures > put_retry(put)) {
        end(message, timed_out ? PB__STATE__STATE_TIMEOUT : PB__STATE__STATE_FAILED, now);
    } else if (timed_out || cause == PB__CAUSE__CAUSE_SETTLED) {
        if (now >= standing->started_at + LIMIT_HEALTHY_RUN)
            standing->backoff_base = standing->failures - 1;
        standing->not_before_at =
            now + backoff_delay(put->has_backoff_case ? &put->backoff_ns : NULL,
                                standing->failures - standing->backoff_base);
        message_set_state(message, PB__STATE__STATE_WAITING);
        bundle_wake_at(message->bundle, standing->not_before_at);
    } else {
        message_set_state(message, PB__STATE__STATE_QUEUED);
    }
}

void message_suspect(Message *message, Pb__Cause cause) {
    count_attempt(&message->standing, cause, 0);
    message_set_state(message, PB__STATE__STATE_QUEUED);
}

void message_give_back(Message *message) {
    message->standing.worker = message->standing.lease = 0;
    message_set_state(message, PB__STATE__STATE_QUEUED);
}

int message_answer(Message *message, ProtobufCBinaryData result, bool cut, const char *reason) {
    if (result.len == 0 && !cut && !*reason)
        return entry_keep(&message->answer, result);

    Pb__Answer answer = PB__ANSWER__INIT;
    Buffer frame = {0};
    answer.index = message_index(message);
    answer.result = result;
    answer.cut = cut;
    answer.reason = (char *)reason;
    int r = frame_put(&frame, &answer.base)
                ?: entry_keep(&message->answer, bytes_of(buffer_data(&frame), buffer_size(&frame)));
    message->answered |= r == 0;
    buffer_free(&frame);
    return r;
}

/* ---- By hand ---- */

static void forget_outcome(Message *message) {
    message->standing.cause = PB__CAUSE__CAUSE_NONE;
    message->standing.worker = message->standing.lease = 0;
    message_answer(message, bytes_of(NULL, 0), false, "");
}

void message_cancel(Message *message) {
    if (message_has_ended(message))
        return;
    if (message->worker)
        worker_revoke(message);
    forget_outcome(message);
    end(message, PB__STATE__STATE_CANCELLED, clock_read(CLOCK_REALTIME));
}

int message_retry(Message *message) {
    Entry *entry = message->bundle->entry;

    if (!message_has_ended(message))
        return 0;
    if (entry_has_ended(entry) && entry_retry(entry) < 0)
        return -ENOMEM;
    forget_outcome(message);
    message->standing.failures = message->standing.backoff_base = 0;
    message->standing.ended_at = 0;
    message_set_state(message, PB__STATE__STATE_QUEUED);
    entry_tell_dependents(entry, message);
    return 0;
}

void message_remove(Message *message) {
    Bundle *bundle = message->bundle;

    message->standing.removed = true;
    message_answer(message, bytes_of(NULL, 0), false, "");
    message_save(message);
    for (uint32_t i = bundle->count; i-- > 0;)
        if (!bundle->messages[i].standing.removed)
            return;
    entry_remove(bundle->entry);
}
