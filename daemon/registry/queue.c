/* The queues that exist, and their settings. */

#include "proto/process_settings.h"
#include "registry/registry.h"

JobQueue *queue_find(Registry *registry, const char *name) {
    return map_find_name(&registry->queues_by_name, name);
}

static JobQueue *queue_new(Registry *registry, ProtobufCBinaryData name) {
    JobQueue *queue = calloc(1, sizeof(*queue) + name.len + 1);
    if (!queue)
        return NULL;
    *queue = (JobQueue){
        .name = queue->text,
        .registry = registry,
        .settings = PB__QUEUE_SETTINGS__INIT,
        .waiters = LIST_INIT(queue->waiters),
        .dirty = LIST_INIT(queue->dirty),
        .saving = LIST_INIT(queue->saving),
    };
    if (name.len > 0)
        memcpy(queue->text, name.data, name.len);
    queue_init_dispatch(queue);
    mailbox_init(&queue->mailbox);

    if (map_add(&registry->queues_by_name, queue) < 0) {
        free(queue);
        return NULL;
    }
    list_append(&registry->queues, &queue->link);
    registry->queue_count++;
    return queue;
}

JobQueue *queue_get(Registry *registry, const char *name) {
    JobQueue *queue = queue_find(registry, name);
    if (queue)
        return queue;

    queue = queue_new(registry, bytes_of_string(name));
    if (queue && strcmp(name, NO_QUEUE) == 0) {
        queue->settings.limit = LIMIT_QUEUE_SLOTS;
    } else if (queue && strcmp(name, DEFAULT_QUEUE) != 0) {
        queue->settings.limit = 1;
        queue->settings.reported_at = queue->settings.reported_before_at = registry->last_end_order;
        queue_save(queue, SAVE_NOW);
    }
    return queue;
}

int queue_check_room(Registry *registry, const char *name, Fault *fault) {
    if (registry->queue_count < LIMIT_QUEUES || queue_find(registry, name))
        return 0;
    return fault_set(fault, EDQUOT, "cannot make the queue \"%s\": the limit is %u queues", name,
                     LIMIT_QUEUES);
}

int queue_load(Registry *registry, ProtobufCBinaryData name, ProtobufCBinaryData settings) {
    Arena scratch = {0};
    const Pb__QueueSettings *stored;

    int r = message_unpack(settings, &pb__queue_settings__descriptor, &scratch, &stored);
    JobQueue *queue = r == 0 ? queue_new(registry, name) : NULL;
    if (queue) {
        ProtobufCMessage base = queue->settings.base;
        queue->settings = *stored;
        queue->settings.base = base;
        queue->settings.srun_arguments = bytes_of(NULL, 0);
        r = entry_keep(&queue->settings.srun_arguments, stored->srun_arguments);
        registry->last_end_order = MAX(registry->last_end_order, stored->reported_at);
    }
    arena_free(&scratch);
    return r == 0 && !queue ? -ENOMEM : r;
}

void queue_remove(JobQueue *queue) {
    Registry *registry = queue->registry;

    map_remove(&registry->queues_by_name, queue);
    list_remove(&queue->link);
    registry->queue_count--;
    list_remove(&queue->unsettled);
    timer_stop(&queue->next_start);
    timer_stop(&queue->marks_expiry);
    entry_keep(&queue->settings.srun_arguments, bytes_of(NULL, 0));
    template_drop(queue->mailbox.template);
    queue->removed = true;
    queue_save(queue, SAVE_NOW);
}

bool queue_is_empty(const JobQueue *queue) {
    for (size_t i = 0; i < ARRAY_SIZE(queue->counts); i++)
        if (queue->counts[i] > 0)
            return false;
    return true;
}

uint64_t queue_count(const JobQueue *queue, Pb__State state) {
    return queue->counts[state] + queue->mailbox.counts[state] -
           (state == PB__STATE__STATE_WAITING ? queue->mailbox.bundles : 0);
}

bool queue_has_only_messages(const JobQueue *queue) {
    const Mailbox *mailbox = &queue->mailbox;
    uint64_t entries = queue->schedules;

    for (size_t i = 0; i < PB__STATE__STATE_OK; i++)
        entries += queue->counts[i];
    return entries == mailbox->bundles &&
           (mailbox->bundles > 0 || mailbox->template || !list_empty(&mailbox->workers));
}

uint32_t queue_limit(const JobQueue *queue) {
    static uint32_t processors;

    if (!processors)
        processors = processors_available();
    return queue->settings.limit ?: processors;
}

uint64_t queue_next_start_at(const JobQueue *queue) {
    const Pb__QueueSettings *settings = &queue->settings;
    return settings->rate ? settings->last_start_at + howmany(settings->period_ns, settings->rate)
                          : 0;
}
