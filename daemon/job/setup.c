#include "job/setup.h"

#include <assert.h>

#include "job/job.h"

static void unlink_setup(Setup *setup) {
    list_remove(&setup->in_scope);
    list_remove(&setup->in_runtime);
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
    *setup = (Setup){.scope = scope, .in_runtime = LIST_INIT(setup->in_runtime)};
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

void setup_delay_commits(Setup *setup) {
    if (!setup->scope || !scope_is_stored(setup->scope))
        return;
    setup->began_at = clock_read(CLOCK_MONOTONIC);
    list_append(&setup->scope->runtime->stored_setups, &setup->in_runtime);
}

bool setups_delay_commit(Runtime *runtime, Task *retry) {
    if (list_empty(&runtime->stored_setups))
        return false;
    const Setup *latest = CONTAINER_OF(runtime->stored_setups.prev, Setup, in_runtime);
    if (clock_read(CLOCK_MONOTONIC_COARSE) > latest->began_at)
        return false;
    loop_defer(&runtime->loop, retry);
    return true;
}
