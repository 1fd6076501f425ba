#include "registry/offer.h"

#include "keeper/keeper.h"
#include "registry/command.h"
#include "registry/registry.h"

#define PATIENCE NS_PER_S

enum {
    LARGEST_OFFER = 64 << 10,
    OFFERS_OF_A_QUEUE = 2 * KEEPER_FEW_OFFERS,
    OFFERS_IN_ALL = 256,
    SUCCESSES_FIRST = 4, /* since each failure brings a recall */
};

/* Results then come in batches, which would spoil the times that an observer sees. */
static bool is_worth_it(const JobQueue *queue) {
    const Registry *registry = queue->registry;

    return queue->lead >= KEEPER_FEW_OFFERS && queue->successes >= SUCCESSES_FIRST &&
           registry->runner.takes_offers && !registry->runner.recalling &&
           list_empty(&registry->runtime->observers);
}

/* Nothing but an operation, or a command that fails, can come between those that are queued. */
static bool line_is_settled(const JobQueue *queue) {
    return queue->registry->commits.reordering == 0 && queue->schedules == 0 &&
           queue->counts[PB__STATE__STATE_WAITING] == 0 &&
           queue->counts[PB__STATE__STATE_RUNNING] == queue_limit(queue);
}

static void leave_offers(Entry *entry) {
    list_remove(&entry->in_offered);
    entry->queue->offered_count--;
    entry->registry->runner.offers--;
}

static void withdraw(Entry *entry) {
    leave_offers(entry);
    heap_add(&entry->queue->marked, &entry->in_heap);
}

/* Not one that would hold descriptors or much memory in the keeper. */
static bool can_be_offered(const Entry *entry) {
    const Template *template = entry->template;

    return !entry->streams && !entry->progress.schedule &&
           entry->input.len + template->packed.len + template->body.len +
                   template->origin->packed.len <=
               LARGEST_OFFER;
}

static bool offer_first(JobQueue *queue) {
    Entry *entry = queue_first_startable(queue);

    if (!entry || !can_be_offered(entry))
        return false;
    heap_remove(&queue->marked, &entry->in_heap);
    list_append(&queue->offered, &entry->in_offered);
    queue->offered_count++;
    queue->registry->runner.offers++;
    if (command_offer(entry) == 0)
        return true;
    withdraw(entry);
    return false;
}

void offers_make(JobQueue *queue) {
    while (queue->offered_count < OFFERS_OF_A_QUEUE &&
           queue->registry->runner.offers < OFFERS_IN_ALL && is_worth_it(queue) &&
           line_is_settled(queue) && offer_first(queue))
        continue;
}

static void on_patience_over(Task *task) {
    registry_wake(CONTAINER_OF(task, Registry, runner.patience.task));
}

static void end_recall(Registry *registry) {
    registry->runner.recalling = false;
    timer_stop(&registry->runner.patience);
    registry_wake(registry);
}

bool offers_are_awaited(const Registry *registry) {
    return task_queued(&registry->runner.patience.task);
}

void offers_recall(Registry *registry) {
    Runner *runner = &registry->runner;

    if (runner->offers == 0 || runner->recalling)
        return;
    runner->recalling = true;
    runner->patience.task.run = on_patience_over;
    loop_start_timer(registry->loop, &runner->patience, clock_now() + PATIENCE);
    runner_recall(registry);
}

void offer_taken(Registry *registry, uint64_t id, uint32_t slot) {
    Entry *entry = entry_by_id(registry, id);

    if (!entry || !list_linked(&entry->in_offered))
        return;
    leave_offers(entry);
    entry->slot = slot;
    queue_begin_run(entry);
    if (entry->progress.cancelling)
        entry_type(entry)->stop(entry);
}

void offers_returned(Registry *registry) {
    end_recall(registry);
    LIST_EACH(JobQueue, queue, &registry->queues, link) {
        if (queue->offered_count == 0 && queue->successes == 0)
            continue;
        LIST_EACH(Entry, entry, &queue->offered, in_offered) {
            withdraw(entry);
            if (entry->progress.cancelling)
                entry_cancel(entry);
        }
        queue->successes = 0;
        if (queue->lead == 0)
            queue_unmark(queue);
        queue_unsettle(queue);
    }
}

void offers_lost(Registry *registry) {
    end_recall(registry);
    registry->runner.takes_offers = false;
    LIST_EACH(JobQueue, queue, &registry->queues, link) {
        LIST_EACH(Entry, entry, &queue->offered, in_offered) {
            leave_offers(entry);
            command_recover(entry);
        }
    }
}
