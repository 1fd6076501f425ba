#include "engine/commands/dispatch.h"

#include "engine/commands/assignment.h"
#include "engine/commands/intents.h"
#include "engine/commands/keeper_client.h"
#include "engine/commands/start.h"

#define WITHOUT_MEMORY (100 * NS_PER_MS) /* until the next try */

static Command *command_at(const HeapNode *node) {
    return node ? CONTAINER_OF(node, Command, queued.in_heap) : NULL;
}

static Command *first_in_line(const JobQueue *queue) {
    const HeapNode *without = queue->without_intent.first, *with = queue->with_intent.first;
    return command_at(without && (!with || queue->with_intent.precedes(without, with)) ? without
                                                                                       : with);
}

/* How many commands may start now, at most. None passes the first, so a large one does not starve.
 */
static size_t room(JobQueue *queue) {
    const Command *first = first_in_line(queue);
    size_t limit = queue_limit(queue);

    if (!first || queue->settings.paused ||
        queue->used_slots + spec_slots(first->job.spec) > limit || !queue_rate_allows(queue))
        return queue->forced;
    return MAX(queue->forced, queue->settings.rate ? 1 : limit - queue->used_slots);
}

/* False if it has yet to get its intent onto the disk. */
static bool try_start(Command *command) {
    if (!command->intent_stored)
        return false;
    queue_count_start(command->job.queue);
    command_start(command);
    return true;
}

static bool start_first(JobQueue *queue) {
    Command *first = first_in_line(queue);

    if (!first->intent)
        intents_add_next(queue);
    return try_start(first);
}

/* An intent holds values here, so only the next command gets one, and only when it can start. */
static void dispatch_assigned(JobQueue *queue) {
    while (queue->with_intent.first && keeper_is_ready(queue->engine))
        if (!try_start(command_at(queue->with_intent.first)))
            return;

    Command *first = first_in_line(queue);
    if (!first || room(queue) == 0 || !keeper_is_ready(queue->engine))
        return;
    uint32_t slots = spec_slots(first->job.spec);
    if (!assignment_is_possible(queue, slots))
        return;
    if (assignment_make(queue, first->job.id, slots) == 0)
        intents_add_next(queue);
    else
        engine_ensure_timer(queue->engine, &queue->next_start, WITHOUT_MEMORY);
}

void dispatch_commands(JobQueue *queue) {
    Engine *engine = queue->engine;
    bool is_held = queue->settings.paused && queue->forced == 0;

    if (!first_in_line(queue) || is_held || engine->closing || !keeper_is_ready(engine))
        return;
    if (queue_assigns(queue)) {
        dispatch_assigned(queue);
        return;
    }
    while (room(queue) > 0 && keeper_is_ready(engine) && start_first(queue))
        continue;
    intents_top_up(queue, room(queue));
}
