#include "kinds/kinds.h"
#include "kinds/stored/operation.h"
#include "registry/record.h"
#include "registry/slurm.h"

typedef struct QueueJob {
    OperationJob base;
    Arena arena;
    Pb__QueueStatus **statuses;
    size_t count;
} QueueJob;

static bool changes_settings(const Pb__QueueChange *change) {
    return change->has_limit_case || change->has_rate_case || change->has_paused_case ||
           change->has_slurm_case;
}

static const char *validate(const Step *step) {
    const Pb__QueueChange *change = step->spec->queue;

    if (!*change->name && (changes_settings(change) || change->remove))
        return "a change needs the name of a queue";
    if (change->remove && (changes_settings(change) || strcmp(change->name, DEFAULT_QUEUE) == 0))
        return "a queue that is removed takes no settings, and cannot be the default one";
    if (change->has_limit_case && (change->limit == 0 || change->limit > LIMIT_QUEUE_SLOTS))
        return "a queue's limit is from 1 to 10000; to start nothing, pause it";
    if (change->rate > 0 && (change->period_ns == 0 || change->period_ns > LIMIT_DURATION))
        return "a rate's period is longer than zero, and at most 100 years";
    if (change->srun_arguments.len > 0 && !change->slurm)
        return "arguments for srun need `slurm`";
    return slurm_check(change->srun_arguments) ?: name_check(change->name);
}

static int change_settings(JobQueue *queue, const Pb__QueueChange *change, bool is_new) {
    Pb__QueueSettings *settings = &queue->settings;

    if (change->has_slurm_case) {
        if (entry_keep(&settings->srun_arguments, change->srun_arguments) < 0)
            return -ENOMEM;
        settings->slurm = change->slurm;
    }
    if (is_new && change->slurm)
        settings->limit = SLURM_QUEUE_LIMIT;
    if (change->has_limit_case)
        settings->limit = change->limit;
    if (change->has_rate_case) {
        settings->rate = change->rate;
        settings->period_ns = change->rate ? change->period_ns : 0;
    }
    if (change->has_paused_case)
        settings->paused = change->paused;
    if (settings->paused)
        runner_withdraw_starts(queue);
    queue_unmark(queue);
    queue_save(queue, SAVE_NOW);
    return 0;
}

static int remove_queue(Registry *registry, const char *name, Fault *fault) {
    JobQueue *queue = queue_find(registry, name);

    if (!queue)
        return fault_set(fault, ENOENT, "there is no queue named \"%s\"", name);
    if (!queue_is_empty(queue) || queue->schedules > 0)
        return fault_set(fault, EBUSY, "the queue \"%s\" has jobs that have not ended", name);
    if (!list_empty(&queue->mailbox.workers))
        return fault_set(fault, EBUSY, "the queue \"%s\" has workers", name);
    queue_remove(queue);
    return OPERATION_WRITES;
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    QueueJob *job = (QueueJob *)operation->job;
    const Pb__QueueChange *change = job_spec(operation->job)->queue;
    bool is_new = !queue_find(registry, change->name);
    JobQueue *queue = NULL;

    if (change->remove)
        return remove_queue(registry, change->name, fault);
    if (*change->name && is_new && !changes_settings(change))
        return fault_set(fault, ENOENT,
                         "there is no queue named \"%s\"; a setting such as --limit makes it",
                         change->name);
    if (*change->name) {
        if (queue_check_room(registry, change->name, fault) < 0)
            return -fault->number;
        queue = queue_get(registry, change->name);
    }
    if (queue && changes_settings(change) && change_settings(queue, change, is_new) < 0)
        return fault_system(fault, ENOMEM, "cannot change the queue");
    if (queue || !*change->name)
        job->statuses = records_of_queues(registry, queue, &job->arena, &job->count);
    if (!job->statuses)
        return fault_system(fault, ENOMEM, "cannot answer about the queues");

    if (queue && list_linked(&queue->dirty))
        return OPERATION_WRITES;
    job_finish(operation->job, QUEUE_POLL);
    return 0;
}

static void start(Job *job) {
    static const OperationType showing = {NULL, apply, .unstored = DONE_BUT_UNSTORED};
    static const OperationType changing = {NULL, apply, DONE_BUT_UNSTORED};
    operation_start(job, changes_settings(job_spec(job)->queue) ? &changing : &showing);
}

static bool report(Job *job, Pb__Event *event) {
    event->queues = ((QueueJob *)job)->statuses;
    event->n_queues = ((QueueJob *)job)->count;
    return true;
}

static void release(Job *job) {
    arena_free(&((QueueJob *)job)->arena);
}

const Kind queue_kind = {
    .size = sizeof(QueueJob),
    .has_effect = true,
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = operation_cancel,
    .release = release,
};
