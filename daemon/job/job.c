#include "job/job.h"

#include "job/called.h"
#include "job/kind.h"

static inline Job *batch_job(Batch *batch, size_t index) {
    return (Job *)(batch->jobs + index * batch->kind->size);
}

static size_t batch_size(const Kind *kind, size_t count) {
    return sizeof(Batch) + count * kind->size;
}

Job *job_find(Scope *scope, uint64_t id) {
    Batch *batch = ids_find(&scope->by_id, id);
    if (!batch || id - batch->first_id >= batch->count)
        return NULL;
    Job *job = batch_job(batch, (size_t)(id - batch->first_id));
    return job->state != JOB_ENDED ? job : NULL;
}

void batch_number(Batch *batch, uint64_t first_id) {
    Scope *scope = batch->scope;
    batch->first_id = first_id;
    scope->last_id = first_id + batch->count - 1;
    if (ids_add(&scope->by_id, first_id, batch) < 0)
        scope_fail(scope, -ENOMEM);
}

/* ---- Ending ---- */

static void batch_free(Batch *batch) {
    Scope *scope = batch->scope;
    Plan *plan = batch->step->plan;

    if (batch->kind->release)
        for (size_t i = 0; i < batch->count; i++)
            batch->kind->release(batch_job(batch, i));
    if (batch->first_id)
        ids_remove(&scope->by_id, batch->first_id);
    timer_stop(&batch->timeout);
    list_remove(&batch->in_scope);
    list_remove(&batch->in_step);
    free(batch->error_message);
    scope_free(scope, batch, batch_size(batch->kind, batch->count));
    plan_drop(plan);
    scope_drop(scope);
}

static inline void batch_drop(Batch *batch) {
    if (--batch->references == 0)
        batch_free(batch);
}

void job_hold(Job *job) {
    job->batch->references++;
}

void job_drop(Job *job) {
    batch_drop(job->batch);
}

static inline void job_end(Job *job) {
    Scope *scope = job_scope(job);
    job->state = JOB_ENDED;
    if (!job_spec(job)->unref)
        scope->referenced_jobs--;
    scope->jobs--;
    scope->runtime->jobs--;
}

void batch_abandon(Batch *batch) {
    batch->references++;
    timer_stop(&batch->timeout);
    list_remove(&batch->in_step);
    for (size_t i = 0; i < batch->count; i++) {
        Job *job = batch_job(batch, i);
        if (job->state == JOB_ENDED)
            continue;
        if (job->state == JOB_ACTIVE && batch->kind->cancel)
            batch->kind->cancel(job);
        timer_stop(&job->timer);
        job_end(job);
        batch->references--;
    }
    batch_drop(batch);
}

/* ---- A job's callback ---- */

/* With a size that it knows, the compiler would use a string instruction that is slow to start. */
static inline void event_init(Pb__Event *event) {
    static const Pb__Event blank = PB__EVENT__INIT;
    memcpy(event, &blank, pb__event__descriptor.sizeof_message);
}

static inline void start_continuations(Job *job, const Pb__Event *event) {
    Step *const *lists = job_step(job)->last_child;
    Step *finally = event->last ? lists[PB__CONTINUATION__CONTINUATION_FINALLY] : NULL;
    Step *outcome = NULL;

    if (event->status == PB__STATUS__STATUS_OK) {
        outcome = lists[PB__CONTINUATION__CONTINUATION_THEN];
    } else if (event->status != PB__STATUS__STATUS_CANCELLED) {
        outcome = lists[PB__CONTINUATION__CONTINUATION_CATCH];
        if (!outcome && !job_spec(job)->catches)
            job_scope(job)->uncaught++;
    }
    if (outcome || finally)
        scope_start_steps(job_scope(job), outcome, finally);
}

static inline void job_announce(Job *job, Pb__Event *event, bool plain) {
    Batch *batch = job->batch;
    const Pb__Job *spec = job_spec(job);
    uint64_t id = batch->first_id + job->index;

    event->ids = &id;
    event->n_ids = 1;
    event->kind = (char *)batch->step->kind_name;
    if (batch->kind == batch->step->kind) { /* else the description cannot be trusted */
        event->name = spec->name;
        if (spec->payloads.len > 0) {
            uint32_t size = (uint32_t)spec->payloads.len / batch->count;
            event->payloads = bytes_of(spec->payloads.data + (size_t)job->index * size, size);
        }
    }
    scope_emit(batch->scope, event, plain);
    event->ids = NULL;
}

static inline void job_deliver(Job *job, Pb__Event *event, bool plain) {
    job_changed(job);
    if (!job->batch->kind->silent)
        job_announce(job, event, plain);
    if (event->last)
        job_end(job);
    start_continuations(job, event);
    if (event->last)
        job_drop(job);
}

static void job_call_back(Task *task) {
    Job *job = CONTAINER_OF(task, Job, timer.task);
    Batch *batch = job->batch;
    Pb__Event event;
    Pb__Error error;
    bool detailed = false;

    event_init(&event);
    event.status = job->status;
    event.last = job->state != JOB_ACTIVE;
    if (job->status == PB__STATUS__STATUS_ERROR) {
        error = error_message(batch->error, batch->error_message);
        event.error = &error;
        detailed = true;
    }
    if (job->status == PB__STATUS__STATUS_OK)
        job->firings++;
    if (batch->kind->report && (job->status == PB__STATUS__STATUS_OK || batch->kind->reports_all)) {
        if (batch->kind->report(job, &event))
            detailed = true;
    }
    job_deliver(job, &event, !detailed);
}

/* ---- Results ---- */

static inline Task *job_callback(Job *job) {
    timer_stop(&job->timer);
    job->timer.task.run = job_call_back;
    return &job->timer.task;
}

void job_fire(Job *job, Queue queue) {
    lane_queue(job_lane(job), queue, job_callback(job));
}

void job_fire_now(Job *job) {
    job_call_back(job_callback(job));
}

void job_finish(Job *job, Queue queue) {
    if (job->state != JOB_ACTIVE)
        return;
    job->state = JOB_DONE;
    job->batch->result_queue = (uint8_t)queue;
    if (job->batch->queued_events == 0)
        job_fire(job, queue);
    else
        timer_stop(&job->timer);
}

void job_finish_in_drain(Job *job, List *queue) {
    job->state = JOB_DONE;
    list_append(queue, &job_callback(job)->link);
}

static void batch_set_error(Batch *batch, int number, const char *message) {
    free(batch->error_message);
    batch->error = number;
    batch->error_message = strdup(message); /* without it, the number's own text is sent */
}

static void job_finish_with_error(Job *job) {
    job->status = PB__STATUS__STATUS_ERROR;
    job_finish(job, QUEUE_FAILED);
}

void job_fail(Job *job, const Fault *fault) {
    if (job->state != JOB_ACTIVE)
        return;
    batch_set_error(job->batch, fault->number, fault->message);
    job_finish_with_error(job);
}

/* ---- Queued events ---- */

static void queued_event_call_back(const QueuedEvent *queued) {
    Job *job = queued->job;
    const Kind *kind = job->batch->kind;
    Pb__Event event;

    event_init(&event);
    job->firings++;
    bool detailed = kind->describe(queued, &event);
    if (event.last) {
        if (job->state == JOB_ACTIVE && kind->cancel)
            kind->cancel(job);
        timer_stop(&job->timer);
    }
    job_deliver(job, &event, !detailed);
}

static void on_queued_event(Task *task) {
    QueuedEvent *queued = CONTAINER_OF(task, QueuedEvent, task);
    Job *job = queued->job;
    Batch *batch = job->batch;
    size_t size = sizeof(*queued) + queued->size;

    batch->scope->queued_event_memory -= size;
    if (job->state < JOB_CLOSING)
        queued_event_call_back(queued);
    if (--batch->queued_events == 0 && job->state == JOB_DONE)
        job_fire(job, batch->result_queue);
    scope_free(batch->scope, queued, size);
    job_drop(job);
}

QueuedEvent *job_queue_event(Job *job, const void *bytes, size_t size) {
    Scope *scope = job_scope(job);

    if (job->state != JOB_ACTIVE || !scope_charge(scope, sizeof(QueuedEvent) + size))
        return NULL;
    QueuedEvent *queued = malloc(sizeof(*queued) + size);
    if (!queued) {
        scope_fail(scope, -ENOMEM);
        return NULL;
    }
    *queued = (QueuedEvent){.task.run = on_queued_event, .job = job, .size = (uint32_t)size};
    if (size > 0)
        memcpy(queued->bytes, bytes, size);

    scope->queued_event_memory += sizeof(*queued) + size;
    job->batch->queued_events++;
    job_hold(job);
    lane_queue(&scope->lane, QUEUE_POLL, &queued->task);
    return queued;
}

bool job_queue_event_or_fail(Job *job, const void *bytes, size_t size) {
    if (!job_is_swamped(job))
        return job_queue_event(job, bytes, size) != NULL;

    Fault fault;
    fault_set(&fault, ENOBUFS, "the client fell more than %zu MiB of events behind",
              LIMIT_CLIENT_QUEUED_EVENTS / MIB);
    job_fail(job, &fault);
    return false;
}

/* ---- Cancels and timeouts ---- */

void job_close(Job *job, Pb__Status status) {
    const Kind *kind = job->batch->kind;

    if (job->state >= JOB_CLOSING)
        return;
    job_changed(job);
    if (job->state == JOB_ACTIVE && kind->cancel && !kind->cancel(job)) {
        if (!job->batch->declined)
            job->batch->declined = (uint8_t)status;
        return;
    }
    if (job->state == JOB_DONE && (kind->has_effect || status == PB__STATUS__STATUS_TIMEOUT))
        return;
    job->state = JOB_CLOSING;
    job->status = (uint8_t)status;
    job_fire(job, QUEUE_CLOSE);
}

void job_cancel(Job *job) {
    job_close(job, PB__STATUS__STATUS_CANCELLED);
}

void job_retry_close(Job *job) {
    if (job->batch->declined)
        job_close(job, job->batch->declined);
}

static void batch_close(Batch *batch, Pb__Status status) {
    batch->references++;
    for (size_t i = 0; i < batch->count; i++)
        job_close(batch_job(batch, i), status);
    batch_drop(batch);
}

void batch_cancel(Batch *batch) {
    batch_close(batch, PB__STATUS__STATUS_CANCELLED);
}

static void time_out(Task *task) {
    Batch *batch = CONTAINER_OF(task, Batch, timeout.task);
    Lane *lane = &batch->scope->lane;

    if (batch->queued_events > 0 && lane->phase == PHASE_TIMERS)
        lane_queue(lane, QUEUE_POLL, task); /* behind the firings that came before it */
    else if (batch->scope->callbacks_due)
        lane_retry(lane, task); /* a callback that the client has yet to run may cancel the job */
    else
        batch_close(batch, PB__STATUS__STATUS_TIMEOUT);
}

/* A timeout takes its place among the lane's timers, so one that is due before it still fires. */
static void on_timeout_due(Task *task) {
    task->run = time_out;
    lane_queue(&CONTAINER_OF(task, Batch, timeout.task)->scope->lane, QUEUE_TIMERS, task);
}

/* ---- Starting ---- */

static const Kind invalid_kind = {.size = sizeof(Job), .start = job_finish_with_error};

Batch *batch_new(Scope *scope, Step *step, const char *cause) {
    const Kind *kind = cause ? &invalid_kind : step->kind;
    uint32_t count = MIN(step_copies(step), LIMIT_COPIES);

    Batch *batch = scope_alloc(scope, batch_size(kind, count));
    if (!batch)
        return NULL;
    batch->count = batch->references = count;
    batch->scope = scope;
    batch->step = step;
    batch->kind = kind;
    list_append(&scope->batches, &batch->in_scope);
    list_init(&batch->in_step);
    task_init(&batch->timeout.task, on_timeout_due);
    for (uint32_t i = 0; i < count; i++) {
        Job *job = batch_job(batch, i);
        list_init(&job->timer.task.link);
        job->batch = batch;
        job->index = (uint16_t)i;
    }

    plan_hold(step->plan);
    scope->references++;
    scope->jobs += count;
    scope->runtime->jobs += count;
    if (!step->spec->unref)
        scope->referenced_jobs += count;
    if (cause && step->fd_list && step->fd_list->error)
        batch_set_error(batch, step->fd_list->error, cause);
    else if (cause)
        batch_set_error(batch, EINVAL, cause);
    if (step->spec->id && !kind->silent)
        batch_number(batch, step->spec->id);
    return batch;
}

static void batch_start_now(Batch *batch) {
    Scope *scope = batch->scope;
    const Kind *kind = batch->kind;
    uint64_t timeout = kind == &invalid_kind ? 0 : batch->step->spec->timeout_ns;

    job_changed(batch_job(batch, 0));
    if (scope->hooks->admit && scope->owner && !batch->deferred &&
        !scope->hooks->admit(scope->owner, batch)) {
        batch->deferred = true;
        return;
    }
    batch->started = true;
    scope->swept = false;
    list_append(&batch->step->running, &batch->in_step);

    for (size_t i = 0; i < batch->count; i++) {
        Job *job = batch_job(batch, i);
        if (job->state == JOB_NEW) {
            job->state = JOB_ACTIVE;
            kind->start(job);
        }
    }
    if (timeout) {
        const Pb__Job *spec = batch->step->spec;
        uint64_t from = called_at(&scope->lane, spec, spec->timeout_from);
        lane_start_timer(&scope->lane, &batch->timeout, from + timeout);
    }
}

static bool must_wait_for_setups(const Batch *batch) {
    return scope_awaits_setups(batch->scope) && !batch->kind->sets_up_alongside;
}

void batch_start(Batch *batch) {
    Scope *scope = batch->scope;

    if (!batch->first_id && (!batch->kind->silent || scope_is_stored(scope)))
        batch_number(batch, scope->last_id + 1);
    if (list_empty(&scope->held) && !must_wait_for_setups(batch)) {
        batch_start_now(batch);
        return;
    }
    if (!batch->deferred) /* else its checkpoint is on disk, and must keep its start intent */
        job_changed(batch_job(batch, 0));
    list_append(&scope->held, &batch->in_step);
}

void batch_start_held(Scope *scope) {
    while (!list_empty(&scope->held)) {
        Batch *batch = CONTAINER_OF(scope->held.next, Batch, in_step);
        if (must_wait_for_setups(batch))
            return;
        list_remove(&batch->in_step);
        batch_start_now(batch);
    }
}
