#include "kinds/stored/trigger.h"

#include "job/checkpoint.h"
#include "job/plan_unpack.h"
#include "kinds/watch/hot_folder.h"
#include "proto/placeholders.h"

#define SEND_AGAIN (10 * NS_PER_MS)

/* From then on the times of files tell a watch what it has missed: their clock has ticked. */
#define LONGEST_FIRST_WAIT (12 * NS_PER_MS)

enum {
    MOST_REPORTS = 256, /* on their way, before it stands still */
    HOLD_FOR_ENGINE = 1,
};

typedef struct ArmedTrigger {
    uint64_t job, serial;
    Runtime *runtime;
    Scope *scope;       /* NULL once it has no more to give */
    const Order *order; /* while it begins */
    Pb__Exec command;
    HotFolder *hot_folder; /* or NULL */
    Task begin;
    uint64_t due;     /* a timer's deadline, as it was before the event in hand */
    bool was_overdue; /* when this daemon took it up */
    bool is_done;

    /* For the next report. */
    Arena arena;
    Buffer firings, sightings;
    const char *failure;
    Timer send;
    unsigned reports;
} ArmedTrigger;

typedef struct SentReport {
    TriggerReport report;
    Runtime *runtime;
    Arena arena;
} SentReport;

static bool can_trigger(const Plan *plan) {
    const Pb__Job *spec = plan->steps[0]->spec;
    Pb__Job__KindCase kind = spec->kind_case;

    return plan->step_count == 1 && !spec->unref && !spec->has_timeout_case &&
           (kind == PB__JOB__KIND_TIMER || kind == PB__JOB__KIND_WATCH ||
            kind == PB__JOB__KIND_CONNECT || kind == PB__JOB__KIND_PID ||
            kind == PB__JOB__KIND_SIGNAL || kind == PB__JOB__KIND_ON);
}

static bool is_shell(ProtobufCBinaryData program) {
    static const char *const shells[] = {"sh", "bash", "dash", "ksh", "zsh"};
    const uint8_t *slash = program.len > 0 ? memrchr(program.data, '/', program.len) : NULL;
    size_t start = slash ? (size_t)(slash + 1 - program.data) : 0;

    for (size_t i = 0; start < program.len && i < ARRAY_SIZE(shells); i++)
        if (bytes_equal(bytes_of(program.data + start, program.len - start),
                        bytes_of_string(shells[i])))
            return true;
    return false;
}

/* The shell need not come first: another program may start it. */
static const char *placeholder_in_script(const Pb__Exec *exec) {
    for (size_t i = 2; i < exec->n_argv; i++) {
        ProtobufCBinaryData flags = exec->argv[i - 1];
        bool is_script = is_shell(exec->argv[i - 2]) && flags.len > 1 && *flags.data == '-' &&
                         flags.data[flags.len - 1] == 'c';
        if (is_script && placeholders_first_of_text(exec->argv[i]))
            return placeholders_first_of_text(exec->argv[i]);
    }
    return NULL;
}

static int check_per_file(const Pb__Exec *exec, const Pb__Watch *watch, Fault *fault) {
    if (!exec->repeats || watch->count)
        return fault_set(fault, EINVAL, "`per_file` needs `repeats`, and takes no `count`");
    if (exec->overlap == PB__OVERLAP__OVERLAP_SKIP || exec->overlap == PB__OVERLAP__OVERLAP_RESTART)
        return fault_set(fault, EINVAL, "each file gets its run, so `overlap` is queue or allow");
    if (placeholder_in_script(exec))
        return fault_set(fault, EINVAL,
                         "%s in a shell's string would run a file's name as code; write \"$1\"",
                         placeholder_in_script(exec));
    return 0;
}

int trigger_check(Scope *scope, const Step *step, Fault *fault) {
    Plan *plan = NULL;
    uint32_t bad_step;

    int r =
        plan_unpack(scope, step->spec->exec->trigger, step->caller, false, &plan, &bad_step, fault);
    if (r == 0 && !can_trigger(plan))
        r = fault_set(fault, EINVAL,
                      "a trigger is one timer, watch, connect, pid, signal or on, with no timeout");
    else if (r == 0 && step->spec->exec->put &&
             plan->steps[0]->spec->kind_case != PB__JOB__KIND_TIMER)
        r = fault_set(fault, EINVAL, "the trigger of a schedule that puts is a timer");
    else if (r == 0 && trigger_is_per_file(plan->steps[0]->spec))
        r = check_per_file(step->spec->exec, plan->steps[0]->spec->watch, fault);
    plan_drop(plan);
    return r;
}

static const Job *job_of(const ArmedTrigger *trigger) {
    return trigger->scope ? job_find(trigger->scope, trigger->job) : NULL;
}

static uint64_t next_due(const ArmedTrigger *trigger) {
    const Job *job = job_of(trigger);
    return job ? checkpoint_of(job).deadline_at : 0;
}

/* ---- Reports ---- */

static void on_report_taken(Task *task) {
    SentReport *sent = CONTAINER_OF(task, SentReport, report.request.done);
    ArmedTrigger *trigger = map_find_id(&sent->runtime->triggers, sent->report.job);

    if (trigger && trigger->serial == sent->report.serial && trigger->reports-- == MOST_REPORTS &&
        trigger->scope)
        lane_release(&trigger->scope->lane, HOLD_FOR_ENGINE);
    buffer_free(&sent->report.firings);
    buffer_free(&sent->report.sightings);
    arena_free(&sent->arena);
    free(sent);
}

static void send_report(Task *task) {
    ArmedTrigger *trigger = CONTAINER_OF(task, ArmedTrigger, send.task);
    const Job *job = job_of(trigger);

    timer_stop(&trigger->send);
    SentReport *sent = malloc(sizeof(*sent));
    if (!sent) {
        loop_start_timer(&trigger->runtime->loop, &trigger->send, clock_now() + SEND_AGAIN);
        return;
    }
    *sent = (SentReport){.runtime = trigger->runtime, .arena = trigger->arena};
    sent->report = (TriggerReport){
        .request = {.type = REQUEST_TRIGGER, .done.run = on_report_taken},
        .job = trigger->job,
        .serial = trigger->serial,
        .firings = trigger->firings,
        .sightings = trigger->sightings,
        .has_checkpoint = job != NULL,
        .failure = trigger->failure,
    };
    if (job)
        sent->report.checkpoint = checkpoint_of(job);
    trigger->arena = (Arena){0};
    trigger->firings = trigger->sightings = (Buffer){0};
    trigger->failure = NULL;
    engine_submit(trigger->runtime->engine, &sent->report.request);
    if (++trigger->reports == MOST_REPORTS && trigger->scope)
        lane_hold(&trigger->scope->lane, HOLD_FOR_ENGINE);
}

static void note_failure(ArmedTrigger *trigger, const char *cause) {
    trigger->is_done = true;
    trigger->failure = arena_copy_string(&trigger->arena, cause);
    if (!trigger->failure)
        trigger->failure = "the daemon has no memory for its trigger";
}

/* ---- Its scope ---- */

static bool is_late(const ArmedTrigger *trigger, const Pb__Event *event) {
    return trigger->due && (event->missed > 0 || trigger->was_overdue ||
                            trigger->due + LIMIT_LATENESS < clock_read(CLOCK_REALTIME));
}

static void on_event(void *owner, const Pb__Event *event, bool plain) {
    ArmedTrigger *trigger = owner;

    if (trigger->is_done)
        return;
    if (event->status != PB__STATUS__STATUS_OK) {
        note_failure(trigger, event->error ? event->error->message : "");
        return;
    }
    Firing firing = {
        .data = bytes_copy(&trigger->arena, event->path.len > 0 ? event->path : event->data),
        .missed = event->missed,
        .late = is_late(trigger, event),
        .last = event->last};
    if (trigger->arena.failed || buffer_append(&trigger->firings, &firing, sizeof(firing)) < 0)
        scope_fail(trigger->scope, -ENOMEM);
    else
        trigger->is_done = event->last || !trigger->command.repeats;
    trigger->was_overdue = false;
    trigger->due = next_due(trigger);
}

static void on_changed(void *owner, uint64_t id) {
    ArmedTrigger *trigger = owner;

    if (!trigger->scope->lane.turning) /* the clock was stepped, and a deadline may have moved */
        trigger->due = next_due(trigger);
    loop_defer(&trigger->runtime->loop, &trigger->send.task);
}

static const Pb__Exec *command_of(void *owner) {
    return &((ArmedTrigger *)owner)->command;
}

static HotFolder *hot_folder_of(void *owner) {
    return ((ArmedTrigger *)owner)->hot_folder;
}

static void on_sighting(void *owner, Sighting sighting) {
    ArmedTrigger *trigger = owner;

    if (sighting_append(&trigger->sightings, &trigger->arena, sighting) < 0)
        scope_fail(trigger->scope, -ENOMEM);
    else if (!trigger->order) /* the first report waits until it listens */
        loop_defer(&trigger->runtime->loop, &trigger->send.task);
}

static void close_scope(ArmedTrigger *trigger) {
    hot_folder_close(trigger->hot_folder);
    trigger->hot_folder = NULL;
    scope_close(trigger->scope);
    trigger->scope = NULL;
}

static void on_turn_done(void *owner) {
    ArmedTrigger *trigger = owner;
    Fault why;

    if (trigger->scope->failure && !trigger->is_done) {
        fault_system(&why, -trigger->scope->failure, "the daemon cannot keep its trigger");
        note_failure(trigger, why.message);
    }
    if (trigger->is_done)
        close_scope(trigger);
    if (trigger->is_done ||
        (task_queued(&trigger->send.task) && !scope_awaits_setups(trigger->scope)))
        send_report(&trigger->send.task);
}

/* ---- Starting and stopping ---- */

static void begin(Task *task) {
    ArmedTrigger *trigger = CONTAINER_OF(task, ArmedTrigger, begin);
    const OrderDetails *details = trigger->order->details;
    const PlanStep *resumed =
        buffer_size(&details->steps) > 0 ? buffer_data(&details->steps) : NULL;
    Plan *plan;

    int r = plan_unpack_stored(trigger->scope, details->frames, details->caller, &plan);
    if (r != 0) {
        scope_fail(trigger->scope, r);
        return;
    }
    if (trigger_is_per_file(plan->steps[0]->spec))
        trigger->hot_folder =
            hot_folder_new(trigger->scope, (HotFolderOptions){.step = plan->steps[0],
                                                              .seen = &details->seen,
                                                              .runs_old_files = details->now,
                                                              .report = on_sighting,
                                                              .owner = trigger});
    /* It has its stored job's id, by which cron's ~ picks. */
    checkpoint_restore(trigger->scope, plan->steps[0], trigger->job,
                       resumed ? &resumed->checkpoint : &(Pb__Checkpoint)PB__CHECKPOINT__INIT);
    plan_drop(plan);
    trigger->due = next_due(trigger);
    trigger->was_overdue = resumed && trigger->due < clock_read(CLOCK_REALTIME);
    if (!resumed && scope_awaits_setups(trigger->scope))
        loop_start_timer(&trigger->runtime->loop, &trigger->send, clock_now() + LONGEST_FIRST_WAIT);
    else if (!resumed || resumed->checkpoint.deadline_at != trigger->due)
        loop_defer(&trigger->runtime->loop, &trigger->send.task);
}

static void keep_output(ArmedTrigger *trigger, Order *order) {
    if (bytes_replace(&trigger->command.output, order->details->output) < 0 && trigger->scope)
        scope_fail(trigger->scope, -ENOMEM);
}

int armed_trigger_start(Runtime *runtime, Order *order) {
    static const ScopeHooks hooks = {.event = on_event,
                                     .turn_done = on_turn_done,
                                     .changed = on_changed,
                                     .command = command_of,
                                     .hot_folder = hot_folder_of};

    ArmedTrigger *trigger = malloc(sizeof(*trigger));
    if (!trigger)
        return -ENOMEM;
    *trigger = (ArmedTrigger){
        .job = order->job,
        .serial = order->details->serial,
        .runtime = runtime,
        .scope = scope_new(runtime, &hooks, trigger),
        .order = order,
        .command = PB__EXEC__INIT,
        .begin.run = begin,
    };
    if (!trigger->scope || map_add(&runtime->triggers, trigger) < 0) {
        scope_close(trigger->scope);
        free(trigger);
        return -ENOMEM;
    }
    task_init(&trigger->send.task, send_report);
    trigger->command.repeats = order->details->repeats;
    keep_output(trigger, order);
    lane_call(&trigger->scope->lane, &trigger->begin);
    trigger->order = NULL;
    order_free(order);
    return 0;
}

void armed_trigger_set_output(Runtime *runtime, Order *order) {
    keep_output(map_find_id(&runtime->triggers, order->job), order);
    order_free(order);
}

void armed_trigger_stop(Runtime *runtime, uint64_t job) {
    ArmedTrigger *trigger = map_find_id(&runtime->triggers, job);

    map_remove(&runtime->triggers, trigger);
    close_scope(trigger);
    timer_stop(&trigger->send);
    arena_free(&trigger->arena);
    buffer_free(&trigger->firings);
    buffer_free(&trigger->sightings);
    free(trigger->command.output.data);
    free(trigger);
}
