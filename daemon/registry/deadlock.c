#include "registry/deadlock.h"

#include <inttypes.h>

#include "job/job.h"
#include "registry/registry.h"

/* The keeper has told the commands' pids by then, and one that only left a wait behind has gone. */
#define PATIENCE NS_PER_S

/* Each command leads a session of its own. */
static Entry *command_of_session(Registry *registry, pid_t session) {
    LIST_EACH(JobQueue, queue, &registry->queues, link)
        LIST_EACH(Entry, entry, &queue->running, in_running)
            if (entry->pid == (uint32_t)session)
                return entry;
    return NULL;
}

static size_t count_blocked(JobQueue *queue) {
    size_t count = 0;
    LIST_EACH(Entry, entry, &queue->running, in_running)
        if (entry->blocked)
            count++;
    return count;
}

/* Whether it cannot end while the commands that count as blocked are. */
static bool is_stuck(Registry *registry, const Wait *wait) {
    if (!wait->entry) {
        JobQueue *queue = queue_find(registry, wait->queue);
        return queue && count_blocked(queue) > 0;
    }
    if (entry_has_ended(wait->entry) || wait->entry->bundle)
        return false;
    if (wait->entry->progress.state == PB__STATE__STATE_RUNNING)
        return wait->entry->blocked;
    for (size_t i = 0; i < wait->entry->edge_count; i++)
        if (wait->entry->edges[i].unmet && wait->entry->edges[i].parent->blocked)
            return !entry_has_begun(wait->entry);
    return count_blocked(wait->entry->queue) >= queue_limit(wait->entry->queue);
}

/* One client's waits lie side by side. */
static void find_commands(Registry *registry) {
    const Wait *before = NULL;

    LIST_EACH(Wait, wait, &registry->deadlocks.waits, link) {
        bool same = before && before->session == wait->session;
        wait->command = same ? before->command : command_of_session(registry, wait->session);
        before = wait;
    }
}

static void set_blocked(Registry *registry, bool blocked) {
    LIST_EACH(Wait, wait, &registry->deadlocks.waits, link)
        if (wait->command)
            wait->command->blocked = blocked;
}

/* Takes all that wait as blocked, and strikes out waits that can end, until none can. */
static Wait *find_deadlock(Registry *registry) {
    Wait *latest = NULL;

    find_commands(registry);
    for (bool struck = true; struck;) {
        List *waits = &registry->deadlocks.waits;
        List free_to_end = LIST_INIT(free_to_end);

        set_blocked(registry, true);
        LIST_EACH(Wait, wait, waits, link) {
            if (wait->command && !is_stuck(registry, wait)) {
                list_remove(&wait->link);
                list_append(&free_to_end, &wait->link);
            }
        }
        struck = !list_empty(&free_to_end);
        LIST_EACH(Wait, wait, &free_to_end, link) {
            wait->command->blocked = false;
            wait->command = NULL;
        }
        list_splice(waits, &free_to_end);
    }
    set_blocked(registry, false);
    LIST_EACH(Wait, wait, &registry->deadlocks.waits, link)
        if (wait->command)
            latest = wait;
    return latest;
}

static void explain(const Wait *wait, Fault *fault) {
    uint64_t id = wait->command->id;

    if (!wait->entry)
        fault_set(fault, EDEADLK,
                  "deadlock: job %" PRIu64 " waits for the queue \"%s\", which cannot "
                  "become empty before that job has ended",
                  id, wait->queue);
    else if (wait->entry->progress.state == PB__STATE__STATE_QUEUED)
        fault_set(fault, EDEADLK,
                  "deadlock: job %" PRIu64 " waits for job %" PRIu64 ", but the queue \"%s\" is "
                  "full of jobs that wait; use another queue, or raise its limit of %u",
                  id, wait->entry->id, wait->entry->queue->name, queue_limit(wait->entry->queue));
    else
        fault_set(fault, EDEADLK,
                  "deadlock: job %" PRIu64 " waits for job %" PRIu64
                  ", which cannot end before that job has",
                  id, wait->entry->id);
}

static void check_soon(Registry *registry) {
    loop_start_timer(registry->loop, &registry->deadlocks.check, clock_now() + PATIENCE);
}

static void check(Task *task) {
    Registry *registry = CONTAINER_OF(task, Registry, deadlocks.check.task);
    Wait *wait = find_deadlock(registry);
    Fault fault;

    if (wait || registry->deadlocks.has_new)
        check_soon(registry);
    registry->deadlocks.has_new = false;
    if (!wait)
        return;
    explain(wait, &fault);
    wait_end(wait, registry);
    wait->fail(wait, &fault);
}

void deadlocks_init(Deadlocks *deadlocks) {
    list_init(&deadlocks->waits);
    task_init(&deadlocks->check.task, check);
}

void wait_begin(Wait *wait, const Job *job) {
    Registry *registry = job_runtime(job)->registry;
    pid_t client = job_scope(job)->client_pid;
    pid_t session = client > 0 ? getsid(client) : 0; /* 0 too if it began in another namespace */

    if (session <= 0 || job_spec(job)->timeout_ns)
        return;
    wait->session = session;
    list_append(&registry->deadlocks.waits, &wait->link);
    registry->deadlocks.has_new = task_queued(&registry->deadlocks.check.task);
    if (!registry->deadlocks.has_new)
        check_soon(registry);
}

void wait_end(Wait *wait, Registry *registry) {
    if (!wait->session)
        return;
    wait->session = 0;
    list_remove(&wait->link);
    if (list_empty(&registry->deadlocks.waits))
        timer_stop(&registry->deadlocks.check);
}
