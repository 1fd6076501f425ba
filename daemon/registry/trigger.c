#include "registry/trigger.h"

#include "job/checkpoint.h"
#include "proto/limits.h"
#include "registry/registry.h"
#include "registry/schedule.h"

enum {
    TRIGGER_ID = 1
};

typedef struct Trigger {
    Entry *entry;
    Scope *scope;
    Task begin;
    uint64_t due;     /* a timer's deadline, as it was before the event in hand */
    bool was_overdue; /* when this daemon took it up */
} Trigger;

const Pb__Job *trigger_spec(const Pb__Job *spec, Arena *arena) {
    ProtobufCBinaryData frame = spec_policies(spec)->trigger;
    const Pb__Job *trigger;

    return frames_next(&frame, &pb__job__descriptor, arena, &trigger) == 0 ? trigger : NULL;
}

static bool can_trigger(const Plan *plan) {
    const Pb__Job *spec = plan->steps[0]->spec;
    Pb__Job__KindCase kind = spec->kind_case;

    return plan->step_count == 1 && !spec->unref && !spec->has_timeout_case &&
           (kind == PB__JOB__KIND_TIMER || kind == PB__JOB__KIND_WATCH ||
            kind == PB__JOB__KIND_CONNECT || kind == PB__JOB__KIND_PID ||
            kind == PB__JOB__KIND_SIGNAL || kind == PB__JOB__KIND_ON);
}

int trigger_check(Scope *scope, const Step *step, Fault *fault) {
    Plan *plan;
    uint32_t bad_step;

    int r =
        plan_unpack(scope, step->spec->exec->trigger, step->caller, false, &plan, &bad_step, fault);
    if (r >= 0 && !can_trigger(plan))
        r = fault_set(fault, EINVAL,
                      "a trigger is one timer, watch, connect, pid, signal or on, with no timeout");
    plan_drop(plan);
    return r;
}

bool trigger_starts_at_once(const Entry *entry) {
    Arena arena = {0};

    if (!trigger_is_awaited(entry) || entry->trigger || entry_spec(entry)->exec->repeats)
        return false;
    const Pb__Job *spec = trigger_spec(entry_spec(entry), &arena);
    bool at_once =
        spec && (spec->kind_case == PB__JOB__KIND_TIMER || spec->kind_case == PB__JOB__KIND_PID);
    arena_free(&arena);
    return at_once;
}

/* ---- Its events ---- */

static const Job *trigger_job(const Trigger *trigger) {
    return trigger ? job_find(trigger->scope, TRIGGER_ID) : NULL;
}

uint64_t trigger_next_at(const Entry *entry) {
    const Job *job = trigger_job(entry->trigger);
    return job && job_spec(job)->kind_case == PB__JOB__KIND_TIMER ? checkpoint_of(job).deadline_at
                                                                  : 0;
}

static void conclude(Entry *entry, Pb__State verdict, const char *reason) {
    entry->progress.triggered = true;
    entry->progress.verdict = verdict;
    entry_explain(entry, reason);
    entry_save(entry, SAVE_NOW);
    entry_unsettle(entry);
}

static bool was_missed(const Trigger *trigger, const Pb__Event *event) {
    return trigger->due && (event->missed > 0 || trigger->was_overdue ||
                            trigger->due + LIMIT_LATENESS < clock_read(CLOCK_REALTIME));
}

static void on_event(void *owner, const Pb__Event *event, bool plain) {
    Trigger *trigger = owner;
    Entry *entry = trigger->entry;
    const Pb__Exec *exec = entry_spec(entry)->exec;
    ProtobufCBinaryData firing = event->path.len > 0 ? event->path : event->data;

    if (entry->progress.triggered)
        return;
    if (event->status != PB__STATUS__STATUS_OK) {
        conclude(entry, PB__STATE__STATE_FAILED, event->error ? event->error->message : NULL);
        return;
    }

    bool skip = exec->missed == PB__MISSED__MISSED_SKIP && was_missed(trigger, event);
    trigger->was_overdue = false;
    entry->progress.missed += event->missed + skip;
    if (!exec->repeats) {
        if (entry_keep(&entry->progress.firing, firing) < 0)
            scope_fail(trigger->scope, -ENOMEM);
        else
            conclude(entry, skip ? PB__STATE__STATE_SKIPPED : 0,
                     skip ? "its time was missed" : NULL);
        return;
    }

    if (!skip && schedule_fire(entry, job_spec(trigger_job(trigger))->kind_case, firing) < 0)
        scope_fail(trigger->scope, -ENOMEM);
    else if (event->last)
        conclude(entry, PB__STATE__STATE_OK, NULL);
    trigger->due = trigger_next_at(entry);
}

static void on_changed(void *owner, uint64_t id) {
    Trigger *trigger = owner;

    if (!trigger->scope->lane.turning) /* the clock was stepped, and a deadline may have moved */
        trigger->due = trigger_next_at(trigger->entry);
    entry_save(trigger->entry, SAVE_SOON);
}

static const Pb__Exec *command_of(void *owner) {
    const Trigger *trigger = owner;
    return entry_spec(trigger->entry)->exec;
}

static void on_turn_done(void *owner) {
    Trigger *trigger = owner;
    Entry *entry = trigger->entry;
    Fault why;

    if (trigger->scope->failure) {
        fault_system(&why, -trigger->scope->failure, "the daemon cannot keep its trigger");
        conclude(entry, PB__STATE__STATE_FAILED, why.message);
    }
    if (entry->progress.triggered)
        trigger_stop(entry);
}

/* ---- Starting and stopping ---- */

static int start_job(Trigger *trigger, Step *step) {
    Entry *entry = trigger->entry;
    const Pb__Checkpoint *checkpoint = &(Pb__Checkpoint)PB__CHECKPOINT__INIT;
    bool fresh = entry->progress.checkpoint.len == 0;
    Arena arena = {0};

    int r = fresh ? 0
                  : message_unpack(entry->progress.checkpoint, &pb__checkpoint__descriptor, &arena,
                                   &checkpoint);
    if (r == 0)
        checkpoint_restore(trigger->scope, step, TRIGGER_ID, checkpoint);
    arena_free(&arena);
    trigger->due = trigger_next_at(entry);
    trigger->was_overdue = !fresh && trigger->due < clock_read(CLOCK_REALTIME);
    if (r == 0 && fresh)
        r = schedule_run_now(entry);
    return r;
}

static void begin(Task *task) {
    Trigger *trigger = CONTAINER_OF(task, Trigger, begin);
    const Template *template = trigger->entry->template;
    Plan *plan = NULL;
    Fault fault;

    int r = template_unpack(template, template->spec->exec->trigger, trigger->scope, &plan, &fault);
    if (r == 0)
        r = start_job(trigger, plan->steps[0]);
    plan_drop(plan);
    if (r != 0)
        scope_fail(trigger->scope, r);
}

/* It listens from here on, so that nothing which follows the answer to an add is missed. */
void trigger_start(Entry *entry) {
    static const ScopeHooks hooks = {
        .event = on_event, .turn_done = on_turn_done, .changed = on_changed, .command = command_of};

    if (entry->trigger || entry->registry->closing)
        return;
    Trigger *trigger = malloc(sizeof(*trigger));
    Scope *scope = trigger ? scope_new(entry->registry->runtime, &hooks, trigger) : NULL;
    if (!scope) {
        free(trigger);
        conclude(entry, PB__STATE__STATE_FAILED, "the daemon has no memory for its trigger");
        return;
    }
    *trigger = (Trigger){.entry = entry, .scope = scope, .begin.run = begin};
    entry->trigger = trigger;
    lane_call(&scope->lane, &trigger->begin);
}

void trigger_stop(Entry *entry) {
    if (!entry->trigger)
        return;
    scope_close(entry->trigger->scope);
    free(entry->trigger);
    entry->trigger = NULL;
}

void trigger_save(Entry *entry, StoreRequest *request) {
    const Job *job = trigger_job(entry->trigger);
    if (!job)
        return;

    Pb__Checkpoint checkpoint = checkpoint_of(job);
    Value packed = store_pack(request, &checkpoint.base);
    if (entry_keep(&entry->progress.checkpoint, value_as_blob(packed)) < 0)
        fault_system(&request->fault, ENOMEM, "cannot use the store");
}
