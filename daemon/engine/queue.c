#include "engine/queue.h"

#include <stdio.h>

#include "engine/jobs/failures.h"
#include "engine/jobs/stored_job.h"

void queue_save(JobQueue *queue, Urgency urgency) {
    if (!list_linked(&queue->unsaved))
        list_append(&queue->engine->unsaved_queues, &queue->unsaved);
    engine_want_commit(queue->engine, urgency);
}

void queue_mark_runnable(JobQueue *queue) {
    if (!list_linked(&queue->runnable))
        list_append(&queue->engine->runnable_queues, &queue->runnable);
    engine_wake(queue->engine);
}

/* ---- Making and removing ---- */

static void on_next_start(Task *task) {
    queue_mark_runnable(CONTAINER_OF(task, JobQueue, next_start.task));
}

static void on_intents_expiry(Task *task) {
    queue_mark_runnable(CONTAINER_OF(task, JobQueue, intents_expiry.task));
}

static bool precedes(const HeapNode *left, const HeapNode *right) {
    const StoredJob *a = &CONTAINER_OF(left, QueuedJob, in_heap)->job;
    const StoredJob *b = &CONTAINER_OF(right, QueuedJob, in_heap)->job;

    if (a->forced != b->forced)
        return a->forced;
    if (a->spec->priority != b->spec->priority)
        return a->spec->priority > b->spec->priority;
    return a->id < b->id;
}

static JobQueue *queue_new(Engine *engine, ProtobufCBinaryData name) {
    JobQueue *queue = calloc(1, sizeof(*queue) + name.len + 1);
    if (!queue)
        return NULL;

    *queue = (JobQueue){
        .name = queue->text,
        .engine = engine,
        .settings = PB__QUEUE_SETTINGS__INIT,
        .runnable = LIST_INIT(queue->runnable),
        .unsaved = LIST_INIT(queue->unsaved),
        .waiters = LIST_INIT(queue->waiters),
        .with_intent.precedes = precedes,
        .without_intent.precedes = precedes,
        .intents = LIST_INIT(queue->intents),
        .running = LIST_INIT(queue->running),
        .bundles.precedes = precedes,
        .workers = LIST_INIT(queue->workers),
        .workers_with_credit = LIST_INIT(queue->workers_with_credit),
    };
    task_init(&queue->next_start.task, on_next_start);
    task_init(&queue->intents_expiry.task, on_intents_expiry);
    if (name.len > 0)
        memcpy(queue->text, name.data, name.len);
    if (map_add(&engine->queues_by_name, queue) < 0) {
        free(queue);
        return NULL;
    }
    list_append(&engine->queues, &queue->link);
    return queue;
}

static bool is_hidden(const char *name) {
    return strcmp(name, NO_QUEUE) == 0 || strcmp(name, HOOK_QUEUE) == 0 ||
           *name == *BATCH_QUEUE_PREFIX;
}

int queue_check_room(Engine *engine, const char *name, Fault *fault) {
    if (engine->queues_by_name.count < LIMIT_QUEUES || is_hidden(name) || queue_find(engine, name))
        return 0;
    return fault_set(fault, EDQUOT, "cannot make the queue \"%s\": the limit is %u queues", name,
                     LIMIT_QUEUES);
}

JobQueue *queue_get(Engine *engine, const char *name, Fault *fault) {
    JobQueue *queue = queue_find(engine, name);
    if (queue || queue_check_room(engine, name, fault) < 0)
        return queue;

    queue = queue_new(engine, bytes_of_string(name));
    if (!queue) {
        out_of_memory(fault, "make the queue");
    } else if (strcmp(name, NO_QUEUE) == 0) {
        queue->settings.limit = LIMIT_QUEUE_SLOTS;
    } else if (strcmp(name, HOOK_QUEUE) == 0) {
        queue->settings.limit = LIMIT_RUNNING_HOOKS;
    } else if (strcmp(name, DEFAULT_QUEUE) != 0 && !is_hidden(name)) {
        queue->settings.limit = 1;
        queue->settings.reported = queue->settings.reported_before = engine->last_end_order;
        queue_save(queue, SAVE_NOW);
    }
    return queue;
}

JobQueue *queue_for_spec(const Spec *spec, Fault *fault) {
    char name[32];

    if (!spec->exec->at_once)
        return queue_get(spec->engine, spec->exec->hook_of ? HOOK_QUEUE : spec->queue, fault);
    snprintf(name, sizeof(name), BATCH_QUEUE_PREFIX "%" PRIu64, spec->id);
    JobQueue *queue = queue_get(spec->engine, name, fault);
    if (queue)
        queue->settings.limit = spec->exec->at_once;
    return queue;
}

int queue_set_assign(JobQueue *queue, ProtobufCBinaryData assign) {
    char *text = assign.len > 0 ? strndup((char *)assign.data, assign.len) : NULL;

    if (assign.len > 0 && !text)
        return -ENOMEM;
    free(queue->settings.assign.data);
    queue->settings.assign = bytes_of(text, text ? strlen(text) : 0);
    return 0;
}

int queue_unknown(const char *name, Fault *fault) {
    return fault_set(fault, ENOENT, "there is no queue named \"%s\"", name);
}

static int queue_load(Engine *engine, ProtobufCBinaryData name, ProtobufCBinaryData packed) {
    AUTO_ARENA Arena scratch = {0};
    const Pb__QueueSettings *settings;

    int r = message_unpack(packed, &pb__queue_settings__descriptor, &scratch, &settings);
    if (r < 0)
        return r;
    JobQueue *queue = queue_new(engine, name);
    if (!queue)
        return -ENOMEM;
    queue->settings = *settings;
    queue->settings.base.n_unknown_fields = 0;
    queue->settings.srun_arguments = bytes_of(NULL, 0);
    queue->settings.assign = queue->settings.on_failure = queue->settings.hook_caller =
        bytes_of(NULL, 0);
    engine->last_end_order = MAX(engine->last_end_order, settings->reported);
    if (queue_set_assign(queue, settings->assign) < 0 ||
        bytes_replace(&queue->settings.on_failure, settings->on_failure) < 0 ||
        bytes_replace(&queue->settings.hook_caller, settings->hook_caller) < 0)
        return -ENOMEM;
    return bytes_replace(&queue->settings.srun_arguments, settings->srun_arguments);
}

int queues_load(Engine *engine, Fault *fault) {
    Query query = store_query(&engine->store, SQL_QUEUES, NULL);
    int r = 0;

    while (r == 0 && query_next(&query))
        r = queue_load(engine, query.columns[0].bytes, query.columns[1].bytes);
    return query_end(&query, r, fault);
}

void queue_remove(JobQueue *queue) {
    assert(queue_live_count(queue) == 0 && list_empty(&queue->waiters));
    map_remove(&queue->engine->queues_by_name, queue);
    list_remove(&queue->link);
    list_remove(&queue->runnable);
    timer_stop(&queue->next_start);
    timer_stop(&queue->intents_expiry);
    free(queue->settings.srun_arguments.data);
    free(queue->settings.on_failure.data);
    free(queue->settings.hook_caller.data);
    free(queue->settings.assign.data);
    spec_drop(queue->last_put);
    queue->removed = true;
    queue_save(queue, SAVE_NOW);
}

void queue_remove_if_spent(JobQueue *queue) {
    if (*queue->name == *BATCH_QUEUE_PREFIX && queue_live_count(queue) == 0)
        queue_remove(queue);
}

/* ---- Limits ---- */

uint32_t queue_limit(const JobQueue *queue) {
    static uint32_t processors;

    if (queue->settings.limit)
        return queue->settings.limit;
    if (!processors)
        processors = processors_available();
    return processors;
}

uint32_t queue_limit_of(Engine *engine, const char *name) {
    const JobQueue *queue = queue_find(engine, name);
    return queue ? queue_limit(queue) : 1;
}

int queue_check_slots(const char *name, uint32_t limit, uint32_t slots, Fault *fault) {
    if (slots > 1 && !*name)
        return fault_set(fault, EINVAL, "--slots needs --queue, since this job goes through none");
    if (slots > 1 && slots > limit)
        return fault_set(fault, EINVAL,
                         "%u slots are more than the queue \"%s\" has, with its limit of %u", slots,
                         name, limit);
    return 0;
}

bool queue_rate_allows(JobQueue *queue) {
    Pb__QueueSettings *settings = &queue->settings;

    if (!settings->rate)
        return true;
    uint64_t now = time_of_day();
    settings->last_start_at = MIN(settings->last_start_at, now); /* a clock that was set back */
    uint64_t next = settings->last_start_at + howmany(settings->period_ns, settings->rate);
    if (next > now)
        loop_start_timer(&queue->engine->loop, &queue->next_start, clock_from_wall(next));
    return next <= now;
}

void queue_count_start(JobQueue *queue) {
    if (queue->settings.rate) {
        queue->settings.last_start_at = time_of_day();
        queue_save(queue, SAVE_SOON);
    }
}

/* ---- For clients ---- */

static bool has_only_messages(const JobQueue *queue) {
    return queue->schedules == 0 && queue_live_count(queue) == queue->live_messages &&
           (queue->live_messages > 0 || queue->last_put || queue->settings.concurrency > 0 ||
            !list_empty(&queue->workers));
}

static Pb__QueueStatus *describe(const JobQueue *queue, Arena *arena) {
    Pb__QueueStatus status = PB__QUEUE_STATUS__INIT;

    status.name = arena_copy_string(arena, queue->name);
    status.limit = queue_limit(queue);
    status.only_messages = has_only_messages(queue);
    status.rate = queue->settings.rate;
    status.period_ns = queue->settings.period_ns;
    status.paused = queue->settings.paused;
    status.slurm = queue->settings.slurm;
    status.srun_arguments = bytes_copy(arena, queue->settings.srun_arguments);
    status.on_failure = bytes_copy(arena, queue->settings.on_failure);
    status.default_limit = queue->settings.limit == 0;
    status.assign =
        queue_assigns(queue) ? arena_copy_string(arena, (char *)queue->settings.assign.data) : "";
    status.used_slots = queue->used_slots;
    status.concurrency = queue->settings.concurrency;
    status.failed = failures_in(queue->engine, queue->name);
    status.ended_failed = queue->ended_failed;
    status.waiting = queue->counts[PB__STATE__STATE_WAITING];
    status.queued = queue->counts[PB__STATE__STATE_QUEUED];
    status.running = queue->counts[PB__STATE__STATE_RUNNING];
    status.ended = queue->ended;
    return arena_copy(arena, &status, sizeof(status));
}

Pb__QueueStatus **queues_describe(Engine *engine, const JobQueue *only, Arena *arena,
                                  size_t *ret_count) {
    Pb__QueueStatus **statuses =
        arena_alloc(arena, engine->queues_by_name.count * sizeof(*statuses));

    *ret_count = 0;
    if (!statuses)
        return NULL;
    LIST_EACH(JobQueue, queue, &engine->queues, link)
        if (only ? queue == only : !is_hidden(queue->name))
            statuses[(*ret_count)++] = describe(queue, arena);
    return statuses;
}
