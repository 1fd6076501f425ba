#include "engine/commands/dispatch.h"

#include "engine/commands/intents.h"
#include "engine/commands/keeper_client.h"
#include "engine/commands/start.h"

/* How many commands may start now. */
static size_t room(JobQueue *queue) {
    size_t limit = queue_limit(queue);

    if (queue->settings.paused || queue->running_count >= limit || !queue_rate_allows(queue))
        return queue->forced;
    return MAX(queue->forced, queue->settings.rate ? 1 : limit - queue->running_count);
}

/* False if the first in line has yet to get its intent onto the disk. */
static bool start_first(JobQueue *queue) {
    const HeapNode *without = queue->without_intent.first, *with = queue->with_intent.first;

    if (without && (!with || queue->with_intent.precedes(without, with)))
        intents_add_next(queue);
    if (!queue->with_intent.first)
        return false;
    Command *command = CONTAINER_OF(queue->with_intent.first, Command, queued.in_heap);
    if (!command->intent_stored)
        return false;
    queue_count_start(queue);
    command_start(command);
    return true;
}

void dispatch_commands(JobQueue *queue) {
    Engine *engine = queue->engine;
    bool has_queued = queue->with_intent.count + queue->without_intent.count > 0;
    bool is_held = queue->settings.paused && queue->forced == 0;

    if (!has_queued || is_held || engine->closing || !keeper_is_ready(engine))
        return;
    while (room(queue) > 0 && keeper_is_ready(engine) && start_first(queue))
        continue;
    intents_top_up(queue, room(queue));
}
