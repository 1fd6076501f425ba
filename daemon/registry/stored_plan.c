#include "registry/stored_plan.h"

#include "job/checkpoint.h"
#include "registry/plan_journal.h"
#include "registry/registry.h"

#define LARGEST_JOURNAL MIB
#define MOST_STEPS_WITHOUT_WHEEL 64 /* since there may be very many small plans */
#define LONGEST_REST (2 * NS_PER_S)

enum {
    HOLD_FOR_MARK = 1,
    HOLD_FOR_JOURNAL = 2,
    HOLD_FOR_TAKING = 4, /* or the journal could grow as fast as a transaction takes it */
    HOLD_FOR_SHUTDOWN = 8,
};

typedef struct Restored {
    uint64_t id;
    Pb__Checkpoint checkpoint;
} Restored;

/* It lasts until the plan's end is on disk. */
typedef struct StoredPlan {
    Entry *entry;
    List link;
    Scope *scope; /* NULL once it has ended */
    Task begin;
    PlanJournal journal;
    List deferred; /* batches that wait for a mark */
    Task release;
    bool under_way; /* `begin` has run */
    bool marking, idle;

    Task load;
    StoreRequest request; /* for its checkpoints */
    const Statement *page;
    Buffer restored;
} StoredPlan;

static void keep_position(StoredPlan *plan) {
    Pb__Progress *progress = &plan->entry->progress;
    progress->last_step_id = plan->scope->last_id;
    progress->iteration = plan->scope->lane.iteration;
    progress->uncaught = plan->scope->uncaught;
}

/* ---- Ending ---- */

static void end(StoredPlan *plan, Pb__State state, const char *reason) {
    Entry *entry = plan->entry;

    if (plan->under_way)
        keep_position(plan);
    scope_close(plan->scope);
    plan->scope = NULL;
    plan->under_way = plan->idle = plan->marking = false;
    list_remove(&plan->link);
    buffer_free(&plan->restored);
    store_discard(&plan->request);

    entry->progress.begun = false;
    entry->progress.attempts++;
    entry->progress.ran_ns =
        MAX(clock_read(CLOCK_REALTIME), entry->progress.started_at) - entry->progress.started_at;
    entry->progress.has_exit_code_case = PB__PROGRESS__HAS_EXIT_CODE_EXIT_CODE;
    entry->progress.exit_code = state != PB__STATE__STATE_OK;
    entry_explain(entry, reason);
    entry_end(entry, state);
}

static void on_turn_done(void *owner) {
    StoredPlan *plan = owner;
    const Pb__Progress *progress = &plan->entry->progress;
    Fault why;

    if (plan->scope->failure) {
        fault_system(&why, -plan->scope->failure, "the daemon cannot keep its jobs");
        end(plan, PB__STATE__STATE_FAILED, why.message);
    } else if (plan->idle && progress->cancelling) {
        end(plan, PB__STATE__STATE_CANCELLED, NULL);
    } else if (plan->idle && progress->uncaught > 0) {
        end(plan, PB__STATE__STATE_FAILED, "a step failed or timed out with no catch");
    } else if (plan->idle) {
        end(plan, PB__STATE__STATE_OK, NULL);
    }
}

/* The `finally` lists still run. If it has yet to begin, it sees `cancelling` then. */
static void stop(Entry *entry) {
    scope_cancel_all(entry->plan->scope, SWEEP_ALL);
}

/* ---- Running ---- */

static void note(StoredPlan *plan, int result) {
    if (result < 0)
        scope_fail(plan->scope, result);
    if (plan_journal_size(&plan->journal) > LARGEST_JOURNAL)
        lane_hold(&plan->scope->lane, HOLD_FOR_JOURNAL);
    entry_save(plan->entry, plan->scope->lane.holds ? SAVE_NOW : SAVE_SOON);
}

static void on_event(void *owner, const Pb__Event *event, bool plain) {
    StoredPlan *plan = owner;
    note(plan, plan_journal_add_event(&plan->journal, &plan->entry->progress, event));
}

static void on_changed(void *owner, uint64_t id) {
    StoredPlan *plan = owner;
    note(plan, plan_journal_add_change(&plan->journal, id));
}

static void on_idle(void *owner, uint64_t uncaught) {
    StoredPlan *plan = owner;
    plan->idle = true;
    plan->entry->progress.uncaught = uncaught;
}

static bool admit(void *owner, Batch *batch) {
    StoredPlan *plan = owner;

    if (list_empty(&plan->deferred) && !kind_needs_mark(batch->kind))
        return true;
    list_append(&plan->deferred, &batch->in_step);
    lane_hold(&plan->scope->lane, HOLD_FOR_MARK);
    entry_save(plan->entry, SAVE_NOW);
    return false;
}

static void start_deferred(Task *task) {
    StoredPlan *plan = CONTAINER_OF(task, StoredPlan, release);

    scope_start_batches(plan->scope, &plan->deferred);
    plan->marking = false;
    lane_release(&plan->scope->lane, HOLD_FOR_MARK);
}

/* ---- Shutting down ---- */

static bool try_to_rest(StoredPlan *plan) {
    if (plan->marking)
        return false;
    LIST_EACH(Batch, batch, &plan->scope->batches, in_scope)
        if (batch->started && kind_needs_mark(batch->kind))
            return false;
    lane_hold(&plan->scope->lane, HOLD_FOR_SHUTDOWN);
    return true;
}

static void on_rest_over(Task *task) {
}

void stored_plans_rest(Registry *registry) {
    Timer patience;
    bool resting = false;

    task_init(&patience.task, on_rest_over);
    loop_start_timer(registry->loop, &patience, clock_now() + LONGEST_REST);
    do {
        resting = true;
        LIST_EACH(StoredPlan, plan, &registry->plans, link)
            resting &= try_to_rest(plan);
    } while (!resting && task_queued(&patience.task) && loop_iterate(registry->loop) == 0);
    timer_stop(&patience);
}

/* ---- Storing ---- */

/* Whether any of the journal is left. */
static bool take_journal(StoredPlan *plan, StoreRequest *request) {
    if (plan->under_way && !plan->marking)
        plan->marking = plan->scope->lane.holds & HOLD_FOR_MARK &&
                        !(plan->entry->registry->closing && try_to_rest(plan));
    return plan_journal_take(&plan->journal, plan->entry, plan->scope, plan->marking, request);
}

bool stored_plan_write_ahead(Entry *entry, StoreRequest *request) {
    StoredPlan *plan = entry->plan;

    while (plan && !entry->removed && take_journal(plan, request)) {
        if (registry_may_work(entry->registry))
            continue;
        if (plan->scope)
            lane_hold(&plan->scope->lane, HOLD_FOR_TAKING);
        return false;
    }
    return true;
}

static void write_rows(Entry *entry, StoreRequest *request) {
    StoredPlan *plan = entry->plan;

    if (!plan)
        return;
    while (take_journal(plan, request))
        continue;
    plan_journal_close(&plan->journal, entry, request);
    if (!entry->progress.begun)
        STORE_ADD(request, SQL_DELETE_STEPS, value_of_integer(entry->id), value_of_integer(0),
                  value_of_integer(INT64_MAX));
    if (plan->under_way)
        keep_position(plan);
    if (plan->scope)
        lane_release(&plan->scope->lane, HOLD_FOR_TAKING);
}

static void on_written(Entry *entry) {
    StoredPlan *plan = entry->plan;

    if (!plan)
        return;
    plan_journal_written(&plan->journal);
    if (plan->scope) {
        if (plan->marking)
            lane_call(&plan->scope->lane, &plan->release);
        lane_release(&plan->scope->lane, HOLD_FOR_JOURNAL);
    } else if (entry_has_ended(entry) && !list_linked(&entry->dirty)) {
        plan_journal_free(&plan->journal);
        free(plan);
        entry->plan = NULL;
    }
}

/* ---- Beginning, or going on ---- */

/* Those that had begun come first, and timers by their deadlines. */
static int compare_restored(const void *left, const void *right) {
    const Restored *a = left, *b = right;

    if (a->checkpoint.begun != b->checkpoint.begun)
        return b->checkpoint.begun - a->checkpoint.begun;
    if (a->checkpoint.deadline_at != b->checkpoint.deadline_at)
        return a->checkpoint.deadline_at < b->checkpoint.deadline_at ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

static void restore_jobs(StoredPlan *plan, const Plan *steps) {
    Restored *jobs = buffer_data(&plan->restored);
    size_t count = buffer_size(&plan->restored) / sizeof(*jobs);

    plan->scope->uncaught = plan->entry->progress.uncaught;
    if (count > 0)
        qsort(jobs, count, sizeof(*jobs), compare_restored);
    for (const Restored *job = jobs; job < jobs + count; job++)
        if (job->checkpoint.step < steps->step_count)
            checkpoint_restore(plan->scope, steps->steps[job->checkpoint.step], job->id,
                               &job->checkpoint);
    buffer_free(&plan->restored);
}

static void set_going(StoredPlan *plan, const Plan *steps) {
    Pb__Progress *progress = &plan->entry->progress;

    plan->scope->tell_idle = true;
    if (progress->begun) {
        restore_jobs(plan, steps);
    } else if (!progress->cancelling) {
        progress->begun = true;
        scope_start_steps(plan->scope, steps->last_root, NULL);
    }
    plan->under_way = true;
    if (progress->cancelling)
        stop(plan->entry);
}

static void begin(Task *task) {
    StoredPlan *plan = CONTAINER_OF(task, StoredPlan, begin);
    const Template *template = plan->entry->template;
    Scope *scope = plan->scope;
    Fault fault;

    Plan *steps = NULL;
    int r = scope->owner ? template_unpack(template, template->body, scope, &steps, &fault)
                         : -ECANCELED;
    if (r == 0 && steps->step_count > MOST_STEPS_WITHOUT_WHEEL)
        r = lane_add_wheel(&scope->lane);
    if (r == 0)
        set_going(plan, steps);
    else
        scope_fail(scope, r);
    plan_drop(steps);
}

static int take_checkpoint(StoredPlan *plan, const Row *row) {
    const Pb__Checkpoint *checkpoint;

    int r = message_unpack(value_as_blob(row->columns[1]), &pb__checkpoint__descriptor,
                           &plan->request.arena, &checkpoint);
    return r
               ?: buffer_append(&plan->restored, &(Restored){row->columns[0].integer, *checkpoint},
                                sizeof(Restored));
}

static void read_checkpoints(StoredPlan *plan, uint64_t after);

static void on_checkpoints(Task *task) {
    StoredPlan *plan = CONTAINER_OF(task, StoredPlan, request.work.done);
    uint64_t last_id = 0;

    int r = -plan->request.fault.number;
    for (const Row *row = r ? NULL : plan->page->rows; row && r == 0; row = row->next) {
        r = take_checkpoint(plan, row);
        last_id = row->columns[0].integer;
    }
    if (r != 0)
        scope_fail(plan->scope, r);
    else if (last_id)
        read_checkpoints(plan, last_id);
    else
        lane_queue(&plan->scope->lane, QUEUE_POLL, &plan->begin);
}

static void read_checkpoints(StoredPlan *plan, uint64_t after) {
    store_reset(&plan->request);
    plan->page = STORE_ADD(&plan->request, SQL_STEPS, value_of_integer(plan->entry->id),
                           value_of_integer(after));
    store_submit(&plan->entry->registry->store, &plan->request, on_checkpoints);
}

static void load(Task *task) {
    StoredPlan *plan = CONTAINER_OF(task, StoredPlan, load);
    Registry *registry = plan->entry->registry;

    if (commits_are_gathering(&registry->commits))
        loop_defer(registry->loop, task);
    else
        read_checkpoints(plan, 0);
}

static void ready(Entry *entry) {
    static const ScopeHooks hooks = {
        .event = on_event,
        .idle = on_idle,
        .turn_done = on_turn_done,
        .changed = on_changed,
        .admit = admit,
    };
    Pb__Progress *progress = &entry->progress;

    StoredPlan *plan = entry->plan = entry->plan ?: calloc(1, sizeof(*plan));
    Scope *scope = plan ? scope_new(entry->registry->runtime, &hooks, plan) : NULL;
    if (!scope) {
        entry_explain(entry, "the daemon has no memory for it");
        entry_end(entry, PB__STATE__STATE_FAILED);
        return;
    }
    plan->entry = entry;
    plan->scope = scope;
    task_init(&plan->begin, begin);
    task_init(&plan->load, load);
    task_init(&plan->release, start_deferred);
    list_init(&plan->deferred);
    list_append(&entry->registry->plans, &plan->link);

    scope->last_id = progress->last_step_id;
    scope->lane.iteration = progress->iteration + 1;
    scope->lane.drain_by_phase = entry_spec(entry)->detach->drain == PB__DRAIN__DRAIN_PHASE;
    if (!progress->begun)
        progress->started_at = clock_read(CLOCK_REALTIME);
    entry_set_state(entry, PB__STATE__STATE_RUNNING);

    /* Even a new plan asks, and so begins only after the transaction that adds it. */
    loop_defer(entry->registry->loop, &plan->load);
}

const EntryType plan_type = {
    .name = "plan", .ready = ready, .stop = stop, .write = write_rows, .written = on_written};
