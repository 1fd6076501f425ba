#include "keeper/stopping.h"

#include <assert.h>

#include "keeper/stop_command.h"

static StoppingOwner owner;
static List trees = LIST_INIT(trees); /* those that are being ended */
static Timer check_trees;

bool stopping_is_under_way(const Stopping *stopping) {
    return stopping->command || stopping->tree_remains;
}

bool stopping_run_command(Stopping *stopping) {
    uint64_t grace;

    assert(!stopping->command);
    if (!stopping->has_command)
        return false;

    stopping->slot->unconfirmed = true; /* until it has succeeded */
    stopping->command = stop_command_run(stopping->slot, &grace);
    if (!stopping->command)
        return false;
    loop_start_timer(owner.loop, &stopping->command_timeout, clock_now() + grace + LIMIT_STOPPER);
    return true;
}

void stoppings_check_trees(void) {
    loop_start_timer(owner.loop, &check_trees, clock_now());
}

static void on_check_trees(Task *task) {
    List emptied = LIST_INIT(emptied);

    uint64_t next = trees_advance(&trees, &emptied);
    if (next != NEVER)
        loop_start_timer(owner.loop, &check_trees, next);
    if (!list_empty(&emptied))
        owner.reap(); /* what their last processes used */
    for (Stopping *stopping; (stopping = LIST_POP(&emptied, Stopping, tree.link));) {
        stopping->tree_remains = false;
        if (!stopping_run_command(stopping))
            owner.on_over(stopping);
    }
}

static void end_tree(Stopping *stopping) {
    stopping->tree = owner.take_tree(stopping);
    tree_stop(&stopping->tree, &trees, stopping->signal, slot_grace(stopping->slot));
    stoppings_check_trees();
}

bool stopping_begin(Stopping *stopping, int signal) {
    assert(!stopping_is_under_way(stopping));
    stopping->tree_remains = true;
    stopping->signal = signal;
    if (stopping_run_command(stopping))
        return true;
    end_tree(stopping);
    return false;
}

static void after_command(Stopping *stopping) {
    stopping->command = 0;
    timer_stop(&stopping->command_timeout);
    if (stopping->tree_remains)
        end_tree(stopping);
    else
        owner.on_over(stopping);
}

void stopping_command_exited(Stopping *stopping, int status) {
    stopping->slot->unconfirmed = status != 0;
    after_command(stopping);
}

/* On a mount that hangs it may not die, so its death is not waited for. */
static void on_command_timeout(Task *task) {
    Stopping *stopping = CONTAINER_OF(task, Stopping, command_timeout.task);

    assert(stopping->command > 0);
    kill(-stopping->command, SIGKILL);
    after_command(stopping);
}

void stopping_init(Stopping *stopping, LedgerSlot *slot) {
    *stopping = (Stopping){.slot = slot};
    task_init(&stopping->command_timeout.task, on_command_timeout);
}

void stoppings_init(StoppingOwner stopping_owner) {
    owner = stopping_owner;
    task_init(&check_trees.task, on_check_trees);
}
