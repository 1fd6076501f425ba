#include "job/agenda.h"

#include "job/kind.h"

static bool waits_for_setups(const Agenda *agenda, const Kind *kind) {
    return agenda->awaits_setups && !kind->sets_up_alongside;
}

bool agenda_must_hold(const Agenda *agenda, const Kind *kind) {
    return !list_empty(&agenda->held) || waits_for_setups(agenda, kind);
}

static bool may_start_held(const Agenda *agenda) {
    return !list_empty(&agenda->held) &&
           !waits_for_setups(agenda, CONTAINER_OF(agenda->held.next, Batch, in_step)->kind);
}

static bool is_empty(const Agenda *agenda) {
    return !agenda->last && list_empty(&agenda->to_start) && list_empty(&agenda->to_cancel) &&
           list_empty(&agenda->unswept) && !may_start_held(agenda);
}

/* A list holds its plan, whose last job may have ended. */
static void begin_list(Agenda *agenda, Step *last) {
    agenda->last = last;
    agenda->next = last ? last->sibling : NULL;
    agenda->following = NULL;
    if (last)
        plan_hold(last->plan);
}

/* NULL if the scope has failed. */
static Batch *batch_of_next_step(Scope *scope) {
    Agenda *agenda = &scope->agenda;
    Step *step = agenda->next;

    Batch *batch = batch_new(scope, step, NULL);
    agenda->next = step->sibling;
    if (step == agenda->last) {
        begin_list(agenda, agenda->following);
        plan_drop(step->plan);
    }
    return batch;
}

static void sweep_next(Scope *scope) {
    Batch *batch = LIST_POP(&scope->agenda.unswept, Batch, in_scope);

    list_append(&scope->batches, &batch->in_scope);
    if (batch->started || scope->agenda.sweep == SWEEP_ALL)
        batch_cancel(batch);
}

/* Whether it has started a `shared` job. */
static bool do_next(Scope *scope) {
    Agenda *agenda = &scope->agenda;

    if (!list_empty(&agenda->to_cancel)) {
        batch_cancel(LIST_POP(&agenda->to_cancel, Batch, in_step));
        return false;
    }
    if (may_start_held(agenda)) {
        Batch *held = LIST_POP(&agenda->held, Batch, in_step);
        bool shared = held->kind->shared;
        batch_start_now(held);
        return shared;
    }
    if (!agenda->last && list_empty(&agenda->to_start)) {
        sweep_next(scope);
        return false;
    }
    Batch *batch =
        agenda->last ? batch_of_next_step(scope) : LIST_POP(&agenda->to_start, Batch, in_step);
    bool shared = batch && batch->kind->shared;
    if (batch)
        batch_start(batch);
    return shared;
}

/* Whether all is done. */
static bool work(Scope *scope, bool in_one_go) {
    scope->agenda.working = true;
    for (TimeSlice slice = {0};
         !is_empty(&scope->agenda) && (in_one_go || time_slice_step(&slice));)
        in_one_go |= do_next(scope);
    scope->agenda.working = false;
    scope->agenda.clock = scope->lane.clock;
    return is_empty(&scope->agenda);
}

static void go_on(Scope *scope, bool in_one_go) {
    Lane *lane = &scope->lane;

    task_stop(&scope->agenda.rest);
    lane->clock = scope->agenda.clock;
    if (work(scope, in_one_go)) {
        loop_end_parts(lane->loop);
        lane_release(lane, LANE_HOLD_FOR_CALLBACK);
    } else {
        loop_add_cleanup(lane->loop, &scope->agenda.rest);
    }
}

static void do_rest(Task *rest) {
    go_on(CONTAINER_OF(rest, Scope, agenda.rest), false);
}

static void begin(Scope *scope) {
    Lane *lane = &scope->lane;

    if (scope->agenda.working || agenda_is_unfinished(&scope->agenda))
        return;
    if (work(scope, !lane->wheel || !loop_allows_parts(lane->loop)))
        return;
    lane_hold(lane, LANE_HOLD_FOR_CALLBACK);
    loop_begin_parts(lane->loop, &scope->agenda.rest);
}

void agenda_start_batches(Scope *scope, List *batches) {
    list_splice(&scope->agenda.to_start, batches);
    begin(scope);
}

void agenda_start_steps(Scope *scope, Step *first_list, Step *second_list) {
    begin_list(&scope->agenda, first_list ?: second_list);
    scope->agenda.following = first_list ? second_list : NULL;
    begin(scope);
}

void agenda_start_held(Scope *scope) {
    begin(scope);
}

void agenda_cancel_batches(Scope *scope, List *batches) {
    list_splice(&scope->agenda.to_cancel, batches);
    begin(scope);
}

void agenda_cancel_all(Scope *scope, Sweep sweep) {
    list_splice(&scope->agenda.unswept, &scope->batches);
    scope->agenda.sweep = sweep;
    begin(scope);
}

void agenda_finish(Scope *scope) {
    if (agenda_is_unfinished(&scope->agenda))
        go_on(scope, true);
}

void agenda_init(Agenda *agenda) {
    *agenda = (Agenda){.setups = LIST_INIT(agenda->setups),
                       .held = LIST_INIT(agenda->held),
                       .to_cancel = LIST_INIT(agenda->to_cancel),
                       .to_start = LIST_INIT(agenda->to_start),
                       .unswept = LIST_INIT(agenda->unswept)};
    task_init(&agenda->rest, do_rest);
    list_init(&agenda->setup_wait.task.link);
}
