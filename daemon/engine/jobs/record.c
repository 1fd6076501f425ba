#include "engine/jobs/record.h"

#include "engine/jobs/arguments.h"
#include "engine/jobs/dependencies.h"
#include "engine/jobs/pause.h"
#include "engine/jobs/state.h"
#include "engine/jobs/trigger.h"
#include "proto/surroundings.h"

/* ---- From its spec ---- */

static void add_watch(Pb__Record *record, const Pb__Watch *watch) {
    record->has_recursive_case = PB__RECORD__HAS_RECURSIVE_RECURSIVE;
    record->recursive = watch->recursive;
    record->debounce_ns = watch->debounce_ns;
    record->ignore = watch->ignore;
    record->n_ignore = watch->n_ignore;
    record->editor_files = watch->editor_files;
    record->only = watch->only;
    record->n_only = watch->n_only;
    record->gitignore = watch->gitignore;
    record->per_file = watch->per_file;
}

static void add_trigger(Pb__Record *record, const StoredJob *job, Arena *arena) {
    const Pb__Exec *exec = job->spec->exec;
    ProtobufCBinaryData frame = exec->trigger;
    const Pb__Job *trigger;

    if (frames_next(&frame, &pb__job__descriptor, arena, &trigger) < 0)
        return;
    record->now = exec->now;
    record->missed = job->trigger->missed;
    if (exec->repeats) {
        record->has_overlap_case = PB__RECORD__HAS_OVERLAP_OVERLAP;
        record->overlap = exec->overlap;
    }
    if (trigger->kind_case == PB__JOB__KIND_TIMER) {
        record->has_when_missed_case = PB__RECORD__HAS_WHEN_MISSED_WHEN_MISSED;
        record->when_missed = exec->missed;
        record->tz = trigger->timer->tz;
    } else if (trigger->kind_case == PB__JOB__KIND_WATCH) {
        add_watch(record, trigger->watch);
    }
}

static void add_parents(Pb__Record *record, const Spec *spec, Arena *arena) {
    record->after = arena_alloc(arena, spec_parent_count(spec) * sizeof(*record->after));
    if (!record->after)
        return;
    for (; record->n_after < spec_parent_count(spec); record->n_after++)
        record->after[record->n_after] = spec_parent(spec, record->n_after);
    record->after_any = record->after + spec->after.count;
    record->n_after_any = spec->after_any.count;
}

static void add_policies(Pb__Record *record, const Pb__Exec *exec, Arena *arena) {
    record->on_failure = bytes_copy(arena, exec->on_failure);
    record->on_success = bytes_copy(arena, exec->on_success);
    record->mail = arena_copy_string(arena, exec->mail);
    record->clean_env = exec->clean_env;
    record->stop_signal = arena_copy_string(arena, exec->stop_signal);
    record->merge = exec->merge;
    record->slots = exec->slots;
    record->memory = exec->memory;
    record->jitter_ns = exec->jitter_ns;
    record->jobs_file = bytes_copy(arena, exec->jobs_file);
    record->hook_of = exec->hook_of;
    if (exec->restart) {
        record->has_restart_case = PB__RECORD__HAS_RESTART_RESTART;
        record->restart = exec->restart;
        record->retry = 0;
    }
    if (exec->has_grace_case) {
        record->has_grace_case = PB__RECORD__HAS_GRACE_GRACE_NS;
        record->grace_ns = exec->grace_ns;
    }
}

static void add_command(Pb__Record *record, const StoredJob *job, Arena *arena) {
    const Pb__Exec *exec = job->spec->exec;

    record->argv = arguments_of(job, arena, &record->n_argv);
    record->output = output_of(job, arena);
    record->timeout_ns = exec->timeout_ns;
    record->trigger = bytes_copy(arena, exec->trigger_label);
    add_policies(record, exec, arena);
    if (job->trigger)
        add_trigger(record, job, arena);
}

static void add_spec(Pb__Record *record, const StoredJob *job, Arena *arena) {
    RetryPolicy policy = retry_policy(job->spec);

    record->kind = (char *)job->type->name;
    record->name = arena_copy_string(arena, job->name);
    record->queue = arena_copy_string(arena, job->spec->queue);
    record->priority = job->spec->priority;
    record->retry = policy.retries;
    if (policy.retries > 0 || job->spec->exec->has_backoff_case || job->type->members) {
        record->has_backoff_case = PB__RECORD__HAS_BACKOFF_BACKOFF_NS;
        record->backoff_ns = policy.backoff;
    }
    if (job->spec->job->kind_case == PB__JOB__KIND_EXEC)
        add_command(record, job, arena);
    if (stored_parent_count(job) > 0)
        add_parents(record, job->spec, arena);
    if (job->type->members) {
        record->on_failure = bytes_copy(arena, job->spec->job->put->on_failure);
        record->on_success = bytes_copy(arena, job->spec->job->put->on_success);
    }
}

/* ---- From its progress ---- */

static void add_progress(Pb__Record *record, const StoredJob *job) {
    record->state = job->state;
    record->attempt = job->attempts;
    record->started_at = job->outcome.started_at;
    record->ran_ns = job->outcome.ran_ns;
    record->ended_at = job->ended_at;
    record->log_size = job->log_size;
    record->log_cut = job->outcome.log_cut;
    record->log_expired = job->log_expired;
    record->schedule = job->schedule;
    record->attached = job->attached;
    record->paused = job->paused;
    record->paused_until_at = pause_until_at(job);
    if (job->outcome.exit_code != NO_EXIT_CODE) {
        record->has_exit_code_case = PB__RECORD__HAS_EXIT_CODE_EXIT_CODE;
        record->exit_code = job->outcome.exit_code;
        record->signal = job->outcome.signal;
    }
}

static void explain_waiting(const StoredJob *job, Pb__Record *record, Fault *why) {
    if (!stored_has_begun(job) && dependencies_first_unmet(job)) {
        dependencies_explain(job, why);
    } else if (trigger_is_awaited(job)) {
        fault_set(why, 0, "%.*s", BYTES_ARGS(job->spec->exec->trigger_label));
        record->next_at = job->paused && job->spec->exec->repeats ? 0 : trigger_next_at(job);
    }
}

static void add_running(const StoredJob *job, Pb__Record *record) {
    uint64_t now = time_of_day(), started_at = job->outcome.started_at;

    record->attempt = job->attempts + 1;
    record->started_at = started_at;
    record->ran_ns = started_at && now > started_at ? now - started_at : 0;
    record->has_exit_code_case = PB__RECORD__HAS_EXIT_CODE__NOT_SET;
    record->signal = 0;
    record->log_cut = false;
}

void record_add_live(const StoredJob *job, Pb__Record *record, Fault *why, Arena *arena) {
    if (job->state == PB__STATE__STATE_WAITING)
        explain_waiting(job, record, why);
    else if (job->state == PB__STATE__STATE_RUNNING)
        add_running(job, record);
    if (job->cancelling && !*why->message)
        fault_set(why, 0, "being cancelled");
    else if (job->restarting)
        fault_set(why, 0, "being restarted");
    else if (job->paused)
        fault_set(why, 0, "paused");
}

static int add_directory(Pb__Record *record, const StoredJob *job, Arena *arena, Fault *fault) {
    AUTO_ARENA Arena scratch = {0};
    const Pb__Caller *caller;

    if (job->removed) /* its spec may have left the store */
        return 0;
    int r = spec_read_caller(job->spec, &scratch, &caller, fault);
    if (r < 0)
        return r;
    record->directory =
        bytes_copy(arena, surroundings_directory(job->spec->exec, caller, &scratch));
    if (job->spec->job->kind_case == PB__JOB__KIND_EXEC)
        record->stdin_size = job->spec->body_size;
    record->env = arena_alloc(arena, job->spec->exec->n_env * sizeof(*record->env));
    for (; record->env && record->n_env < job->spec->exec->n_env; record->n_env++)
        record->env[record->n_env] = bytes_copy(arena, job->spec->exec->env[record->n_env]);
    return 0;
}

static void add_job(Pb__Record *record, const StoredJob *job, Arena *arena) {
    Fault why;

    *why.message = '\0';
    add_progress(record, job);
    if (!stored_has_ended(job))
        record_add_live(job, record, &why, arena);
    else if (job->reason)
        fault_set(&why, 0, "%s", job->reason);
    job->type->describe(job, record, &why, arena);
    record->reason = arena_copy_string(arena, why.message);
}

int record_of(const StoredJob *job, uint64_t id, bool whole, Arena *arena, Pb__Record **ret,
              Fault *fault) {
    int r = 0;

    Pb__Record *record = arena_alloc(arena, sizeof(*record));
    if (!record)
        return out_of_memory(fault, "describe the job");
    pb__record__init(record);
    record->id = id;
    record->added_at = job->added_at;
    add_spec(record, job, arena);
    if (job->type->members) {
        r = job->type->members->describe(job, id, whole, record, arena, fault);
    } else {
        add_job(record, job, arena);
        if (whole)
            r = add_directory(record, job, arena, fault);
    }
    if (r == 0 && arena->failed)
        r = out_of_memory(fault, "describe the job");
    *ret = record;
    return r;
}
