#include "kinds/stored/stored_plan.h"

#include <stdio.h>

#include "job/checkpoint.h"
#include "job/plan_unpack.h"
#include "kinds/kinds.h"

#define REPORT_DELAY (10 * NS_PER_MS) /* so that the callbacks of a busy plan share a sync */
#define LARGEST_BACKLOG MIB
#define MOST_STEPS_WITHOUT_WHEEL 64 /* since there may be very many small plans */
#define LONGEST_REST (2 * NS_PER_S)

enum {
    HOLD_FOR_INTENT = 1,
    HOLD_FOR_BACKLOG = 2,
    HOLD_FOR_SHUTDOWN = 4,
};

/* It lasts until its last report has come back. */
typedef struct RunningPlan {
    uint64_t job;
    Runtime *runtime;
    Scope *scope; /* NULL once it has ended */
    Order *order; /* until it begins */
    Task begin, start_intended;
    uint64_t added_at;
    bool cancelled, idle, resting;

    /* Batches that wait for the disk: those that the report in flight has, and the later ones. */
    List intended, deferred;

    /* For the next report. */
    PlanPosition position;
    Buffer events, changed_ids;
    Pb__State state;
    char reason[128];
    bool has_news;
    Timer send;

    PlanReport report;
    bool in_flight;
    bool was_refused; /* its last report, at a shutdown */
} RunningPlan;

/* ---- Reports ---- */

/* An interval changes with each beat, so an id mostly comes many times in a row. */
static int describe_steps(RunningPlan *plan, Buffer *steps) {
    const uint64_t *ids = buffer_data(&plan->changed_ids);

    for (size_t i = 0; i < buffer_size(&plan->changed_ids) / sizeof(*ids); i++) {
        if (i > 0 && ids[i] == ids[i - 1])
            continue;
        const Job *job = job_find(plan->scope, ids[i]);
        PlanStep step = {.id = ids[i], .ended = !job};
        if (job)
            step.checkpoint = checkpoint_of(job);
        if (job && job->batch->deferred && kind_needs_intent(job->batch->kind) && !plan->resting)
            step.checkpoint.begun = true;
        if (buffer_append(steps, &step, sizeof(step)) < 0)
            return -ENOMEM;
    }
    return 0;
}

static void note_position(RunningPlan *plan) {
    plan->position.last_step_id = plan->scope->last_id;
    plan->position.iteration = plan->scope->lane.iteration;
    plan->position.uncaught = plan->scope->uncaught;
}

/* Others learn from a report that a step has started, so a watch must listen by then. */
static void send_report(Task *task) {
    RunningPlan *plan = CONTAINER_OF(task, RunningPlan, send.task);
    PlanReport *report = &plan->report;

    if (plan->in_flight || !plan->has_news ||
        (plan->scope && (plan->scope->failure || scope_awaits_setups(plan->scope))))
        return;
    if (plan->scope && describe_steps(plan, &report->steps) < 0) {
        buffer_free(&report->steps);
        scope_fail(plan->scope, -ENOMEM);
        return;
    }
    if (plan->scope)
        note_position(plan);
    if (!plan->resting)
        list_splice(&plan->intended, &plan->deferred);
    report->position = plan->position;
    report->events = plan->events;
    report->state = plan->state;
    plan->events = (Buffer){0};
    buffer_clear(&plan->changed_ids);
    plan->has_news = false;
    plan->in_flight = true;
    engine_submit(plan->runtime->engine, &report->request);
}

static void send_soon(RunningPlan *plan) {
    Loop *loop = &plan->runtime->loop;

    if (!plan->scope ||
        plan->scope->lane.holds & (HOLD_FOR_INTENT | HOLD_FOR_BACKLOG | HOLD_FOR_SHUTDOWN)) {
        timer_stop(&plan->send);
        loop_defer(loop, &plan->send.task);
    } else if (!task_queued(&plan->send.task)) {
        loop_start_timer(loop, &plan->send, clock_now() + REPORT_DELAY);
    }
}

static bool has_backlog(const RunningPlan *plan) {
    return buffer_size(&plan->events) + buffer_size(&plan->changed_ids) > LARGEST_BACKLOG;
}

static void start_intended(Task *task) {
    RunningPlan *plan = CONTAINER_OF(task, RunningPlan, start_intended);
    scope_start_batches(plan->scope, &plan->intended);
}

static void plan_free(RunningPlan *plan) {
    timer_stop(&plan->send);
    buffer_free(&plan->events);
    buffer_free(&plan->changed_ids);
    map_remove(&plan->runtime->plans, plan);
    free(plan);
}

static void rest(RunningPlan *plan) {
    plan->resting = true;
    if (plan->scope)
        lane_hold(&plan->scope->lane, HOLD_FOR_SHUTDOWN);
}

static void on_report_stored(Task *task) {
    RunningPlan *plan = CONTAINER_OF(task, RunningPlan, report.request.done);

    buffer_free(&plan->report.events);
    buffer_free(&plan->report.steps);
    if (plan->report.was_refused) { /* at a shutdown: it will go on from the report before */
        plan->was_refused = true;
        rest(plan);
        return;
    }
    plan->in_flight = false;
    if (plan->report.state != PB__STATE__STATE_RUNNING) {
        plan_free(plan);
        return;
    }
    if (plan->scope && !plan->resting) {
        lane_call(&plan->scope->lane, &plan->start_intended);
        if (list_empty(&plan->deferred))
            lane_release(&plan->scope->lane, HOLD_FOR_INTENT);
        if (!has_backlog(plan))
            lane_release(&plan->scope->lane, HOLD_FOR_BACKLOG);
    }
    if (plan->has_news)
        send_soon(plan);
}

/* ---- Its scope ---- */

static void note_news(RunningPlan *plan, int result) {
    plan->has_news = true;
    if (result < 0)
        scope_fail(plan->scope, result);
    if (has_backlog(plan))
        lane_hold(&plan->scope->lane, HOLD_FOR_BACKLOG);
    send_soon(plan);
}

static void on_event(void *owner, const Pb__Event *event, bool plain) {
    RunningPlan *plan = owner;
    size_t before = buffer_size(&plan->events);
    Pb__Event kept = *event;

    kept.elapsed_ns = MAX(clock_read(CLOCK_REALTIME), plan->added_at) - plan->added_at;
    kept.cut |= kept.data.len > LIMIT_KEPT_DATA;
    kept.data.len = MIN(kept.data.len, LIMIT_KEPT_DATA);
    int r = frame_put(&plan->events, &kept.base);
    if (r == 0) {
        plan->position.events++;
        plan->position.event_bytes += buffer_size(&plan->events) - before - FRAME_HEADER;
    }
    note_news(plan, r);
}

static void on_changed(void *owner, uint64_t id) {
    RunningPlan *plan = owner;
    note_news(plan, buffer_append(&plan->changed_ids, &id, sizeof(id)));
}

static void on_idle(void *owner, uint64_t uncaught) {
    RunningPlan *plan = owner;

    plan->idle = true;
    plan->position.uncaught = uncaught;
}

/* A command is stored together with a note in its step, which must be on disk by then. */
static bool admit(void *owner, Batch *batch) {
    RunningPlan *plan = owner;

    if (list_empty(&plan->deferred) && list_empty(&plan->intended) &&
        !kind_needs_intent(batch->kind) && batch->kind != &exec_kind)
        return true;
    list_append(&plan->deferred, &batch->in_step);
    lane_hold(&plan->scope->lane, HOLD_FOR_INTENT);
    note_news(plan, 0);
    return false;
}

static void end(RunningPlan *plan, Pb__State state) {
    note_position(plan);
    scope_close(plan->scope);
    plan->scope = NULL;
    plan->state = state;
    plan->has_news = true;
    send_soon(plan);
}

static void on_turn_done(void *owner) {
    RunningPlan *plan = owner;

    if (plan->scope->failure) {
        snprintf(plan->reason, sizeof(plan->reason), "the daemon cannot keep its jobs: %s",
                 strerrordesc_np(-plan->scope->failure));
        end(plan, PB__STATE__STATE_FAILED);
    } else if (plan->idle && plan->cancelled) {
        end(plan, PB__STATE__STATE_CANCELLED);
    } else if (plan->idle && plan->position.uncaught > 0) {
        snprintf(plan->reason, sizeof(plan->reason), "a step failed or timed out with no catch");
        end(plan, PB__STATE__STATE_FAILED);
    } else if (plan->idle) {
        end(plan, PB__STATE__STATE_OK);
    } else if (plan->has_news) {
        send_soon(plan);
    }
}

/* ---- Beginning, or going on ---- */

/* Those that had begun come first, and timers by their deadlines. */
static int compare_steps(const void *left, const void *right) {
    const PlanStep *a = left, *b = right;

    if (a->checkpoint.begun != b->checkpoint.begun)
        return b->checkpoint.begun - a->checkpoint.begun;
    if (a->checkpoint.deadline_at != b->checkpoint.deadline_at)
        return a->checkpoint.deadline_at < b->checkpoint.deadline_at ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

static void restore_jobs(RunningPlan *plan, const Plan *steps, Buffer *saved) {
    PlanStep *jobs = buffer_data(saved);
    size_t count = buffer_size(saved) / sizeof(*jobs);

    plan->scope->uncaught = plan->position.uncaught;
    if (count > 0)
        qsort(jobs, count, sizeof(*jobs), compare_steps);
    for (size_t i = 0; i < count; i++)
        if (jobs[i].checkpoint.step < steps->step_count)
            checkpoint_restore(plan->scope, steps->steps[jobs[i].checkpoint.step], jobs[i].id,
                               &jobs[i].checkpoint);
}

static void set_going(RunningPlan *plan, const Plan *steps) {
    plan->scope->tell_idle = true;
    if (plan->position.begun) {
        restore_jobs(plan, steps, &plan->order->details->steps);
    } else if (!plan->cancelled) {
        plan->position.begun = true;
        scope_start_steps(plan->scope, steps->last_root, NULL);
    }
    if (plan->cancelled)
        scope_cancel_all(plan->scope, SWEEP_ALL);
}

static void begin(Task *task) {
    RunningPlan *plan = CONTAINER_OF(task, RunningPlan, begin);
    const OrderDetails *details = plan->order->details;
    Scope *scope = plan->scope;
    Plan *steps = NULL;

    int r = scope->owner ? plan_unpack_stored(scope, details->frames, details->caller, &steps)
                         : -ECANCELED;
    if (r == 0 && steps->step_count > MOST_STEPS_WITHOUT_WHEEL)
        r = lane_add_wheel(&scope->lane);
    if (r == 0)
        set_going(plan, steps);
    else
        scope_fail(scope, r);
    plan_drop(steps);
    order_free(plan->order);
    plan->order = NULL;
}

int stored_plan_start(Runtime *runtime, Order *order) {
    static const ScopeHooks hooks = {.event = on_event,
                                     .idle = on_idle,
                                     .turn_done = on_turn_done,
                                     .changed = on_changed,
                                     .admit = admit};
    const OrderDetails *details = order->details;

    RunningPlan *plan = malloc(sizeof(*plan));
    if (!plan)
        return -ENOMEM;
    *plan = (RunningPlan){
        .job = order->job,
        .runtime = runtime,
        .scope = scope_new(runtime, &hooks, plan),
        .order = order,
        .added_at = details->added_at,
        .cancelled = details->cancelled,
        .intended = LIST_INIT(plan->intended),
        .deferred = LIST_INIT(plan->deferred),
        .position = details->position,
        .state = PB__STATE__STATE_RUNNING,
        .report = {.request = {.type = REQUEST_PLAN, .done.run = on_report_stored},
                   .job = order->job,
                   .reason = plan->reason},
    };
    if (!plan->scope || map_add(&runtime->plans, plan) < 0) {
        scope_close(plan->scope);
        free(plan);
        return -ENOMEM;
    }
    task_init(&plan->begin, begin);
    task_init(&plan->start_intended, start_intended);
    task_init(&plan->send.task, send_report);
    plan->scope->stored_job = order->job;
    plan->scope->last_id = plan->position.last_step_id;
    plan->scope->lane.iteration = plan->position.iteration + 1;
    plan->scope->lane.drain_by_phase = details->drain_by_phase;
    lane_queue(&plan->scope->lane, QUEUE_POLL, &plan->begin);
    return 0;
}

void stored_plan_cancel(Runtime *runtime, uint64_t job) {
    RunningPlan *plan = map_find_id(&runtime->plans, job);

    if (!plan || !plan->scope)
        return;
    plan->cancelled = true;
    scope_cancel_all(plan->scope, SWEEP_ALL);
}

/* ---- Shutting down ---- */

typedef struct Resting {
    Timer timeout;
    bool is_done;
} Resting;

static bool has_effect_in_doubt(const RunningPlan *plan) {
    if (!plan->scope)
        return false;
    LIST_EACH(Batch, batch, &plan->scope->batches, in_scope)
        if (batch->started && kind_needs_intent(batch->kind))
            return true;
    return !list_empty(&plan->intended);
}

static void try_to_rest(void *item, void *context) {
    RunningPlan *plan = item;
    Resting *resting = context;

    if (!plan->resting && (!task_queued(&resting->timeout.task) || !has_effect_in_doubt(plan)))
        rest(plan);
    if (plan->has_news)
        send_report(&plan->send.task);
    if (!plan->was_refused && (!plan->resting || plan->in_flight || plan->has_news))
        resting->is_done = false;
}

static void on_timeout(Task *task) {
}

void stored_plans_rest(Runtime *runtime) {
    Resting resting;

    task_init(&resting.timeout.task, on_timeout);
    loop_start_timer(&runtime->loop, &resting.timeout, clock_now() + LONGEST_REST);
    do {
        resting.is_done = true;
        map_each(&runtime->plans, try_to_rest, &resting);
    } while (!resting.is_done && loop_iterate(&runtime->loop) == 0);
    timer_stop(&resting.timeout);
}
