#include "engine/messages/message.h"

#include "engine/jobs/lifecycle.h"
#include "engine/jobs/rows.h"
#include "engine/jobs/state.h"
#include "engine/messages/errors.h"
#include "engine/messages/lease.h"
#include "engine/queue.h"

/* Adds a message to the counts, or with -1 takes it off them. */
static void count(Message *message, int change) {
    Bundle *bundle = message->bundle;
    JobQueue *queue = bundle->job.queue;
    Pb__State state = message->progress.state;

    if (state_has_ended(state))
        return;
    queue->live_messages += (uint64_t)change;
    queue->engine->live_messages += (size_t)change;
    queue->engine->live_data += (size_t)change * message->data.len;
    bundle->counts[state] = (uint8_t)(bundle->counts[state] + change);
    if (state != PB__STATE__STATE_QUEUED)
        return;

    bundle->cursor = (uint8_t)MIN(bundle->cursor, message_index(message));
    if (bundle->counts[state] == 0)
        heap_remove(&queue->bundles, &bundle->in_heap);
    else if (bundle->counts[state] == 1 && change > 0)
        heap_add(&queue->bundles, &bundle->in_heap);
    if (change > 0 || message->progress.alone) /* others may have waited behind the latter */
        queue_mark_runnable(queue);
}

void message_enter(Message *message) {
    count(message, 1);
    state_enter(&message->bundle->job, message->progress.state);
}

void message_set_state(Message *message, Pb__State state) {
    StoredJob *job = &message->bundle->job;
    Pb__MessageState *progress = &message->progress;
    int exit_code =
        progress->cause == PB__CAUSE__CAUSE_SETTLED ? progress->exit_code : NO_EXIT_CODE;

    if (message->worker)
        lease_end(message);
    count(message, -1);
    state_change(job, message_id(message), progress->state, state, exit_code);
    progress->state = state;
    count(message, 1);
    stored_save(job, SAVE_NOW);
}

void bundle_wake_at(Bundle *bundle, uint64_t at) {
    uint64_t deadline = clock_from_wall(at);

    if (!task_queued(&bundle->timer.task) || deadline < bundle->timer.deadline)
        loop_start_timer(&stored_engine(&bundle->job)->loop, &bundle->timer, deadline);
}

static bool has_live_message(const Bundle *bundle) {
    for (size_t i = 0; i < LIVE_STATES; i++)
        if (bundle->counts[i] > 0)
            return true;
    return false;
}

static void end(Message *message, Pb__State state, uint64_t now) {
    StoredJob *job = &message->bundle->job;

    message->progress.ended_at = now;
    message->progress.not_before_at = 0;
    message_set_state(message, state);
    stored_engine(job)->ended(job, message_id(message));
    if (has_live_message(message->bundle))
        return;
    if (job->span > 1)
        state = row_unsuccessful(job) > 0 ? PB__STATE__STATE_FAILED : PB__STATE__STATE_OK;
    stored_end(job, state);
}

/* ---- The end of a lease ---- */

static void count_attempt(Message *message, Pb__Cause cause, int32_t exit_code) {
    message->progress.attempts++;
    message->progress.cause = cause;
    message->progress.exit_code = exit_code;
}

void message_complete(Message *message, uint64_t now) {
    count_attempt(message, PB__CAUSE__CAUSE_SETTLED, 0);
    end(message, PB__STATE__STATE_OK, now);
}

static void fail(Message *message, Pb__Cause cause, int32_t exit_code, Retry retry, uint64_t now) {
    Pb__MessageState *progress = &message->progress;
    Retries retries = {progress->failures, progress->backoff_base};
    bool timed_out = cause == PB__CAUSE__CAUSE_TIMEOUT;
    uint64_t ran_ns = MAX(now, progress->started_at) - progress->started_at, delay;

    count_attempt(message, cause, exit_code);
    bool again = retries_allow(&retries, retry_policy(message->bundle->job.spec), ran_ns, &delay);
    progress->failures = retries.failures;
    progress->backoff_base = retries.backoff_base;

    if (!again || retry.never) {
        end(message, timed_out ? PB__STATE__STATE_TIMEOUT : PB__STATE__STATE_FAILED, now);
    } else if (timed_out || cause == PB__CAUSE__CAUSE_SETTLED) {
        progress->not_before_at = now + (retry.has_delay ? retry.delay : delay);
        message_set_state(message, PB__STATE__STATE_WAITING);
        bundle_wake_at(message->bundle, progress->not_before_at);
    } else { /* its worker was lost, and another takes over at once */
        message_set_state(message, PB__STATE__STATE_QUEUED);
    }
}

void message_fail(Message *message, Pb__Cause cause, int32_t exit_code, uint64_t now) {
    errors_add_cause(message, cause, now);
    fail(message, cause, exit_code, (Retry){0}, now);
}

void message_fail_as_told(Message *message, int32_t exit_code, Retry retry, uint64_t now) {
    fail(message, PB__CAUSE__CAUSE_SETTLED, exit_code, retry, now);
}

void message_suspect(Message *message, Pb__Cause cause, uint64_t now) {
    errors_add_cause(message, cause, now);
    count_attempt(message, cause, 0);
    message_set_state(message, PB__STATE__STATE_QUEUED);
}

void message_give_back(Message *message) {
    message->progress.worker = message->progress.lease = 0;
    message_set_state(message, PB__STATE__STATE_QUEUED);
}

/* ---- By hand ---- */

static void forget_outcome(Message *message) {
    message->progress.cause = PB__CAUSE__CAUSE_NONE;
    message->progress.worker = message->progress.lease = 0;
    if (errors_keep(message, NULL, NULL) < 0)
        message_set_answer(message, NULL);
}

void message_cancel(Message *message, uint64_t now) {
    if (message->worker)
        lease_revoke(message);
    forget_outcome(message);
    end(message, PB__STATE__STATE_CANCELLED, now);
}

void message_skip(Message *message, uint64_t now) {
    end(message, PB__STATE__STATE_SKIPPED, now);
}

void message_retry(Message *message) {
    forget_outcome(message);
    message->progress.failures = message->progress.backoff_base = 0;
    message->progress.ended_at = 0;
    message_set_state(message, PB__STATE__STATE_QUEUED);
}
