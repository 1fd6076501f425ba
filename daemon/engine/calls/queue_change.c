/* Showing, changing and removing queues. */
#include "engine/calls/queue_change.h"

#include "engine/calls/calls.h"
#include "engine/commands/assignment.h"
#include "engine/commands/command.h"
#include "engine/commands/intents.h"
#include "engine/commands/keeper_client.h"
#include "engine/commands/slurm.h"
#include "engine/insist.h"
#include "engine/jobs/rows.h"

static bool changes_settings(const Pb__QueueChange *change) {
    return change->has_limit_case || change->has_rate_case || change->has_paused_case ||
           change->has_slurm_case || change->has_on_failure_case || change->has_assign_case ||
           change->has_concurrency_case;
}

const char *queue_change_check(const Pb__QueueChange *change) {
    if (!*change->name && (changes_settings(change) || change->remove))
        return "a change needs the name of a queue";
    if (change->remove && (changes_settings(change) || strcmp(change->name, DEFAULT_QUEUE) == 0))
        return "a queue that is removed takes no settings, and cannot be the default one";
    if (change->has_limit_case && (change->limit == 0 || change->limit > LIMIT_QUEUE_SLOTS))
        return "a queue's limit is from 1 to 10000; to start nothing, pause it";
    if (change->concurrency > LIMIT_CONCURRENCY)
        return "a queue's concurrency is at most 1000000, or 0 for no limit";
    if (change->rate > 0 && (change->period_ns == 0 || change->period_ns > LIMIT_DURATION))
        return "a rate's period is longer than zero, and at most 100 years";
    if (change->srun_arguments.len > 0 && !change->slurm)
        return "arguments for srun need `slurm`";
    if (change_assigns(change) && assign_check(change->assign))
        return assign_check(change->assign);
    if (change_assigns(change) && change->limit > assign_count(change->assign))
        return "the limit is above the number of values that the queue assigns";
    const char *cause = slurm_check(change->srun_arguments);
    return cause ? cause : name_check(change->name);
}

static int set_hook(Pb__QueueSettings *settings, const Pb__QueueChange *change) {
    AUTO_ARENA Arena scratch = {0};
    ProtobufCBinaryData caller = {0};

    if (change->on_failure.len > 0)
        caller = message_pack(&change->hook_caller->base, &scratch);
    if (scratch.failed || bytes_replace(&settings->hook_caller, caller) < 0)
        return -ENOMEM;
    return bytes_replace(&settings->on_failure, change->on_failure);
}

static int change_settings(JobQueue *queue, const Pb__QueueChange *change, bool is_new) {
    Pb__QueueSettings *settings = &queue->settings;

    if (change->has_on_failure_case && set_hook(settings, change) < 0)
        return -ENOMEM;
    if (change->has_slurm_case) {
        if (bytes_replace(&settings->srun_arguments, change->srun_arguments) < 0)
            return -ENOMEM;
        settings->slurm = change->slurm;
    }
    if (is_new && change->slurm)
        settings->limit = SLURM_QUEUE_LIMIT;
    if (change->has_limit_case)
        settings->limit = change->limit;
    if (change->has_assign_case && queue_set_assign(queue, bytes_of_string(change->assign)) < 0)
        return -ENOMEM;
    if (change_assigns(change) && change->limit == 0)
        settings->limit = assign_count(change->assign);
    if (change->has_rate_case) {
        settings->rate = change->rate;
        settings->period_ns = change->rate ? change->period_ns : 0;
    }
    if (change->has_concurrency_case)
        settings->concurrency = change->concurrency;
    if (change->has_paused_case)
        settings->paused = change->paused;
    if (settings->paused) /* of those that have yet to reach their programs */
        LIST_EACH(Command, command, &queue->running, running.link)
            if (!command->job.forced)
                keeper_withdraw(queue->engine, command_attempt(command));
    intents_withdraw(queue);
    queue_save(queue, SAVE_NOW);
    return 0;
}

int queue_change(Engine *engine, const Pb__QueueChange *change, Fault *fault) {
    bool is_new = !queue_find(engine, change->name);

    JobQueue *queue = queue_get(engine, change->name, fault);
    if (!queue)
        return -fault->number;
    return INSIST(change_settings(queue, change, is_new));
}

typedef struct Largest {
    const char *queue;
    ProtobufCBinaryData jobs_file;
    const StoredJob *job;
} Largest;

static bool is_kept_up_by(const StoredJob *job, ProtobufCBinaryData jobs_file) {
    return jobs_file.len > 0 && !job->schedule && !job->cancelling &&
           bytes_equal(job->spec->exec->jobs_file, jobs_file);
}

static void note_if_larger(void *item, void *context) {
    const StoredJob *job = item;
    Largest *largest = context;

    if (job->spec->exec->slots > 1 && !stored_has_ended(job) &&
        strcmp(job->spec->queue, largest->queue) == 0 && !is_kept_up_by(job, largest->jobs_file) &&
        (!largest->job || spec_slots(job->spec) > spec_slots(largest->job->spec)))
        largest->job = job;
}

int queue_check_jobs_fit(const JobQueue *queue, uint32_t limit, ProtobufCBinaryData jobs_file,
                         Fault *fault) {
    Largest largest = {.queue = queue->name, .jobs_file = jobs_file};

    if (limit < queue_limit(queue))
        map_each(&queue->engine->jobs, note_if_larger, &largest);
    if (!largest.job || spec_slots(largest.job->spec) <= limit)
        return 0;
    return fault_set(fault, EBUSY,
                     "job %" PRIu64 " needs %u slots of the queue \"%s\"; edit or cancel it first",
                     largest.job->id, spec_slots(largest.job->spec), queue->name);
}

static int check_new_limit(JobQueue *queue, const Pb__QueueChange *change, Fault *fault) {
    uint32_t limit =
        change_assigns(change) && !change->limit ? assign_count(change->assign) : change->limit;

    if (!change->has_assign_case && queue_assigns(queue) &&
        limit > assign_count((char *)queue->settings.assign.data))
        return fault_set(fault, EINVAL,
                         "the limit is above the number of values that the queue assigns");
    return limit > 0 ? queue_check_jobs_fit(queue, limit, bytes_of(NULL, 0), fault) : 0;
}

static int remove_queue(JobQueue *queue, Fault *fault) {
    if (queue_live_count(queue) > 0 || queue->schedules > 0)
        return fault_set(fault, EBUSY, "the queue \"%s\" has jobs that have not ended",
                         queue->name);
    if (!list_empty(&queue->workers))
        return fault_set(fault, EBUSY, "the queue \"%s\" has workers", queue->name);
    queue_remove(queue);
    return CALL_WRITES;
}

int call_queue(Engine *engine, Call *call, Fault *fault) {
    const Pb__QueueChange *change = call->spec->queue;
    JobQueue *queue = *change->name ? queue_find(engine, change->name) : NULL;
    bool is_new = *change->name && !queue;

    call->unstored = DONE_BUT_UNSTORED;
    if (change->remove)
        return queue ? remove_queue(queue, fault) : queue_unknown(change->name, fault);
    if (is_new && !changes_settings(change))
        return fault_set(fault, ENOENT,
                         "there is no queue named \"%s\"; a setting such as --limit makes it",
                         change->name);
    if (queue && check_new_limit(queue, change, fault) < 0)
        return -fault->number;
    if (changes_settings(change)) {
        if (queue_change(engine, change, fault) < 0)
            return -fault->number;
        queue = queue_find(engine, change->name);
    }
    totals_count_unsaved(engine);
    call->event.queues = queues_describe(engine, queue, &call->arena, &call->event.n_queues);
    return changes_settings(change) ? CALL_WRITES : CALL_DONE;
}
