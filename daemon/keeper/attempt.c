#include "keeper/attempt.h"

#include <signal.h>
#include <sys/wait.h>

#include "keeper/cgroup.h"
#include "keeper/keeper.h"
#include "keeper/spawn.h"
#include "keeper/stopper.h"
#include "proto/frame.h"

/* A command that ends sooner costs the daemon one message. */
#define ANNOUNCE_AFTER (20 * NS_PER_MS)

typedef struct Attempt {
    Attempts *attempts;
    List link;
    LedgerSlot *slot;
    Capture *capture;
    char *interpreter; /* that kept it from starting, if any: the slot has no room for it */
    Timer announce, timeout;
    Tree tree;
    Stopper stopper;       /* runs before the tree is ended, and again afterwards */
    Pb__Ending stopped_as; /* NONE unless its tree is being ended */
    bool attached;
    bool unreaped, tree_is_empty;
    bool was_running; /* when its stopper began */
    bool signalled;   /* with TERM, by the service manager */
} Attempt;

static void report(const Attempt *attempt) {
    const LedgerSlot *slot = attempt->slot;
    Pb__Attempt which = PB__ATTEMPT__INIT;
    Pb__Run run = PB__RUN__INIT;

    which.job = slot->job;
    which.number = slot->number;
    run.attempt = &which;
    run.slot = slot->queue_slot;
    run.pid = (uint32_t)slot->pid;
    run.started_at = slot->started_at;
    run.ending = (Pb__Ending)slot->ending;
    run.ran_ns = slot->ran_ns;
    run.exit_code = slot->exit_code;
    run.signal = slot->signal;
    run.obstacle = (Pb__Obstacle)slot->obstacle;
    run.error = slot->error;
    run.log_size = slot->log_size;
    run.log_cut = slot->log_cut != 0;
    run.unconfirmed = slot->unconfirmed != 0;
    if (attempt->interpreter)
        run.interpreter = bytes_of_string(attempt->interpreter);
    attempt->attempts->report(attempt->attempts, &run);
}

static void move_to(List *list, Attempt *attempt) {
    list_remove(&attempt->link);
    list_append(list, &attempt->link);
}

/* ---- Ending ---- */

static void release_resources(Attempt *attempt) {
    timer_stop(&attempt->announce);
    timer_stop(&attempt->timeout);
    if (attempt->capture)
        capture_release(attempt->capture);
    attempt->capture = NULL;
    stopper_remove(&attempt->stopper, attempt->attempts->state_folder, attempt->slot);
    cgroup_remove(attempt->slot);
}

static void finish(Attempt *attempt, Pb__Ending ending) {
    release_resources(attempt);
    attempt->slot->ending = ending;
    move_to(&attempt->attempts->ended, attempt);
    report(attempt);
}

static void forget(Attempt *attempt) {
    ledger_release(&attempt->attempts->ledger, attempt->slot);
    list_remove(&attempt->link);
    free(attempt->interpreter);
    free(attempt);
}

static void note_unstarted(LedgerSlot *slot, int error) {
    bool missing = slot->obstacle >= PB__OBSTACLE__OBSTACLE_PROGRAM && error == ENOENT;
    slot->exit_code = missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    slot->error = error;
}

static void finish_if_gone(Attempt *attempt) {
    if (attempt->unreaped || attempt->stopper.pid ||
        (attempt->stopped_as && !attempt->tree_is_empty))
        return;
    bool by_itself = !attempt->tree.hit_leader && !attempt->was_running && !attempt->signalled &&
                     attempt->stopped_as != PB__ENDING__ENDING_LOST;
    finish(attempt, by_itself ? PB__ENDING__ENDING_EXITED : attempt->stopped_as);
}

static bool run_stopper(Attempt *attempt) {
    Attempts *attempts = attempt->attempts;

    attempt->slot->unconfirmed = attempt->stopper.is_stored; /* until it has succeeded */
    return stopper_run(&attempt->stopper, attempts->loop, attempts->state_folder, attempt->slot);
}

static void note_exit(Attempt *attempt, int status) {
    LedgerSlot *slot = attempt->slot;

    slot->ran_ns = process_clock() - slot->forked;
    slot->signal = WIFSIGNALED(status) ? (uint32_t)WTERMSIG(status) : 0;
    slot->exit_code = slot->signal ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    attempt->unreaped = false;
}

static void on_reaped(Attempt *attempt, int status) {
    LedgerSlot *slot = attempt->slot;

    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND)
        spawn_read_problems();
    note_exit(attempt, status);
    if (slot->error && !attempt->stopped_as) {
        note_unstarted(slot, slot->error);
        finish(attempt, PB__ENDING__ENDING_UNSTARTED);
        return;
    }
    if (slot->signal && !attempt->stopped_as && run_stopper(attempt)) { /* it could not clean up */
        timer_stop(&attempt->timeout);
        move_to(&attempt->attempts->stopping, attempt);
    }
    finish_if_gone(attempt);
}

/* ---- Stopping ---- */

static void on_emptied(Tree *tree) {
    Attempt *attempt = CONTAINER_OF(tree, Attempt, tree);
    attempt->tree_is_empty = true;
    run_stopper(attempt); /* for work that the command began after the first run */
    finish_if_gone(attempt);
}

static void end_tree(Attempt *attempt) {
    tree_end(&attempt->tree, &attempt->attempts->trees, attempt->slot,
             attempt->stopped_as == PB__ENDING__ENDING_LOST, on_emptied);
    if (attempt->signalled)
        tree_skip_term(&attempt->tree);
}

static void on_stopper_ended(Stopper *stopper) {
    Attempt *attempt = CONTAINER_OF(stopper, Attempt, stopper);

    if (attempt->stopped_as && !attempt->tree_is_empty)
        end_tree(attempt);
    else
        finish_if_gone(attempt);
}

static void on_stopper_reaped(Attempt *attempt, int status) {
    attempt->slot->unconfirmed = status != 0;
    stopper_reaped(&attempt->stopper);
}

static Attempt *find_child(List *list, pid_t pid) {
    LIST_EACH(Attempt, attempt, list, link)
        if ((attempt->unreaped && attempt->slot->pid == pid) || attempt->stopper.pid == pid)
            return attempt;
    return NULL;
}

void attempts_reap(Attempts *attempts) {
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        Attempt *attempt =
            find_child(&attempts->running, pid) ?: find_child(&attempts->stopping, pid);
        if (attempt && attempt->stopper.pid == pid)
            on_stopper_reaped(attempt, status);
        else if (attempt)
            on_reaped(attempt, status);
    }
}

static void stop(Attempt *attempt, Pb__Ending ending) {
    Attempts *attempts = attempt->attempts;
    int status;

    if (attempt->unreaped && !attempt->signalled &&
        waitpid(attempt->slot->pid, &status, WNOHANG) > 0) {
        on_reaped(attempt, status);
        return;
    }
    if (spawn_abort(attempt->slot)) {
        note_exit(attempt, W_EXITCODE(0, SIGTERM)); /* as a moment after its exec */
        finish(attempt, ending);
        return;
    }
    timer_stop(&attempt->timeout);
    attempt->stopped_as = ending;
    move_to(&attempts->stopping, attempt);
    attempt->was_running = run_stopper(attempt);
    if (!attempt->was_running)
        end_tree(attempt);
}

static void on_timeout(Task *task) {
    stop(CONTAINER_OF(task, Attempt, timeout.task), PB__ENDING__ENDING_TIMED_OUT);
}

/* The daemon stops and forgets in about the order of these lists, so the search is short. */
static Attempt *find(List *list, const Pb__Attempt *which) {
    LIST_EACH(Attempt, attempt, list, link)
        if (attempt->slot->job == which->job && attempt->slot->number == which->number)
            return attempt;
    return NULL;
}

void attempts_stop(Attempts *attempts, const Pb__Attempt *which) {
    Attempt *attempt = find(&attempts->running, which);
    if (attempt)
        stop(attempt, PB__ENDING__ENDING_STOPPED);
}

static bool withdraw(Attempt *attempt) {
    if (!spawn_abort(attempt->slot))
        return false;
    release_resources(attempt);
    forget(attempt);
    return true;
}

bool attempts_withdraw(Attempts *attempts, const Pb__Attempt *which) {
    Attempt *attempt = find(&attempts->running, which);
    return attempt && withdraw(attempt);
}

void attempts_shut_down(Attempts *attempts, bool signalled) {
    attempts->shutting_down = true;
    LIST_EACH(Attempt, attempt, &attempts->running, link) {
        attempt->signalled = signalled;
        if (!withdraw(attempt))
            stop(attempt, PB__ENDING__ENDING_SHUT_DOWN);
    }
}

void attempts_lose_daemon(Attempts *attempts) {
    LIST_EACH(Attempt, attempt, &attempts->running, link)
        if (attempt->attached)
            stop(attempt, PB__ENDING__ENDING_STOPPED);
}

void attempts_forget(Attempts *attempts, const Pb__Attempt *which) {
    Attempt *attempt = find(&attempts->ended, which);
    if (attempt)
        forget(attempt);
}

/* ---- Starting ---- */

static void on_announce(Task *task) {
    report(CONTAINER_OF(task, Attempt, announce.task));
}

static void on_start_problem(void *context, const StartProblem *problem) {
    Attempts *attempts = context;

    Attempt *attempt = find_child(&attempts->running, problem->pid);
    if (!attempt)
        return;
    attempt->slot->obstacle = problem->obstacle;
    attempt->slot->error = problem->error;
    if (problem->obstacle == PB__OBSTACLE__OBSTACLE_INTERPRETER)
        attempt->interpreter = strdup(problem->interpreter);
}

static Attempt *attempt_new(Attempts *attempts, LedgerSlot *slot) {
    Attempt *attempt = malloc(sizeof(*attempt));
    if (!attempt)
        return NULL;
    *attempt = (Attempt){.attempts = attempts, .slot = slot};
    task_init(&attempt->announce.task, on_announce);
    task_init(&attempt->timeout.task, on_timeout);
    stopper_init(&attempt->stopper, on_stopper_ended);
    list_append(slot->ending ? &attempts->ended : &attempts->running, &attempt->link);
    return attempt;
}

/* With no slot this result can be lost, and rightly so: the attempt then never began. */
static void refuse(Attempts *attempts, const Pb__Start *start, int error) {
    LedgerSlot slot = {.job = start->attempt->job,
                       .number = start->attempt->number,
                       .started_at = clock_read(CLOCK_REALTIME),
                       .ending = PB__ENDING__ENDING_UNSTARTED};
    note_unstarted(&slot, error);
    report(&(Attempt){.attempts = attempts, .slot = &slot});
}

static int launch(Attempt *attempt, const Pb__Start *start, FdList *streams) {
    Attempts *attempts = attempt->attempts;
    LedgerSlot *slot = attempt->slot;

    slot->queue_slot = start->slot;
    slot->started_at = clock_read(CLOCK_REALTIME);
    slot->forked = process_clock();
    Marker marker = marker_of(slot);
    attempt->capture = capture_new(&attempts->captures, slot);
    int r = attempt->capture ? stopper_store(&attempt->stopper, attempts->state_folder, slot, start)
                             : -ENOMEM;
    r = r ?: spawn_command(start, marker.text, streams, attempt->capture, slot);
    if (r < 0)
        return r;

    attempt->unreaped = true;
    attempt->attached = start->attached;
    loop_start_timer(attempts->loop, &attempt->announce, clock_now() + ANNOUNCE_AFTER);
    if (start->timeout_ns)
        loop_start_timer(attempts->loop, &attempt->timeout,
                         clock_now() + MIN(start->timeout_ns, LIMIT_DURATION));
    return 0;
}

void attempts_start(Attempts *attempts, const Pb__Start *start, FdList *streams) {
    LedgerSlot *slot;

    if (attempts->shutting_down)
        return;
    int r = ledger_take(&attempts->ledger, start->attempt->job, start->attempt->number, &slot);
    Attempt *attempt = r < 0 ? NULL : attempt_new(attempts, slot);
    if (!attempt) {
        if (r == 0)
            ledger_release(&attempts->ledger, slot);
        refuse(attempts, start, -r ?: ENOMEM);
        return;
    }
    r = launch(attempt, start, streams);
    if (r < 0) {
        note_unstarted(slot, -r);
        finish(attempt, PB__ENDING__ENDING_UNSTARTED);
    }
}

/* ---- For a new keeper, and for a new daemon ---- */

/* Work outside the tree may have outlasted a reboot, and even the ledger. */
static int recover_stopper(void *context, const Pb__Attempt *which) {
    Attempts *attempts = context;
    LedgerSlot *slot;

    Attempt *attempt = find(&attempts->running, which) ?: find(&attempts->ended, which);
    if (attempt && attempt->slot->ending == PB__ENDING__ENDING_LOST) {
        attempts_forget(attempts, which); /* its pid is of another boot */
        attempt = NULL;
    }
    if (!attempt) {
        int r = ledger_take(&attempts->ledger, which->job, which->number, &slot);
        if (r < 0)
            return r;
        slot->forked = process_clock();
        attempt = attempt_new(attempts, slot);
        if (!attempt)
            return -ENOMEM;
    }
    attempt->stopper.is_stored = true;
    if (attempt->slot->ending)
        stopper_remove(&attempt->stopper, attempts->state_folder, attempt->slot);
    return 0;
}

int attempts_recover(Attempts *attempts) {
    list_init(&attempts->running);
    list_init(&attempts->stopping);
    list_init(&attempts->ended);
    trees_init(&attempts->trees, attempts->loop);

    for (size_t i = 0; i < attempts->ledger.count; i++) {
        LedgerSlot *slot = &attempts->ledger.slots[i];
        if (slot->job && !attempt_new(attempts, slot))
            return -ENOMEM;
    }
    int r = spawn_init(attempts->loop, on_start_problem, attempts);
    if (r == 0)
        r = stoppers_list(attempts->state_folder, recover_stopper, attempts);
    if (r == 0)
        LIST_EACH(Attempt, attempt, &attempts->running, link)
            stop(attempt, PB__ENDING__ENDING_LOST);
    return r;
}

void attempts_report_all(Attempts *attempts) {
    List *lists[] = {&attempts->ended, &attempts->stopping, &attempts->running};

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        LIST_EACH(Attempt, attempt, lists[i], link)
            report(attempt);
}
