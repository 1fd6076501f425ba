#include "registry/record.h"

#include <inttypes.h>

#include "registry/command.h"
#include "registry/registry.h"
#include "registry/schedule.h"
#include "registry/stored_plan.h"
#include "registry/trigger.h"

/* Copies into an arena, and remembers if that ever failed. */
typedef struct Copier {
    Arena *arena;
    bool failed;
} Copier;

static void *copy(Copier *copier, const void *bytes, size_t size) {
    void *copied = arena_copy(copier->arena, bytes, size);
    copier->failed |= !copied;
    return copied;
}

static char *copy_string(Copier *copier, const char *string) {
    return *string ? copy(copier, string, strlen(string) + 1) : "";
}

static ProtobufCBinaryData copy_bytes(Copier *copier, ProtobufCBinaryData bytes) {
    return bytes.len ? bytes_of(copy(copier, bytes.data, bytes.len), bytes.len) : bytes;
}

static void add_watch(Pb__Record *record, const Pb__Watch *watch) {
    record->has_recursive_case = PB__RECORD__HAS_RECURSIVE_RECURSIVE;
    record->recursive = watch->recursive;
    record->debounce_ns = watch->debounce_ns;
    record->ignore = watch->ignore;
    record->n_ignore = watch->n_ignore;
    record->editor_files = watch->editor_files;
}

static void add_trigger(Pb__Record *record, const Pb__Job *spec, Copier *copier) {
    const Pb__Job *trigger = trigger_spec(spec, copier->arena);
    const Pb__Exec *exec = spec->exec;

    if (!trigger) {
        copier->failed = true;
        return;
    }
    record->now = exec->now;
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

static void add_spec(Pb__Record *record, const Pb__Job *spec, Input input, Copier *copier) {
    const Pb__Exec *exec = spec_policies(spec);

    if (exec->each)
        record->name =
            (char *)placeholders_expand(bytes_of_string(exec->name), input, copier->arena).data;
    else
        record->name = copy_string(copier, spec_name(spec));
    if (spec_has_trigger(spec) && !record->schedule)
        add_trigger(record, spec, copier);
    if (exec->retry > 0 || exec->has_backoff_case) {
        record->has_backoff_case = PB__RECORD__HAS_BACKOFF_BACKOFF_NS;
        record->backoff_ns = backoff_delay(exec->has_backoff_case ? &exec->backoff_ns : NULL, 1);
    }
    record->trigger = copy_bytes(copier, exec->trigger_label);
    record->queue = copy_string(copier, spec_queue(spec));
    record->kind = (char *)entry_type_of(spec, record->schedule != 0)->name;
    if (spec->kind_case == PB__JOB__KIND_DETACH) {
        ProtobufCBinaryData title = copy_bytes(copier, spec->detach->title);
        record->argv = copy(copier, &title, sizeof(title));
        record->n_argv = 1;
    } else {
        record->argv = command_argv(exec, input, copier->arena, &record->n_argv);
    }
    record->priority = exec->priority;
    record->retry = exec->retry;
    record->timeout_ns = exec->timeout_ns;
    record->output = command_output(exec, input, copier->arena);
    record->n_after = record->schedule ? 0 : spec_parent_count(spec);
    record->after = arena_alloc(copier->arena, record->n_after * sizeof(*record->after));
    copier->failed |= !record->name || !record->argv || !record->output.data || !record->after;
    for (size_t i = 0; i < record->n_after && !copier->failed; i++)
        record->after[i] = reference_id(spec_parent(spec, i));
    if (record->n_after > 0 && !copier->failed) {
        record->after_any = record->after + exec->n_after;
        record->n_after_any = exec->n_after_any;
    }
}

static void add_progress(Pb__Record *record, const Pb__Progress *progress, Copier *copier) {
    record->state = progress->state;
    record->attempt = progress->attempts;
    record->reason = copy_string(copier, progress->reason);
    record->added_at = progress->added_at;
    record->started_at = progress->attempts || progress->runs ? progress->started_at : 0;
    record->ended_at = progress->ended_at;
    record->ran_ns = progress->ran_ns;
    record->log_size = progress->log_size;
    record->log_cut = progress->log_cut;
    record->log_expired = progress->log_expired;
    record->schedule = progress->schedule;
    record->runs = progress->runs;
    record->last_run = progress->last_run;
    record->skipped = progress->skipped;
    record->missed = progress->missed;
    record->attached = progress->attached;
    record->passed_through = progress->passed_through;
    if (progress->has_exit_code_case && progress->state != PB__STATE__STATE_RUNNING) {
        record->has_exit_code_case = PB__RECORD__HAS_EXIT_CODE_EXIT_CODE;
        record->exit_code = progress->exit_code;
        record->signal = progress->signal;
    }
}

/* ---- What only memory knows ---- */

static void explain_waiting(const Entry *entry, Pb__Record *record, Fault *why) {
    for (size_t i = 0; i < entry->edge_count && !entry_has_begun(entry); i++) {
        if (!entry->edges[i].unmet)
            continue;
        fault_set(why, 0, "after job %" PRIu64, edge_id(&entry->edges[i]));
        if (entry->unmet_edges > 1)
            fault_set(why, 0, "%s and %zu more", why->message, entry->unmet_edges - 1);
        return;
    }
    record->next_at = entry->progress.not_before_at ?: trigger_next_at(entry);
    if (entry->progress.cancelling)
        fault_set(why, 0, "being cancelled");
    else if (run_must_wait(entry))
        fault_set(why, 0, "after run %" PRIu64, schedule_current_run(entry->schedule)->id);
    else if (trigger_is_awaited(entry))
        fault_set(why, 0, "%.*s", BYTES_ARGS(record->trigger));
    else if (entry->progress.failures > 0)
        fault_set(why, 0, "back-off before retry %u of %u", entry->progress.failures,
                  record->retry);
}

static void explain_queued(const Entry *entry, Pb__Record *record, Fault *why) {
    const Registry *registry = entry->registry;
    const JobQueue *queue = entry->queue;
    uint64_t running = queue->counts[PB__STATE__STATE_RUNNING];

    if (queue->settings.paused) {
        fault_set(why, 0, "the queue is paused");
    } else if (running >= queue_limit(queue)) {
        fault_set(why, 0, "the queue is at its limit of %u", queue_limit(queue));
    } else if (registry->commits.fault.number) {
        *why = registry->commits.fault;
    } else if (registry->runner.fault.number) {
        *why = registry->runner.fault;
    } else if (queue->settings.rate) {
        fault_set(why, 0, "the queue is at its rate");
    } else {
        fault_set(why, 0, "about to start");
    }
}

static void add_live(Pb__Record *record, const Entry *entry, Copier *copier) {
    Fault why;

    *why.message = '\0';
    if (record->state == PB__STATE__STATE_WAITING) {
        explain_waiting(entry, record, &why);
    } else if (record->state == PB__STATE__STATE_QUEUED) {
        explain_queued(entry, record, &why);
    } else {
        uint64_t now = clock_read(CLOCK_REALTIME), started_at = entry->progress.started_at;
        record->attempt++;
        record->pid = entry->pid;
        record->slot = entry->slot;
        record->started_at = started_at;
        record->ran_ns = started_at && now > started_at ? now - started_at : 0;
        record->log_cut = false;
        if (entry->progress.cancelling)
            fault_set(&why, 0, "being cancelled");
    }
    record->reason = copy_string(copier, why.message);
}

/* A schedule shows as the run that it has in hand. */
static void add_current_run(Pb__Record *record, const Entry *run, Copier *copier) {
    Pb__Record current = PB__RECORD__INIT;

    current.state = record->state = run->progress.state;
    current.retry = record->retry;
    add_live(&current, run, copier);
    if (current.state == PB__STATE__STATE_RUNNING) {
        record->has_exit_code_case = PB__RECORD__HAS_EXIT_CODE__NOT_SET;
        record->signal = 0;
        record->pid = current.pid;
        record->started_at = current.started_at;
        record->ran_ns = current.ran_ns;
    } else {
        record->reason = current.reason;
        record->next_at = current.next_at ?: record->next_at;
    }
}

/* ---- Whole records ---- */

static Pb__Record *record_new(uint64_t id, const Pb__Job *spec, Input input,
                              const Pb__Progress *progress, Copier *copier) {
    Pb__Record *record = copy(copier, &(Pb__Record)PB__RECORD__INIT, sizeof(*record));
    if (!record)
        return NULL;
    record->id = id;
    add_progress(record, progress, copier);
    add_spec(record, spec, input, copier);
    return copier->failed ? NULL : record;
}

Pb__Record *record_of_entry(const Entry *entry, bool whole, Arena *arena) {
    Copier copier = {.arena = arena};

    Pb__Record *record =
        record_new(entry->id, entry_spec(entry), entry_input(entry), &entry->progress, &copier);
    if (record && whole)
        record->directory = copy_bytes(&copier, entry->template->origin->directory);
    if (record && whole && entry_type(entry) != &plan_type)
        record->stdin_size = entry->template->body.len;
    if (record && !entry_has_ended(entry))
        add_live(record, entry, &copier);
    if (record && schedule_current_run(entry))
        add_current_run(record, schedule_current_run(entry), &copier);
    if (record && entry->echoes > 0 && *entry->progress.reason)
        record->reason = copy_string(&copier, entry->progress.reason);
    return copier.failed ? NULL : record;
}

int record_of_row(Registry *registry, const Value *columns, Arena *arena, Pb__Record **ret) {
    uint64_t id = columns[COLUMN_ID].integer;
    const Pb__Progress *progress;
    const Pb__Job *spec;

    const Entry *entry = entry_by_id(registry, id);
    if (entry) {
        *ret = entry->removed ? NULL : record_of_entry(entry, false, arena);
        return *ret || entry->removed ? 0 : -ENOMEM;
    }

    int r = spec_unpack(value_as_blob(columns[COLUMN_SPEC]), arena, &spec)
                ?: message_unpack(value_as_blob(columns[COLUMN_PROGRESS]),
                                  &pb__progress__descriptor, arena, &progress);
    if (r != 0)
        return r;
    Input input = spec_input(spec, value_as_blob(columns[COLUMN_INPUT]),
                             id - columns[COLUMN_SPEC_ID].integer);
    *ret = record_new(id, spec, input, progress, &(Copier){.arena = arena});
    return *ret ? 0 : -ENOMEM;
}

static Pb__QueueStatus *record_of_queue(const JobQueue *queue, Arena *arena) {
    Copier copier = {.arena = arena};
    Pb__QueueStatus status = PB__QUEUE_STATUS__INIT;

    status.name = copy_string(&copier, queue->name);
    status.limit = queue_limit(queue);
    status.only_messages = queue_has_only_messages(queue);
    status.rate = queue->settings.rate;
    status.period_ns = queue->settings.period_ns;
    status.paused = queue->settings.paused;
    status.slurm = queue->settings.slurm;
    status.srun_arguments = copy_bytes(&copier, queue->settings.srun_arguments);
    status.waiting = queue_count(queue, PB__STATE__STATE_WAITING);
    status.queued = queue_count(queue, PB__STATE__STATE_QUEUED);
    status.running = queue_count(queue, PB__STATE__STATE_RUNNING);
    status.ended = queue->ended;
    return copier.failed ? NULL : copy(&copier, &status, sizeof(status));
}

Pb__QueueStatus **records_of_queues(const Registry *registry, const JobQueue *only, Arena *arena,
                                    size_t *ret_count) {
    Pb__QueueStatus **statuses = arena_alloc(arena, registry->queue_count * sizeof(*statuses));
    size_t count = 0;

    if (!statuses)
        return NULL;
    LIST_EACH(JobQueue, queue, &registry->queues, link)
        if ((only ? queue == only : *queue->name != '\0') &&
            !(statuses[count++] = record_of_queue(queue, arena)))
            return NULL;
    *ret_count = count;
    return statuses;
}
