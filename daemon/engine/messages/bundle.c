/* A bundle as a stored job, with its messages as members. */
#include "engine/messages/bundle.h"

#include "engine/jobs/dependencies.h"
#include "engine/jobs/lifecycle.h"
#include "engine/messages/errors.h"
#include "engine/messages/message.h"
#include "engine/messages/messages.h"
#include "engine/messages/worker.h"

#define PREVIEW_SIZE 200

_Static_assert(offsetof(Bundle, in_heap) == offsetof(QueuedJob, in_heap), "it is a QueuedJob");
_Static_assert(BUNDLE_MESSAGES <= UINT8_MAX, "its counts take a byte each");

/* ---- Parents ---- */

/* From its first attempt on, a message's dependencies stay met. */
static bool heeds_parents(const Message *message) {
    return stored_parent_count(&message->bundle->job) > 0 && message->progress.attempts == 0;
}

static bool is_held(const Message *message) {
    return message->progress.state == PB__STATE__STATE_WAITING && heeds_parents(message);
}

/* False if it has no parents or no such message, or if the store fails: the timer tries again. */
static bool open_if_any(Bundle *bundle, Pb__State state) {
    Fault fault;

    if (stored_parent_count(&bundle->job) == 0 || bundle->counts[state] == 0)
        return false;
    if (contents_open(&bundle->job, &fault) == 0)
        return true;
    bundle_wake_at(bundle, time_of_day() + READ_AGAIN);
    return false;
}

static void ready(StoredJob *job) {
    if (!open_if_any((Bundle *)job, PB__STATE__STATE_WAITING))
        return;
    EACH_MESSAGE(message, (Bundle *)job)
        if (is_held(message) && message->progress.not_before_at == 0)
            message_set_state(message, PB__STATE__STATE_QUEUED);
}

static void hold(StoredJob *job) {
    if (!open_if_any((Bundle *)job, PB__STATE__STATE_QUEUED))
        return;
    EACH_MESSAGE(message, (Bundle *)job)
        if (message->progress.state == PB__STATE__STATE_QUEUED && heeds_parents(message))
            message_set_state(message, PB__STATE__STATE_WAITING);
}

static void skip(StoredJob *job) {
    AUTO_DROP StoredJob *held = stored_hold(job); /* its last message ends it */
    uint64_t now = time_of_day();

    if (!open_if_any((Bundle *)job, PB__STATE__STATE_WAITING))
        return;
    EACH_MESSAGE(message, (Bundle *)job)
        if (is_held(message))
            message_skip(message, now);
}

/* ---- Delays, back-offs and timeouts ---- */

/* 0 if nothing is. */
static uint64_t due_at(const Message *message) {
    uint64_t timeout = message->bundle->job.spec->job->put->timeout_ns;

    if (message->progress.state == PB__STATE__STATE_RUNNING)
        return timeout ? message->progress.started_at + timeout : 0;
    return message->progress.not_before_at;
}

/* A worker that has not had the message, or not from this daemon, is not to blame. */
static void time_out(Message *message, uint64_t now) {
    lease_revoke(message);
    if (message->sent && message->worker->waiter)
        message_fail(message, PB__CAUSE__CAUSE_TIMEOUT, 0, now);
    else
        message_give_back(message);
}

static void look_over(Task *task) {
    Bundle *bundle = CONTAINER_OF(task, Bundle, timer.task);
    uint64_t now = time_of_day();
    Fault fault;

    if (contents_open(&bundle->job, &fault) < 0) {
        bundle_wake_at(bundle, now + READ_AGAIN);
        return;
    }
    EACH_MESSAGE(message, bundle) {
        uint64_t at = due_at(message);
        if (at > now) {
            bundle_wake_at(bundle, at);
        } else if (at && message->worker) {
            time_out(message, now);
        } else if (at) {
            message->progress.not_before_at = 0;
            if (is_held(message))
                stored_save(&bundle->job, SAVE_NOW);
            else
                message_set_state(message, PB__STATE__STATE_QUEUED);
        }
    }
    if (!stored_has_ended(&bundle->job))
        stored_mark_runnable(&bundle->job);
    engine_wake(stored_engine(&bundle->job));
}

/* ---- Its life ---- */

static void init(StoredJob *job) {
    Bundle *bundle = (Bundle *)job;

    list_init(&bundle->in_open);
    task_init(&bundle->timer.task, look_over);
}

static void activated(StoredJob *job) {
    Bundle *bundle = (Bundle *)job;

    EACH_MESSAGE(message, bundle) {
        message_enter(message);
        if (message->progress.state == PB__STATE__STATE_RUNNING)
            worker_recover(message);
        if (due_at(message))
            bundle_wake_at(bundle, due_at(message));
    }
}

/* It is being replaced, or was refused by the store. Its last message ends it. */
static bool stop(StoredJob *job) {
    uint64_t now = time_of_day();
    Fault fault;

    if (contents_open(job, &fault) == 0)
        EACH_MESSAGE(message, (Bundle *)job)
            if (!state_has_ended(message->progress.state))
                message_cancel(message, now);
    return true;
}

static void ended(StoredJob *job) {
    timer_stop(&((Bundle *)job)->timer);
    queue_mark_runnable(job->queue); /* a worker may be draining it */
}

static int load(StoredJob *job, const Pb__Progress *progress, ProtobufCBinaryData input) {
    return contents_load((Bundle *)job, progress, input);
}

static void committed(StoredJob *job) {
    Bundle *bundle = (Bundle *)job;

    EACH_MESSAGE(message, bundle) {
        if (message->answer_changed)
            bytes_replace(&message->answer, bytes_of(NULL, 0));
        message->answer_changed = false;
        if (message->worker && !message->sent)
            worker_wake(message->worker);
    }
    contents_may_be_idle(bundle);
}

/* ---- Its members ---- */

static uint32_t count(const StoredJob *job, Pb__State live_state) {
    return ((const Bundle *)job)->counts[live_state];
}

static bool exists(const StoredJob *job, uint64_t id) {
    return !message_of(job, id)->progress.removed;
}

static Pb__State state_of(const StoredJob *job, uint64_t id) {
    return message_of(job, id)->progress.state;
}

/* Failed messages stay until somebody has dealt with them. */
static bool expires(const StoredJob *job, uint64_t id) {
    return exists(job, id) && state_of(job, id) != PB__STATE__STATE_FAILED &&
           state_of(job, id) != PB__STATE__STATE_TIMEOUT;
}

static void cancel(StoredJob *job, uint64_t id) {
    const Message *before = id > stored_first_id(job) ? message_of(job, id - 1) : NULL;
    uint64_t now = time_of_day();

    /* With the same time, the messages of one cancel are stored as one range. */
    if (before && before->progress.state == PB__STATE__STATE_CANCELLED && !stored_is_saved(job) &&
        now - before->progress.ended_at < NS_PER_MS)
        now = before->progress.ended_at;
    message_cancel(message_of(job, id), now);
}

static void retry(StoredJob *job, uint64_t id) {
    Message *message = message_of(job, id);

    message_retry(message);
    if (heeds_parents(message)) {
        message_set_state(message, PB__STATE__STATE_WAITING);
        stored_mark_runnable(job);
    }
}

static void remove_one(StoredJob *job, uint64_t id) {
    Message *removed = message_of(job, id);

    removed->progress.removed = true;
    message_set_answer(removed, NULL);
    stored_save(job, SAVE_NOW);
    for (uint64_t other = job->id; other >= stored_first_id(job); other--)
        if (exists(job, other))
            return;
    stored_remove(job);
}

static ProtobufCBinaryData input_of(const StoredJob *job) {
    return ((const Bundle *)job)->contents->input;
}

static uint64_t size_of(const StoredJob *job) {
    return contents_size((const Bundle *)job, expires);
}

/* ---- For clients ---- */

static char *reason_of(const Message *message) {
    const Pb__MessageState *progress = &message->progress;
    const JobQueue *queue = message->bundle->job.queue;

    if (progress->state == PB__STATE__STATE_WAITING)
        return progress->failures ? "back-off before a retry" : "delayed";
    if (progress->state == PB__STATE__STATE_QUEUED && queue->settings.paused)
        return "the queue is paused";
    if (progress->state == PB__STATE__STATE_QUEUED && queue->settings.concurrency &&
        queue->leases >= queue->settings.concurrency)
        return "the queue's concurrency is used up";
    if (progress->state == PB__STATE__STATE_QUEUED)
        return list_empty(&queue->workers) ? "the queue has no worker" : "for a free worker";
    if (progress->state == PB__STATE__STATE_RUNNING || progress->cause == PB__CAUSE__CAUSE_TIMEOUT)
        return "";
    return cause_text(progress->cause);
}

static void explain_parents(const Message *message, Pb__Record *record, Arena *arena) {
    const StoredJob *job = &message->bundle->job;
    Fault why;

    if (is_held(message) && dependencies_first_unmet(job)) {
        dependencies_explain(job, &why);
        record->reason = arena_copy_string(arena, why.message);
    } else if (message->progress.state == PB__STATE__STATE_SKIPPED) {
        record->reason =
            arena_copy_string(arena, job->reason ? job->reason : "a job before it did not end ok");
    }
}

/* It is not cut inside a character of UTF-8. */
ProtobufCBinaryData *message_preview(ProtobufCBinaryData data, Arena *arena) {
    size_t size = MIN(data.len, PREVIEW_SIZE);

    while (size < data.len && size > PREVIEW_SIZE - 3 && (data.data[size] & 0xc0) == 0x80)
        size--;
    ProtobufCBinaryData word = bytes_copy(arena, bytes_of(data.data, size));
    return arena_copy(arena, &word, sizeof(word));
}

static int add_whole(const Message *message, Pb__Record *record, Arena *arena, Fault *fault) {
    const Pb__Answer *answer;

    record->data = bytes_copy(arena, message->data);
    if (message->progress.attempts == 0)
        return 0;
    int r = message_read_answer(message, arena, &answer, fault);
    if (r < 0 || !answer)
        return r;
    record->errors = answer->errors;
    record->n_errors = answer->n_errors;
    if (!state_has_ended(message->progress.state))
        return 0;
    record->result = answer->result;
    record->log_cut = answer->cut;
    record->reason = answer->reason;
    return 0;
}

static int describe(const StoredJob *job, uint64_t id, bool whole, Pb__Record *record, Arena *arena,
                    Fault *fault) {
    const Message *message = message_of(job, id);
    const Pb__MessageState *progress = &message->progress;
    bool running = progress->state == PB__STATE__STATE_RUNNING;
    uint64_t until = running ? time_of_day() : progress->ended_at;

    record->timeout_ns = job->spec->job->put->timeout_ns;
    record->state = progress->state;
    record->reason = reason_of(message);
    explain_parents(message, record, arena);
    record->attempt = running ? progress->attempts + 1 : progress->attempts;
    record->started_at = record->attempt ? progress->started_at : 0;
    record->ended_at = progress->ended_at;
    record->next_at = progress->not_before_at;
    if (record->started_at && until > record->started_at)
        record->ran_ns = until - record->started_at;
    if (progress->cause == PB__CAUSE__CAUSE_SETTLED && !running) {
        record->has_exit_code_case = PB__RECORD__HAS_EXIT_CODE_EXIT_CODE;
        record->exit_code = progress->exit_code;
    }
    if (running && progress->fraction_done > 0) {
        record->has_progress_case = PB__RECORD__HAS_PROGRESS_PROGRESS;
        record->progress = progress->fraction_done;
    }
    record->argv = message_preview(message->data, arena);
    record->n_argv = 1;
    return whole ? add_whole(message, record, arena, fault) : 0;
}

static const Members messages = {
    .open = contents_open,
    .exists = exists,
    .state = state_of,
    .count = count,
    .expires = expires,
    .cancel = cancel,
    .skip = skip,
    .hold = hold,
    .retry = retry,
    .remove = remove_one,
    .describe = describe,
    .input = input_of,
    .size = size_of,
};

const JobType bundle_type = {
    .name = "message",
    .size = sizeof(Bundle),
    .members = &messages,
    .end_must_be_saved = true,
    .init = init,
    .release = contents_free,
    .activated = activated,
    .ready = ready,
    .stop = stop,
    .ended = ended,
    .load = load,
    .save = contents_save,
    .committed = committed,
};
