#include "engine/commands/command.h"

#include <sys/random.h>

#include "engine/commands/assignment.h"
#include "engine/commands/keeper_client.h"
#include "engine/jobs/announce.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/trigger.h"
#include "engine/queue.h"

_Static_assert(offsetof(Command, queued.in_heap) == offsetof(QueuedJob, in_heap),
               "it is a QueuedJob");

Pb__Attempt command_attempt(const Command *command) {
    Pb__Attempt attempt = PB__ATTEMPT__INIT;

    attempt.job = command->job.id;
    attempt.number = command->job.attempts + 1;
    return attempt;
}

/* ---- Waiting ---- */

static void on_backoff_over(Task *task) {
    Command *command = CONTAINER_OF(task, Command, backoff.task);

    command->not_before_at = 0;
    stored_mark_runnable(&command->job);
}

void command_init(StoredJob *job) {
    task_init(&((Command *)job)->backoff.task, on_backoff_over);
}

void command_delay(Command *command, uint64_t delay) {
    uint64_t jitter = command->job.spec->exec->jitter_ns, random = 0;

    if (jitter > 0 && getrandom(&random, sizeof(random), GRND_NONBLOCK) > 0)
        delay += random % (jitter + 1);
    command->not_before_at = delay > 0 ? time_of_day() + delay : 0;
}

/* Its queue's limit may have been lowered while it was not there to object. */
static void join_queue(StoredJob *job) {
    Fault why;

    if (queue_check_slots(job->spec->queue, queue_limit(job->queue), job->spec->exec->slots,
                          &why)) {
        stored_explain(job, why.message);
        stored_end(job, PB__STATE__STATE_FAILED);
    } else {
        stored_set_state(job, PB__STATE__STATE_QUEUED);
    }
}

void command_ready(StoredJob *job) {
    Command *command = as_command(job);

    if (job->trigger && job->trigger->verdict)
        stored_end(job, job->trigger->verdict);
    else if (job->paused)
        job->forced = false; /* others take its room meanwhile */
    else if (command->not_before_at && command->not_before_at > time_of_day())
        loop_start_timer(&stored_engine(job)->loop, &command->backoff,
                         clock_from_wall(command->not_before_at));
    else
        join_queue(job);
}

/* ---- In line ---- */

static void join_line(Command *command) {
    JobQueue *queue = command->job.queue;

    queue->forced += command->job.forced;
    list_init(&command->queued.in_intents);
    if (command->intent) {
        heap_add(&queue->with_intent, &command->queued.in_heap);
        list_append(&queue->intents, &command->queued.in_intents);
        command->queued.intended_at = clock_now();
    } else {
        heap_add(&queue->without_intent, &command->queued.in_heap);
    }
}

static void leave_line(Command *command) {
    JobQueue *queue = command->job.queue;

    queue->forced -= command->job.forced;
    heap_remove(command->intent ? &queue->with_intent : &queue->without_intent,
                &command->queued.in_heap);
    list_remove(&command->queued.in_intents);
}

void command_set_intent(Command *command, uint64_t epoch) {
    assert(command->job.state == PB__STATE__STATE_QUEUED);
    leave_line(command);
    if (!epoch)
        assignment_release(stored_engine(&command->job), command->job.id);
    command->intent = epoch;
    command->slots = spec_slots(command->job.spec);
    command->intent_stored = false;
    join_line(command);
    stored_save(&command->job, SAVE_NOW);
}

/* ---- In a slot ---- */

/* That one, or for 0 the lowest that is free. */
static void take_slot(Command *command, uint32_t slot) {
    JobQueue *queue = command->job.queue;
    List *place = &queue->running;
    uint32_t lowest_free = 1;

    LIST_EACH(Command, other, &queue->running, running.link) {
        if (other->running.slot > (slot ? slot : lowest_free)) {
            place = &other->running.link;
            break;
        }
        lowest_free = other->running.slot + 1;
    }
    command->running.slot = slot ? slot : lowest_free;
    list_append(place, &command->running.link);
    queue->used_slots += command->slots;
    queue->running_count++;
    queue->engine->counts.running_commands++;
    announce_slot(&command->job, command->running.slot, PB__STATE__STATE_RUNNING, NULL);
}

static void leave_slot(Command *command, Pb__State next) {
    list_remove(&command->running.link);
    command->job.queue->used_slots -= command->slots;
    command->job.queue->running_count--;
    stored_engine(&command->job)->counts.running_commands--;
    announce_slot(&command->job, command->running.slot, next, NULL);
}

void command_set_slot(Command *command, uint32_t slot) {
    if (slot == command->running.slot)
        return;
    leave_slot(command, PB__STATE__STATE_WAITING);
    take_slot(command, slot);
}

/* ---- Its life ---- */

void command_change_state(StoredJob *job, Pb__State next) {
    Command *command = as_command(job);

    if (job->state == PB__STATE__STATE_WAITING)
        timer_stop(&command->backoff);
    else if (job->state == PB__STATE__STATE_QUEUED)
        leave_line(command);
    else if (job->state == PB__STATE__STATE_RUNNING)
        leave_slot(command, next);
    if (next != PB__STATE__STATE_RUNNING) {
        command->intent = 0;
        assignment_release(stored_engine(job), job->id);
    }
    if (next != PB__STATE__STATE_WAITING)
        command->not_before_at = 0;
    command->intent_stored = false;

    if (next == PB__STATE__STATE_WAITING) {
        command_init(job);
    } else if (next == PB__STATE__STATE_QUEUED) {
        join_line(command);
    } else if (next == PB__STATE__STATE_RUNNING) {
        memset(&command->running, 0, sizeof(command->running));
        take_slot(command, 0);
    } else {
        memset(&command->ended, 0, sizeof(command->ended));
    }
    queue_mark_runnable(job->queue);
}

bool command_stop(StoredJob *job) {
    if (job->state != PB__STATE__STATE_RUNNING)
        return false;
    if (!stored_engine(job)->stops_after_commit)
        keeper_stop(stored_engine(job), command_attempt(as_command(job)));
    return true;
}

void command_ended(StoredJob *job) {
    Command *command = as_command(job);

    command->retries = (Retries){0};
    command->failure_told = command->lost_directory = false;
}

bool command_has_begun(const StoredJob *job) {
    return job->state == PB__STATE__STATE_RUNNING || as_command(job)->retries.failures > 0;
}

/* ---- The store ---- */

/* An attempt stays where it began, whatever its job has been changed to since. */
static int load_place(Command *command, const Pb__Progress *progress) {
    Fault fault;

    command->slots = spec_slots(command->job.spec);
    if (progress->slots == 0)
        return 0;
    command->slots = progress->slots;
    command->begun_in = queue_get(stored_engine(&command->job), progress->queue, &fault);
    return command->begun_in ? 0 : -ENOMEM;
}

int command_load(StoredJob *job, const Pb__Progress *progress, ProtobufCBinaryData input) {
    Command *command = as_command(job);

    command->passed_through = progress->passed_through;
    if (stored_has_ended(job)) {
        command->ended.cpu_ns = progress->cpu_ns;
        command->ended.peak_memory = progress->peak_memory;
        return 0;
    }
    command->intent = progress->intent;
    command->not_before_at = progress->not_before_at;
    command->retries = (Retries){progress->failures, progress->backoff_base};
    command->failure_told = progress->failure_told;
    if (command->intent && load_place(command, progress) < 0)
        return -ENOMEM;
    if (progress->assigned.len > 0)
        return assignment_restore(stored_engine(job), job->id, progress->assigned);
    return 0;
}

void command_save(StoredJob *job, Pb__Progress *progress, Arena *arena) {
    const Command *command = as_command(job);

    if (stored_has_ended(job)) {
        progress->cpu_ns = command->ended.cpu_ns;
        progress->peak_memory = command->ended.peak_memory;
    }
    if (command->intent && spec_is_revised(job->spec)) {
        progress->slots = command->slots;
        progress->queue = (char *)job->queue->name;
    }
    progress->assigned = assignment_of(stored_engine(job), job->id);
    progress->intent = command->intent;
    progress->not_before_at = command->not_before_at;
    progress->failures = command->retries.failures;
    progress->backoff_base = command->retries.backoff_base;
    progress->failure_told = command->failure_told;
    progress->passed_through = command->passed_through;
}

void command_committed(StoredJob *job) {
    Command *command = as_command(job);

    if (command->owes_forget) {
        Pb__Attempt last = command_attempt(command);
        last.number--;
        keeper_forget(stored_engine(job), last);
        command->owes_forget = false;
    }
    if (job->state == PB__STATE__STATE_QUEUED && command->intent) {
        command->intent_stored = true;
        queue_mark_runnable(job->queue);
    }
    /* After a crash, a stop that the store knows nothing of would count as a cancel. */
    if (job->restarting || job->cancelling)
        command_stop(job);
}

/* ---- For clients ---- */

static uint32_t slots_of_first(const JobQueue *queue) {
    const HeapNode *first = queue->without_intent.first;
    return first ? spec_slots(CONTAINER_OF(first, QueuedJob, in_heap)->job.spec) : 1;
}

static void explain_queued(const JobQueue *queue, Fault *why) {
    const Engine *engine = queue->engine;

    if (strcmp(queue->name, HOOK_QUEUE) == 0)
        fault_set(why, 0, "after other hooks");
    else if (queue->settings.paused)
        fault_set(why, 0, "the queue is paused");
    else if (queue->used_slots >= queue_limit(queue))
        fault_set(why, 0, "the queue is at its limit of %u", queue_limit(queue));
    else if (queue->used_slots > 0 &&
             (queue_assigns(queue) ||
              queue->used_slots + slots_of_first(queue) > queue_limit(queue)))
        fault_set(why, 0, "too few of the queue's %u slots are free", queue_limit(queue));
    else if (engine->store_fault.number)
        *why = engine->store_fault;
    else if (engine->keeper.fault.number)
        *why = engine->keeper.fault;
    else if (queue->settings.rate)
        fault_set(why, 0, "the queue is at its rate");
    else
        fault_set(why, 0, "about to start");
}

static void explain_delay(const Command *command, Fault *why) {
    const Pb__Exec *exec = command->job.spec->exec;

    if (command->retries.failures == 0)
        fault_set(why, 0, "a random delay");
    else if (exec->restart)
        fault_set(why, 0, "back-off before restart %u", command->retries.failures);
    else
        fault_set(why, 0, "back-off before retry %u of %u", command->retries.failures, exec->retry);
}

static bool is_failing(const Command *command, const Pb__Record *record) {
    const StoredJob *job = &command->job;

    if (!command->failure_told || command->retries.failures == 0 || job->paused ||
        job->cancelling || job->restarting)
        return false;
    return job->state != PB__STATE__STATE_RUNNING || record->ran_ns < LIMIT_HEALTHY_RUN;
}

void command_describe(const StoredJob *job, Pb__Record *record, Fault *why, Arena *arena) {
    const Command *command = as_command(job);

    record->passed_through = command->passed_through;
    record->failing = is_failing(command, record);
    if (job->state == PB__STATE__STATE_QUEUED) {
        explain_queued(job->queue, why);
    } else if (job->state == PB__STATE__STATE_RUNNING) {
        record->pid = command->running.pid;
        record->slot = command->running.slot;
        record->assigned = bytes_copy(arena, assignment_of(stored_engine(job), job->id));
    } else if (stored_has_ended(job) && command->ended.peak_memory > 0) {
        record->has_cpu_time_case = PB__RECORD__HAS_CPU_TIME_CPU_TIME_NS;
        record->cpu_time_ns = command->ended.cpu_ns;
        record->has_peak_memory_case = PB__RECORD__HAS_PEAK_MEMORY_PEAK_MEMORY;
        record->peak_memory = command->ended.peak_memory;
    } else if (command->not_before_at) {
        record->next_at = command->not_before_at;
        explain_delay(command, why);
    }
}

const JobType command_type = {
    COMMAND_HOOKS,          .size = sizeof(Command),      .ready = command_ready,
    .ended = command_ended, .describe = command_describe,
};
