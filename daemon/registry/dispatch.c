/* Which of a queue's commands starts next, and when. */
#include "registry/command.h"
#include "registry/registry.h"

/*
 * After a power cut, a job that was marked ahead counts as interrupted though it never ran. So a
 * queue marks ahead only as many as it has just got through in one period, and withdraws its marks
 * when one of them is not used in time.
 */
#define PACE_PERIOD (20 * NS_PER_MS)
#define MARK_LIFETIME (30 * NS_PER_MS)

enum {
    SHORTEST_LEAD = 2, /* one short command among long ones predicts nothing */
    LONGEST_LEAD = 256,
};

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
    list_remove(&entry->in_marks);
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
    Entry *entry = entry_of(queue->unmarked.first);

    entry->marked_at = clock_now();
    list_append(&queue->marks, &entry->in_marks);
    set_first_mark(&queue->unmarked, &queue->marked, queue->registry->runner.epoch);
}

void queue_unmark(JobQueue *queue) {
    queue->lead = queue->short_ends = 0;
    while (queue->marked.first) {
        list_remove(&entry_of(queue->marked.first)->in_marks);
        set_first_mark(&queue->marked, &queue->unmarked, 0);
    }
    timer_stop(&queue->marks_expiry);
    queue_unsettle(queue);
}

static void update_lead(JobQueue *queue) {
    uint64_t now = clock_now();

    if (now < queue->period_end)
        return;
    bool is_recent = now < queue->period_end + PACE_PERIOD;
    queue->lead = 0;
    if (is_recent && queue->short_ends >= SHORTEST_LEAD && !queue->settings.rate)
        queue->lead = MIN(queue->short_ends, LONGEST_LEAD);
    queue->short_ends = 0;
    queue->period_end = now + PACE_PERIOD;
}

void queue_pace(JobQueue *queue, uint64_t ran) {
    update_lead(queue);
    if (ran < PACE_PERIOD)
        queue->short_ends++;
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
    return queue->settings.rate ? 1 : (size_t)(limit - running);
}

static bool start_first(JobQueue *queue) {
    const HeapNode *unmarked = queue->unmarked.first;
    if (unmarked && (!queue->marked.first || precedes(unmarked, queue->marked.first)))
        mark_next(queue);

    Entry *entry = entry_of(queue->marked.first);
    if (!entry || !entry->mark_stored)
        return false;
    heap_remove(&queue->marked, &entry->in_heap);
    list_remove(&entry->in_marks);
    queue_occupy(entry);
    queue_count_start(queue);
    entry->progress.started_at = clock_read(CLOCK_REALTIME);
    command_start(entry);
    return true;
}

/* A mark for which there is room waits only for the disk, and may take as long as that does. */
static void expire_marks(JobQueue *queue) {
    if (queue->marked.count <= room(queue))
        return;

    uint64_t deadline = CONTAINER_OF(queue->marks.next, Entry, in_marks)->marked_at + MARK_LIFETIME;
    if (deadline <= clock_now())
        queue_unmark(queue);
    else if (!task_queued(&queue->marks_expiry.task))
        loop_start_timer(queue->registry->loop, &queue->marks_expiry, deadline);
}

static void on_marks_expiry(Task *task) {
    expire_marks(CONTAINER_OF(task, JobQueue, marks_expiry.task));
}

void queue_dispatch(JobQueue *queue) {
    Registry *registry = queue->registry;

    mailbox_dispatch(queue);
    if (queue->counts[PB__STATE__STATE_QUEUED] == 0 || queue->settings.paused ||
        registry->closing || !runner_is_ready(registry))
        return;
    while (room(queue) > 0 && runner_is_ready(registry) && start_first(queue))
        continue;

    /* Topping up only at half makes each sync count. */
    size_t needed = room(queue);
    update_lead(queue);
    if (queue->marked.count < needed + howmany(queue->lead, 2) && registry->runner.epoch)
        while (queue->marked.count < needed + queue->lead && queue->unmarked.first)
            mark_next(queue);
    expire_marks(queue);
}

void queue_init_dispatch(JobQueue *queue) {
    queue->marked = queue->unmarked = (Heap){.precedes = precedes};
    list_init(&queue->marks);
    list_init(&queue->running);
    list_init(&queue->unsettled);
    task_init(&queue->next_start.task, on_next_start);
    task_init(&queue->marks_expiry.task, on_marks_expiry);
}
