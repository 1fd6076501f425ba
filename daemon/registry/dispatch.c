/* Which of a queue's commands starts next, and when. */
#include "registry/command.h"
#include "registry/offer.h"
#include "registry/registry.h"

/*
 * After a power cut, a job that was marked ahead counts as interrupted though it never ran. So only
 * those are marked that will start within the time of a few syncs, and not for long.
 */
#define LEAD_SYNCS 4
#define SHORTEST_LEAD_TIME (20 * NS_PER_MS)
#define LONGEST_LEAD 256
#define STALL_TIME NS_PER_S

static Entry *entry_of(const HeapNode *node) {
    return node ? CONTAINER_OF(node, Entry, in_heap) : NULL;
}

static bool precedes(const HeapNode *left, const HeapNode *right) {
    const Entry *a = CONTAINER_OF(left, Entry, in_heap), *b = CONTAINER_OF(right, Entry, in_heap);
    int32_t first = entry_spec(a)->exec->priority, second = entry_spec(b)->exec->priority;
    return first != second ? first > second : a->id < b->id;
}

void queue_unsettle(JobQueue *queue) {
    if (!list_linked(&queue->unsettled))
        list_append(&queue->registry->unsettled_queues, &queue->unsettled);
    registry_wake(queue->registry);
}

/* ---- Coming and going ---- */

void queue_enter(Entry *entry) {
    entry_set_state(entry, PB__STATE__STATE_QUEUED);
    heap_add(&entry->queue->unmarked, &entry->in_heap);
    queue_unsettle(entry->queue);
}

void queue_occupy(Entry *entry) {
    List *place = &entry->queue->running;
    uint32_t slot = 1;

    list_remove(&entry->in_running);
    LIST_EACH(Entry, other, &entry->queue->running, in_running) {
        if (other->slot > (entry->slot ?: slot)) {
            place = &other->in_running;
            break;
        }
        slot = other->slot + 1;
    }
    entry->slot = entry->slot ?: slot;
    list_append(place, &entry->in_running);
    entry_set_state(entry, PB__STATE__STATE_RUNNING);
}

void queue_leave(Entry *entry) {
    JobQueue *queue = entry->queue;

    if (entry->progress.state == PB__STATE__STATE_QUEUED)
        heap_remove(entry->progress.mark ? &queue->marked : &queue->unmarked, &entry->in_heap);
    else if (entry->progress.state != PB__STATE__STATE_RUNNING)
        return;
    list_remove(&entry->in_running);
    entry->progress.mark = entry->slot = entry->pid = 0;
    entry->mark_stored = false;
    queue_unsettle(queue);
}

void queue_release(Entry *entry) {
    JobQueue *queue = entry->queue;

    entry->queue = NULL;
    queue->counts[PB__STATE__STATE_OK]--;
    if (!list_empty(&queue->mailbox.workers))
        queue_unsettle(queue); /* one may be draining it */
    if (queue_is_empty(queue))
        task_run_all(&queue->waiters);
}

/* ---- Marks ---- */

static void set_first_mark(Heap *from, Heap *to, uint64_t mark) {
    Entry *entry = entry_of(from->first);
    heap_remove(from, &entry->in_heap);
    heap_add(to, &entry->in_heap);
    entry->progress.mark = mark;
    entry->mark_stored = false;
    entry_save(entry, SAVE_NOW);
}

static void mark_next(JobQueue *queue) {
    set_first_mark(&queue->unmarked, &queue->marked, queue->registry->runner.epoch);
}

void queue_unmark(JobQueue *queue) {
    queue->lead = 0;
    if (queue->offered_count > 0)
        offers_recall(queue->registry);
    while (queue->marked.first)
        set_first_mark(&queue->marked, &queue->unmarked, 0);
    timer_stop(&queue->stalled);
    queue_unsettle(queue);
}

void queue_pace(JobQueue *queue, uint64_t ran, bool succeeded) {
    uint64_t time = MAX(LEAD_SYNCS * queue->registry->commits.quickest, SHORTEST_LEAD_TIME);
    size_t lead = MIN(time / MAX(ran, 1) * queue_limit(queue), LONGEST_LEAD);
    queue->lead = queue->settings.rate ? 0 : lead;
    queue->successes = succeeded ? queue->successes + 1 : 0;
}

static void on_stalled(Task *task) {
    queue_unmark(CONTAINER_OF(task, JobQueue, stalled.task));
}

/* ---- Starting ---- */

static void on_next_start(Task *task) {
    queue_unsettle(CONTAINER_OF(task, JobQueue, next_start.task));
}

bool queue_rate_allows(JobQueue *queue) {
    if (!queue->settings.rate)
        return true;

    uint64_t now = clock_read(CLOCK_REALTIME);
    queue->settings.last_start_at = MIN(queue->settings.last_start_at, now); /* a clock set back */
    uint64_t next = queue_next_start_at(queue);
    if (next > now)
        loop_start_timer(queue->registry->loop, &queue->next_start, clock_from_wall(next));
    return next <= now;
}

void queue_count_start(JobQueue *queue) {
    if (queue->settings.rate) {
        queue->settings.last_start_at = clock_read(CLOCK_REALTIME);
        queue_save(queue, SAVE_SOON);
    }
}

/* How many commands may start now. */
static size_t room(JobQueue *queue) {
    uint64_t limit = queue_limit(queue), running = queue->counts[PB__STATE__STATE_RUNNING];
    if (running >= limit || !queue_rate_allows(queue))
        return 0;
    return queue->settings.rate ? 1 : limit - running;
}

Entry *queue_first_startable(JobQueue *queue) {
    const HeapNode *unmarked = queue->unmarked.first;
    if (unmarked && (!queue->marked.first || precedes(unmarked, queue->marked.first)))
        mark_next(queue);

    Entry *entry = entry_of(queue->marked.first);
    return entry && entry->mark_stored ? entry : NULL;
}

void queue_begin_run(Entry *entry) {
    JobQueue *queue = entry->queue;

    queue_occupy(entry);
    timer_stop(&queue->stalled);
    queue_count_start(queue);
    entry->progress.started_at = clock_read(CLOCK_REALTIME);
}

static bool start_first(JobQueue *queue) {
    Entry *entry = queue_first_startable(queue);

    if (entry) {
        heap_remove(&queue->marked, &entry->in_heap);
        queue_begin_run(entry);
        command_start(entry);
    }
    return entry != NULL;
}

void queue_dispatch(JobQueue *queue) {
    Registry *registry = queue->registry;

    mailbox_dispatch(queue);
    if (queue->counts[PB__STATE__STATE_QUEUED] == 0 || queue->settings.paused ||
        registry->closing || !runner_is_ready(registry))
        return;
    if (queue->offered_count > 0 && room(queue) > 0) {
        offers_recall(registry); /* the keeper has not filled a slot, and they come first */
        return;
    }
    while (room(queue) > 0 && runner_is_ready(registry) && start_first(queue))
        continue;
    offers_make(queue);

    /* Topping up only at half makes each sync count. */
    size_t needed = room(queue);
    if (queue_marks(queue) < needed + howmany(queue->lead, 2) && registry->runner.epoch)
        while (queue_marks(queue) < needed + queue->lead && queue->unmarked.first)
            mark_next(queue);
    if (queue_marks(queue) > needed && !task_queued(&queue->stalled.task))
        loop_start_timer(registry->loop, &queue->stalled, clock_now() + STALL_TIME);
}

void queue_init_dispatch(JobQueue *queue) {
    queue->marked = queue->unmarked = (Heap){.precedes = precedes};
    queue->line = ++queue->registry->last_line;
    list_init(&queue->offered);
    list_init(&queue->running);
    list_init(&queue->unsettled);
    task_init(&queue->next_start.task, on_next_start);
    task_init(&queue->stalled.task, on_stalled);
}
