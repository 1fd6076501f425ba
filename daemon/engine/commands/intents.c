#include "engine/commands/intents.h"

#include "engine/commands/command.h"

enum {
    SHORTEST_LEAD = 2, /* one short command among long ones predicts nothing */
    LONGEST_LEAD = 256,
};

/* The lead covers two commits, because it is topped up at half. */
static uint64_t period(const JobQueue *queue) {
    return 2 * engine_commit_interval(queue->engine);
}

static uint64_t lifetime(const JobQueue *queue) {
    return 3 * engine_commit_interval(queue->engine);
}

static Command *first_of(const Heap *heap) {
    return CONTAINER_OF(heap->first, Command, queued.in_heap);
}

void intents_add_next(JobQueue *queue) {
    command_set_intent(first_of(&queue->without_intent), queue->engine->keeper.epoch);
}

void intents_withdraw(JobQueue *queue) {
    queue->lead = queue->short_ends = 0;
    while (queue->with_intent.first)
        command_set_intent(first_of(&queue->with_intent), 0);
    timer_stop(&queue->intents_expiry);
    queue_mark_runnable(queue);
}

static void update_lead(JobQueue *queue) {
    uint64_t now = clock_now();

    if (now < queue->period_end)
        return;
    bool is_recent = now < queue->period_end + period(queue);
    queue->lead = 0;
    if (is_recent && queue->short_ends >= SHORTEST_LEAD && !queue->settings.rate)
        queue->lead = MIN(queue->short_ends, LONGEST_LEAD);
    queue->short_ends = 0;
    queue->period_end = now + period(queue);
}

void intents_count_end(JobQueue *queue, uint64_t ran_ns) {
    update_lead(queue);
    if (ran_ns < period(queue))
        queue->short_ends++;
}

/* One for which there is room waits only for the disk, and may take as long as that does. */
static void expire(JobQueue *queue, size_t needed) {
    if (queue->with_intent.count <= needed)
        return;

    const Command *oldest = CONTAINER_OF(queue->intents.next, Command, queued.in_intents);
    uint64_t deadline = oldest->queued.intended_at + lifetime(queue);
    if (deadline <= clock_now())
        intents_withdraw(queue);
    else if (!task_queued(&queue->intents_expiry.task))
        loop_start_timer(&queue->engine->loop, &queue->intents_expiry, deadline);
}

/* Topping up only at half makes each sync count. */
void intents_top_up(JobQueue *queue, size_t needed) {
    update_lead(queue);
    if (queue->with_intent.count < needed + howmany(queue->lead, 2) && queue->engine->keeper.epoch)
        while (queue->with_intent.count < needed + queue->lead && queue->without_intent.first)
            intents_add_next(queue);
    expire(queue, needed);
}
