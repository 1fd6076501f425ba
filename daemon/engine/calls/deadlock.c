#include "engine/calls/deadlock.h"

#include "engine/jobs/dependencies.h"
#include "engine/queue.h"

/* The keeper has told the commands' pids by then, and one that only left a wait behind has gone. */
#define CHECK_DELAY NS_PER_S

/* Each command leads a session of its own. */
static Command *command_of_session(Engine *engine, pid_t session) {
    LIST_EACH(JobQueue, queue, &engine->queues, link)
        LIST_EACH(Command, command, &queue->running, running.link)
            if (command->running.pid == (uint32_t)session)
                return command;
    return NULL;
}

static bool is_blocked(const StoredJob *job) {
    return as_command(job) && job->state == PB__STATE__STATE_RUNNING &&
           as_command(job)->running.blocked;
}

static size_t count_blocked(JobQueue *queue) {
    size_t count = 0;

    LIST_EACH(Command, command, &queue->running, running.link)
        if (command->running.blocked)
            count += command->slots;
    return count;
}

/* Whether it cannot end while the commands that count as blocked are. */
static bool is_stuck(const Wait *wait) {
    const StoredJob *job = wait->job;

    if (!job) {
        JobQueue *queue = queue_find(wait->engine, wait->queue);
        return queue && count_blocked(queue) > 0;
    }
    if (stored_has_ended(job) || job->type->members)
        return false;
    if (job->state == PB__STATE__STATE_RUNNING)
        return is_blocked(job);
    for (size_t i = 0; job->dependencies && i < job->dependencies->count; i++)
        if (is_blocked(stored_find_live(wait->engine, job->dependencies->edges[i].parent->id)))
            return !stored_has_begun(job);
    return count_blocked(job->queue) + spec_slots(job->spec) > queue_limit(job->queue);
}

/* One client's waits lie side by side. */
static void find_commands(Engine *engine) {
    const Wait *before = NULL;

    LIST_EACH(Wait, wait, &engine->waits, link) {
        bool same = before && before->session == wait->session;
        wait->command = same ? before->command : command_of_session(engine, wait->session);
        before = wait;
    }
}

static void set_blocked(Engine *engine, bool blocked) {
    LIST_EACH(Wait, wait, &engine->waits, link)
        if (wait->command)
            wait->command->running.blocked = blocked;
}

/* Takes all that wait as blocked, and strikes out those waits that can end. False if none can. */
static bool strike_out(Engine *engine) {
    bool struck = false;

    set_blocked(engine, true);
    LIST_EACH(Wait, wait, &engine->waits, link)
        wait->can_end = wait->command && !is_stuck(wait);
    set_blocked(engine, false);
    LIST_EACH(Wait, wait, &engine->waits, link) {
        if (wait->can_end) {
            wait->command = NULL;
            struck = true;
        }
    }
    return struck;
}

static Wait *find_deadlock(Engine *engine) {
    Wait *latest = NULL;

    find_commands(engine);
    while (strike_out(engine))
        continue;
    LIST_EACH(Wait, wait, &engine->waits, link)
        if (wait->command)
            latest = wait;
    return latest;
}

static void explain(const Wait *wait, Fault *fault) {
    uint64_t id = wait->command->job.id;
    const StoredJob *job = wait->job;

    if (!job)
        fault_set(fault, EDEADLK,
                  "deadlock: job %" PRIu64 " waits for the queue \"%s\", which cannot "
                  "become empty before that job has ended",
                  id, wait->queue);
    else if (job->state == PB__STATE__STATE_QUEUED)
        fault_set(fault, EDEADLK,
                  "deadlock: job %" PRIu64 " waits for job %" PRIu64 ", but the queue \"%s\" is "
                  "full of jobs that wait; use another queue, or raise its limit of %u",
                  id, job->id, job->queue->name, queue_limit(job->queue));
    else
        fault_set(fault, EDEADLK,
                  "deadlock: job %" PRIu64 " waits for job %" PRIu64
                  ", which cannot end before that job has",
                  id, job->id);
}

static void check(Task *task) {
    Engine *engine = CONTAINER_OF(task, Engine, deadlock_check.task);
    Wait *wait = find_deadlock(engine);
    Fault fault;

    if (wait || engine->has_new_waits)
        engine_ensure_timer(engine, &engine->deadlock_check, CHECK_DELAY);
    engine->has_new_waits = false;
    if (!wait)
        return;
    explain(wait, &fault);
    wait_end(wait);
    wait->fail(wait, &fault);
}

void deadlocks_init(Engine *engine) {
    list_init(&engine->waits);
    task_init(&engine->deadlock_check.task, check);
}

void wait_begin(Wait *wait, Engine *engine, const Call *call) {
    if (call->client_pid <= 0 || call->spec->timeout_ns)
        return;
    wait->session = getsid(call->client_pid); /* 0 if that began in another namespace */
    if (wait->session <= 0)
        return;
    wait->engine = engine;
    list_append(&engine->waits, &wait->link);
    engine->has_new_waits = task_queued(&engine->deadlock_check.task);
    engine_ensure_timer(engine, &engine->deadlock_check, CHECK_DELAY);
}

void wait_end(Wait *wait) {
    Engine *engine = wait->engine;

    if (!engine)
        return;
    wait->engine = NULL;
    list_remove(&wait->link);
    if (list_empty(&engine->waits))
        timer_stop(&engine->deadlock_check);
}
