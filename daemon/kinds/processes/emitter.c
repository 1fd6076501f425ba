/*
 * `on` and `emit`: an event emitter across processes. As it starts, an emit queues an event in each
 * listener's lane. So it never waits for one of them, and later listeners never see it.
 */
#include "common/utf8.h"
#include "kinds/kinds.h"

/* An event that has listeners. It goes with the last of them. */
typedef struct Topic {
    const char *name; /* follows the struct */
    List listeners;   /* in the order of their registration */
} Topic;

typedef struct OnJob {
    Job job;
    Topic *topic; /* NULL once it listens no more */
    List link;
    uint32_t wanted; /* events until its `count` is used up; 0 has no end */
} OnJob;

typedef struct EmitJob {
    Job job;
    uint64_t reached;
} EmitJob;

static Topic *topic_new(Runtime *runtime, const char *name) {
    size_t size = strlen(name) + 1;
    Topic *topic = malloc(sizeof(*topic) + size);
    if (!topic)
        return NULL;
    topic->name = memcpy(topic + 1, name, size);
    list_init(&topic->listeners);
    if (map_add(&runtime->topics, topic) == 0)
        return topic;
    free(topic);
    return NULL;
}

static void topic_free_if_unused(Runtime *runtime, Topic *topic) {
    if (!topic || !list_empty(&topic->listeners))
        return;
    map_remove(&runtime->topics, topic);
    free(topic);
}

static const char *validate_name(const char *name) {
    if (!*name)
        return "`event` needs a name";
    if (strlen(name) > LIMIT_NAME)
        return "the event's name is longer than 1024 bytes";
    if (!utf8_valid(name, strlen(name)))
        return "the event's name is not UTF-8";
    return NULL;
}

/* ---- on ---- */

static const char *validate_on(const Step *step) {
    return validate_name(step->spec->on->event);
}

static void start_on(Job *job) {
    OnJob *listener = CONTAINER_OF(job, OnJob, job);
    const Pb__On *on = job_spec(job)->on;
    Runtime *runtime = job_runtime(job);

    listener->wanted = on->count ? on->count - job->firings : 0;
    listener->topic = map_find_name(&runtime->topics, on->event);
    if (!listener->topic)
        listener->topic = topic_new(runtime, on->event);
    if (listener->topic)
        list_append(&listener->topic->listeners, &listener->link);
    else
        scope_fail(job_scope(job), -ENOMEM);
}

static void leave_topic(OnJob *listener) {
    list_remove(&listener->link);
    listener->topic = NULL;
}

static bool stop_on(Job *job) {
    OnJob *listener = CONTAINER_OF(job, OnJob, job);
    Topic *topic = listener->topic;

    if (topic)
        leave_topic(listener);
    topic_free_if_unused(job_runtime(job), topic);
    return true;
}

static bool describe_on(const QueuedEvent *queued, Pb__Event *event) {
    event->has_data_case = PB__EVENT__HAS_DATA_DATA;
    event->data = bytes_of(queued->bytes, queued->size);
    event->last = job_count_reached(queued->job, job_spec(queued->job)->on->count);
    return false; /* data can travel in bulk */
}

const Kind on_kind = {
    .size = sizeof(OnJob),
    .validate = validate_on,
    .start = start_on,
    .describe = describe_on,
    .cancel = stop_on,
};

/* ---- emit ---- */

static ProtobufCBinaryData data_of(const Pb__Emit *emit, size_t copy) {
    return emit->n_each > 0 ? emit->each[copy] : emit->data;
}

static const char *validate_emit(const Step *step) {
    const Pb__Emit *emit = step->spec->emit;

    if (emit->n_each > 0 && (emit->data.len > 0 || emit->n_each != step_copies(step)))
        return "`each` needs one entry for each copy, and no `data`";
    for (size_t i = 0; i < MAX(emit->n_each, 1); i++)
        if (data_of(emit, i).len > LIMIT_EVENT_DATA)
            return "the event's data is larger than 64 KiB";
    return validate_name(emit->event);
}

/* A listener leaves when its last event is queued, so no later emit counts it as reached. */
static uint64_t topic_broadcast(Topic *topic, ProtobufCBinaryData data) {
    uint64_t reached = 0;

    LIST_EACH(OnJob, listener, &topic->listeners, link) {
        bool heard = job_queue_event_or_fail(&listener->job, data.data, data.len);
        if (heard)
            reached++;
        if (!heard || (listener->wanted > 0 && --listener->wanted == 0))
            leave_topic(listener);
    }
    return reached;
}

static void start_emit(Job *job) {
    const Pb__Emit *emit = job_spec(job)->emit;

    Topic *topic = map_find_name(&job_runtime(job)->topics, emit->event);
    if (topic)
        CONTAINER_OF(job, EmitJob, job)->reached =
            topic_broadcast(topic, data_of(emit, job->index));
    topic_free_if_unused(job_runtime(job), topic);
    job_finish(job, QUEUE_POLL);
}

static bool report_emit(Job *job, Pb__Event *event) {
    event->has_reached_case = PB__EVENT__HAS_REACHED_REACHED;
    event->reached = CONTAINER_OF(job, EmitJob, job)->reached;
    return false; /* equal counts can share a message */
}

const Kind emit_kind = {
    .size = sizeof(EmitJob),
    .bulk = true,
    .has_effect = true,
    .validate = validate_emit,
    .start = start_emit,
    .report = report_emit,
};
