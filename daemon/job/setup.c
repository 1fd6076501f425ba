#include "job/setup.h"

#include <assert.h>

#include "job/job.h"

static void unlink_setup(Setup *setup) {
    list_remove(&setup->in_scope);
    setup->scope = NULL;
}

static void on_wait_over(Task *task) {
    Scope *scope = CONTAINER_OF(task, Scope, setup_wait.task);

    LIST_EACH(Setup, setup, &scope->setups, in_scope)
        unlink_setup(setup);
    scope->awaits_setups = false;
    batch_start_held(scope);
    if (scope->awaits_setups)
        return;
    lane_release(&scope->lane, LANE_HOLD_FOR_SETUP);
    loop_defer(scope->lane.loop, &scope->lane.turn); /* for its turn_done, even if it is held */
}

void setup_begin(Setup *setup, Scope *scope) {
    assert(!setup->scope);
    if (!scope->owner)
        return;
    *setup = (Setup){.scope = scope};
    list_append(&scope->setups, &setup->in_scope);
    scope->awaits_setups = true;
    lane_hold(&scope->lane, LANE_HOLD_FOR_SETUP);
    scope->setup_wait.task.run = on_wait_over;
    loop_start_timer(scope->lane.loop, &scope->setup_wait, clock_now() + LIMIT_SETUP);
}

/* The scope goes on from a task of its own, so that the job can first report how it went. */
void setup_end(Setup *setup) {
    Scope *scope = setup->scope;
    if (!scope)
        return;

    unlink_setup(setup);
    if (list_empty(&scope->setups) && scope->owner) {
        timer_stop(&scope->setup_wait);
        loop_defer(scope->lane.loop, &scope->setup_wait.task);
    }
}
