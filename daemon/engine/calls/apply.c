/* Making the daemon match a jobs file. Once the plan stands, it is carried out whole. */
#include "engine/calls/apply.h"

#include "engine/calls/add.h"
#include "engine/calls/calls.h"
#include "engine/calls/queue_change.h"
#include "engine/commands/control.h"
#include "engine/insist.h"
#include "engine/jobs/lifecycle.h"
#include "engine/queue.h"
#include "proto/reference.h"

/* ---- Queues ---- */

static bool has_settings(const Pb__QueueSettings *settings, const Pb__QueueChange *change) {
    return settings->limit == change->limit && settings->rate == change->rate &&
           (!change->rate || settings->period_ns == change->period_ns) &&
           (!change->has_paused_case || settings->paused == change->paused) &&
           settings->concurrency == change->concurrency && settings->slurm == change->slurm &&
           bytes_equal(settings->srun_arguments, change->srun_arguments) &&
           bytes_equal(settings->on_failure, change->on_failure);
}

/* What the file leaves out goes back to its default, except a pause. */
static int apply_queue(const Applying *applying, Pb__QueueChange change, Fault *fault) {
    const JobQueue *queue = queue_find(applying->engine, change.name);

    if (!change.has_assign_case)
        change.assign = "";
    change.has_assign_case = PB__QUEUE_CHANGE__HAS_ASSIGN_ASSIGN;
    change.limit = applied_limit(&change);
    if (queue && has_settings(&queue->settings, &change) &&
        bytes_equal(queue->settings.assign, bytes_of_string(change.assign)))
        return 0;
    change.has_limit_case = PB__QUEUE_CHANGE__HAS_LIMIT_LIMIT;
    change.has_concurrency_case = PB__QUEUE_CHANGE__HAS_CONCURRENCY_CONCURRENCY;
    change.has_rate_case = PB__QUEUE_CHANGE__HAS_RATE_RATE;
    change.has_slurm_case = PB__QUEUE_CHANGE__HAS_SLURM_SLURM;
    change.has_on_failure_case = PB__QUEUE_CHANGE__HAS_ON_FAILURE_ON_FAILURE;
    change.hook_caller = (Pb__Caller *)applying->caller;
    return queue_change(applying->engine, &change, fault);
}

/* ---- Jobs ---- */

static int pin_nameless(Applying *applying, char **references, size_t count, Fault *fault) {
    for (size_t i = 0; i < count; i++) {
        AUTO_DROP StoredJob *parent = NULL;
        if (applying_find(applying, references[i], &parent, fault) < 0)
            return -fault->number;
        if (!parent || *parent->name || reference_id(references[i]))
            continue;
        char *id = arena_copy_string(&applying->arena, reference_of(parent->id).text);
        if (!id)
            return out_of_memory(fault, "add the job");
        references[i] = id;
    }
    return 0;
}

static int add_entry(const Applying *applying, Entry *entry, Fault *fault) {
    Pb__Job job = PB__JOB__INIT;
    Added added;

    job.kind_case = PB__JOB__KIND_EXEC;
    job.exec = entry->exec;
    job.exec->replace = true;
    int r = add_jobs(applying->engine, &job, applying->caller, false, &added, fault);
    if (r != 0)
        return r;
    added.first->refusable = false; /* if the commit fails, it stays with the other changes */
    stored_drop(entry->job);
    entry->job = stored_hold(added.first);
    return 0;
}

static int change_entry(const Applying *applying, const Entry *entry, Fault *fault) {
    Command *command = as_command(entry->job);
    bool is_service = entry->exec->restart || entry->job->spec->exec->restart;

    int r = change_job(entry->job, entry->exec, applying->caller, entry->differs, fault);
    if (r == 0 && command && is_service && entry->differs) {
        command_restart(command);
        command->retries = (Retries){0}; /* so it waits for its parents again */
    }
    return r;
}

static int apply_entry(Applying *applying, Entry *entry, Fault *fault) {
    Pb__Exec *exec = entry->exec;

    if (entry->outlook == ENTRY_STAYS)
        return 0;
    if (pin_nameless(applying, exec->after, exec->n_after, fault) < 0 ||
        pin_nameless(applying, exec->after_any, exec->n_after_any, fault) < 0)
        return -fault->number;
    if (entry->outlook == ENTRY_IS_NEW)
        return add_entry(applying, entry, fault);
    return change_entry(applying, entry, fault);
}

static int carry_out(Applying *applying, Fault *fault) {
    StoredJob **removed = buffer_data(&applying->removed);

    for (size_t i = 0; i < applying->apply->n_queues; i++)
        if (INSIST(apply_queue(applying, *applying->apply->queues[i], fault)) < 0)
            return -fault->number;
    for (size_t i = 0; i < applying->count; i++)
        if (INSIST(apply_entry(applying, applying->ordered[i], fault)) < 0)
            return -fault->number;
    applying->engine->stops_after_commit = true;
    for (size_t i = 0; i < buffer_size(&applying->removed) / sizeof(*removed); i++)
        stored_cancel(removed[i]);
    applying->engine->stops_after_commit = false;
    return 0;
}

/* ---- The answer ---- */

static void report(Call *call, Pb__Applied__Verb verb, const char *name, uint64_t job,
                   const char *skipped_for) {
    Pb__Applied applied = PB__APPLIED__INIT;

    applied.verb = verb;
    applied.name = arena_copy_string(&call->arena, name);
    applied.job = job;
    if (skipped_for)
        applied.skipped_for = arena_copy_string(&call->arena, skipped_for);
    call->event.applied[call->event.n_applied++] =
        arena_copy(&call->arena, &applied, sizeof(applied));
}

static bool is_reported(const Entry *entry) {
    return entry->differs || entry->outlook == ENTRY_IS_NEW;
}

/* Before anything changes, since it needs memory. New jobs have no ids yet. */
static int report_all(const Applying *applying, Call *call, Fault *fault) {
    StoredJob *const *removed = buffer_data(&applying->removed);
    size_t removed_count = buffer_size(&applying->removed) / sizeof(*removed);

    call->event.applied =
        arena_alloc(&call->arena, (applying->count + removed_count + 1) * sizeof(Pb__Applied *));
    if (!call->event.applied)
        return out_of_memory(fault, "list the changes");
    for (const Entry *entry = applying->entries; entry < applying->entries + applying->count;
         entry++)
        if (is_reported(entry))
            report(call,
                   entry->differs ? PB__APPLIED__VERB__VERB_UPDATE : PB__APPLIED__VERB__VERB_ADD,
                   entry->name, entry->outlook == ENTRY_IS_NEW ? 0 : entry->job->id,
                   entry->skipped_for);
    for (size_t i = 0; i < removed_count; i++)
        report(call, PB__APPLIED__VERB__VERB_REMOVE, removed[i]->name, removed[i]->id, NULL);
    return call->arena.failed ? out_of_memory(fault, "list the changes") : 0;
}

static void report_ids(const Applying *applying, Pb__Applied **applied) {
    for (size_t i = 0; i < applying->count; i++)
        if (is_reported(&applying->entries[i]))
            (*applied++)->job = applying->entries[i].job->id;
}

int call_apply(Engine *engine, Call *call, Fault *fault) {
    __attribute__((cleanup(applying_free)))
    Applying applying = {.engine = engine,
                         .apply = call->spec->apply,
                         .caller = call->caller,
                         .trigger_causes = call->trigger_causes};

    if (applying_plan(&applying, fault) < 0 || report_all(&applying, call, fault) < 0) {
        pb__event__init(&call->event);
        call->event.step = applying.step;
        return -fault->number;
    }
    if (applying.apply->dry_run)
        return CALL_DONE;
    if (carry_out(&applying, fault) < 0) { /* the store cannot be read */
        Fault cause = *fault;
        return fault_set(fault, cause.number, "only a part is done; apply it again: %s",
                         cause.message);
    }
    report_ids(&applying, call->event.applied);
    call->unstored = DONE_BUT_UNSTORED;
    return CALL_WRITES;
}
