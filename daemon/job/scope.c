#include "job/scope.h"

#include "job/job.h"
#include "proto/limits.h"

_Static_assert((int)PHASE_CLOSE == (int)PB__PHASE__PHASE_CLOSE, "phases are sent as they are");

/* Rule 8. The jobs that are cancelled here end in `close`, and their `finally` may start more. */
static void end_if_unreferenced(Scope *scope) {
    if (scope->failure)
        return; /* it may lack jobs only because they could not start */
    if (scope->referenced_jobs > 0 || scope->queued_submissions > 0 || scope->callbacks_due)
        return;
    if (scope->jobs > 0 && !scope->swept) {
        scope->swept = true;
        scope_cancel_all(scope, SWEEP_STARTED);
    } else if (scope->jobs == 0 && scope->tell_idle) {
        scope->hooks->idle(scope->owner, scope->uncaught);
        scope->tell_idle = false;
        scope->uncaught = 0;
    }
}

static void on_phase_done(Lane *lane) {
    Scope *scope = CONTAINER_OF(lane, Scope, lane);
    end_if_unreferenced(scope);
    if (scope->hooks->phase_done)
        scope->hooks->phase_done(scope->owner);
}

static void on_turn_done(Lane *lane) {
    Scope *scope = CONTAINER_OF(lane, Scope, lane);
    scope->hooks->turn_done(scope->owner);
}

Scope *scope_new(Runtime *runtime, const ScopeHooks *hooks, void *owner) {
    static const LaneHooks lane_hooks = {.phase_done = on_phase_done, .turn_done = on_turn_done};

    Scope *scope = malloc(sizeof(*scope));
    if (!scope)
        return NULL;
    *scope = (Scope){
        .runtime = runtime,
        .hooks = hooks,
        .owner = owner,
        .references = 1,
        .number = ++runtime->scopes,
        .batches = LIST_INIT(scope->batches),
        .setups = LIST_INIT(scope->setups),
        .held = LIST_INIT(scope->held),
    };
    lane_init(&scope->lane, &runtime->loop, &lane_hooks);
    list_init(&scope->setup_wait.task.link);
    strand_init(&scope->files, LIMIT_DATA);
    task_queue_init(&scope->connects, &runtime->loop);
    return scope;
}

static void start_list(Scope *scope, Step *last) {
    if (!last)
        return;

    Step *step = last;
    do {
        step = step->sibling;
        Batch *batch = batch_new(scope, step, NULL);
        if (batch)
            batch_start(batch);
    } while (step != last);
}

void scope_start_steps(Scope *scope, Step *first_list, Step *second_list) {
    start_list(scope, first_list);
    start_list(scope, second_list);
}

void scope_start_batches(Scope *scope, List *batches) {
    List starting = LIST_INIT(starting);

    list_splice(&starting, batches); /* a batch that is put off may come back to the same list */
    for (Batch *batch; (batch = LIST_POP(&starting, Batch, in_step));)
        batch_start(batch);
}

void scope_cancel_all(Scope *scope, Sweep sweep) {
    List unswept = LIST_INIT(unswept);

    list_splice(&unswept, &scope->batches);
    for (Batch *batch; (batch = LIST_POP(&unswept, Batch, in_scope));) {
        list_append(&scope->batches, &batch->in_scope);
        if (batch->started || sweep == SWEEP_ALL)
            batch_cancel(batch);
    }
}

void scope_close(Scope *scope) {
    if (!scope)
        return;

    scope->owner = NULL;
    lane_stop(&scope->lane);
    task_queue_stop(&scope->connects);
    timer_stop(&scope->setup_wait);
    for (Batch *batch; (batch = LIST_POP(&scope->batches, Batch, in_scope));)
        batch_abandon(batch);
    lane_destroy(&scope->lane);
    scope_drop(scope);
}

void scope_drop(Scope *scope) {
    if (--scope->references > 0)
        return;
    buffer_free(&scope->by_id.slots);
    free(scope);
}

void scope_fail(Scope *scope, int error) {
    if (scope->failure || !scope->owner)
        return;
    scope->failure = error;
    lane_hold(&scope->lane, ~0U);
    loop_defer(&scope->runtime->loop, &scope->lane.turn); /* for its turn_done */
}

bool scope_charge(Scope *scope, size_t bytes) {
    if (scope->memory + bytes > LIMIT_CLIENT_MEMORY) {
        scope_fail(scope, -EDQUOT);
        return false;
    }
    scope_owe(scope, bytes);
    return true;
}

void *scope_alloc(Scope *scope, size_t size) {
    if (!scope_charge(scope, size))
        return NULL;
    void *memory = calloc(1, size);
    if (!memory) {
        scope_refund(scope, size);
        scope_fail(scope, -ENOMEM);
    }
    return memory;
}

void scope_free(Scope *scope, void *memory, size_t size) {
    scope_refund(scope, size);
    free(memory);
}

void scope_emit(Scope *scope, Pb__Event *event, bool plain) {
    event->iteration = scope->lane.iteration;
    event->phase = (Pb__Phase)scope->lane.phase;
    if (!list_empty(&scope->runtime->observers))
        scope->event_data = NULL; /* they read it after the owner */
    scope->hooks->event(scope->owner, event, plain);
    scope->event_data = NULL;
    LIST_EACH(Observer, observer, &scope->runtime->observers, link)
        observer->saw(observer, scope, event);
}
