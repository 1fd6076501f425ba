#include "keeper/attempt.h"

#include <assert.h>
#include <signal.h>

#include "keeper/cgroup.h"
#include "keeper/clone.h"
#include "keeper/freezer.h"
#include "keeper/keeper.h"
#include "keeper/meter.h"
#include "keeper/spawn.h"
#include "keeper/stop_command.h"
#include "keeper/stopping.h"
#include "proto/frame.h"

/* A command that ends sooner costs the daemon one message. */
#define ANNOUNCE_AFTER (20 * NS_PER_MS)

typedef struct Attempt {
    List link;
    LedgerSlot *slot;
    Capture *capture;
    char *interpreter;    /* that kept it from starting, if any: the slot has no room for it */
    uint64_t announce_at; /* 0 once the daemon has been told that it runs */
    Timer timeout;
    Meter meter;
    bool attached;
    bool unreaped;

    bool paused;
    Freezer freezer;
    uint64_t time_left; /* of its timeout while it is paused, or 0 */

    TreeSearch to_signal;
    int signal;

    Pb__Ending stopped_as; /* NONE unless its tree is to be stopped */
    bool interrupted;      /* it was still running then. If not, it keeps its own result */
    bool has_had_term;     /* from the service manager */
    Stopping stopping;
} Attempt;

static struct {
    Loop *loop;
    Ledger *ledger;
    void (*report)(const Pb__Run *run);
    List running, stopping, ended; /* of Attempt */
    Timer announce;
} attempts = {.running = LIST_INIT(attempts.running),
              .stopping = LIST_INIT(attempts.stopping),
              .ended = LIST_INIT(attempts.ended)};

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
    if (slot->ending && slot->ending != PB__ENDING__ENDING_LOST &&
        slot->ending != PB__ENDING__ENDING_UNSTARTED) {
        run.cpu_ns = slot->cpu_ns;
        run.peak_memory = slot->peak_memory;
    }
    if (attempt->interpreter)
        run.interpreter = bytes_of_string(attempt->interpreter);
    attempts.report(&run);
}

static void move_to(List *list, Attempt *attempt) {
    list_remove(&attempt->link);
    list_append(list, &attempt->link);
}

/* The daemon stops and forgets in about the order of the lists, so the search is short. */
static Attempt *find(List *list, const Pb__Attempt *which) {
    LIST_EACH(Attempt, attempt, list, link)
        if (attempt->slot->job == which->job && attempt->slot->number == which->number)
            return attempt;
    return NULL;
}

static Attempt *find_child(List *list, pid_t pid) {
    LIST_EACH(Attempt, attempt, list, link)
        if ((attempt->unreaped && attempt->slot->pid == pid) || attempt->stopping.command == pid)
            return attempt;
    return NULL;
}

static Attempt *find_session(pid_t session) {
    List *lists[] = {&attempts.stopping, &attempts.running};

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        LIST_EACH(Attempt, attempt, lists[i], link)
            if (attempt->slot->pid == session)
                return attempt;
    return NULL;
}

static ProcessTree tree_of(const Attempt *attempt) {
    const LedgerSlot *slot = attempt->slot;

    return (ProcessTree){.scope = TREE_SESSION,
                         .leader = slot->pid,
                         .forked = slot->forked,
                         .born = slot->born,
                         .inherited = attempt->stopped_as == PB__ENDING__ENDING_LOST,
                         .marker = spawn_marker(slot),
                         .cgroup = cgroup_path(slot)};
}

/* ---- Pausing and signalling ---- */

void attempts_pause(const Pb__Attempt *which) {
    Attempt *attempt = find(&attempts.running, which);
    uint64_t now = clock_now();

    if (!attempt || attempt->paused)
        return;
    attempt->paused = true;
    if (task_queued(&attempt->timeout.task))
        attempt->time_left = MAX(attempt->timeout.deadline, now + 1) - now;
    timer_stop(&attempt->timeout);
    freezer_start(&attempt->freezer, attempts.loop, tree_of(attempt));
}

static void thaw(Attempt *attempt) {
    if (attempt->paused)
        freezer_thaw(&attempt->freezer);
    attempt->paused = false;
}

void attempts_resume(const Pb__Attempt *which) {
    Attempt *attempt = find(&attempts.running, which);

    if (!attempt || !attempt->paused)
        return;
    thaw(attempt);
    if (attempt->time_left)
        loop_start_timer(attempts.loop, &attempt->timeout, clock_now() + attempt->time_left);
}

static void send_signal(TreeSearch *search) {
    tree_signal(&search->tree, CONTAINER_OF(search, Attempt, to_signal)->signal);
    buffer_free(&search->tree.members);
}

void attempts_signal(const Pb__Attempt *which, int signal) {
    Attempt *attempt = find(&attempts.running, which);
    if (!attempt)
        attempt = find(&attempts.stopping, which);
    if (!attempt)
        return;

    ProcessTree tree = tree_of(attempt);
    search_flush(&tree);
    attempt->to_signal = (TreeSearch){tree, send_signal};
    attempt->signal = signal;
    search_soon(&attempt->to_signal);
}

/* ---- Ending ---- */

static void release_resources(Attempt *attempt) {
    assert(!stopping_is_under_way(&attempt->stopping));

    search_flush(&attempt->to_signal.tree);
    thaw(attempt); /* what it leaves in the background */
    Buffer thawed = freezer_abandon(&attempt->freezer);
    buffer_free(&thawed);
    timer_stop(&attempt->timeout);
    if (attempt->capture)
        capture_release(attempt->capture);
    attempt->capture = NULL;
    meter_finish(&attempt->meter);
    if (attempt->stopping.has_command) {
        stop_command_remove(attempt->slot);
        attempt->slot->cpu_ns = attempt->slot->peak_memory = 0; /* its work was elsewhere */
    }
    cgroup_remove(attempt->slot);
}

static void finish(Attempt *attempt, Pb__Ending ending) {
    assert(ending != PB__ENDING__ENDING_NONE && !attempt->unreaped);

    release_resources(attempt);
    attempt->slot->ending = ending;
    move_to(&attempts.ended, attempt);
    report(attempt);
}

static void finish_if_gone(Attempt *attempt) {
    if (attempt->unreaped || stopping_is_under_way(&attempt->stopping))
        return;
    if (attempt->interrupted || attempt->stopping.tree.signalled_leader)
        finish(attempt, attempt->stopped_as);
    else
        finish(attempt, PB__ENDING__ENDING_EXITED);
}

static void forget(Attempt *attempt) {
    ledger_release(attempts.ledger, attempt->slot);
    list_remove(&attempt->link);
    free(attempt->interpreter);
    free(attempt);
}

void attempts_forget(const Pb__Attempt *which) {
    Attempt *attempt = find(&attempts.ended, which);
    if (attempt)
        forget(attempt);
}

static void note_unstarted(LedgerSlot *slot, int error) {
    bool missing = slot->obstacle >= PB__OBSTACLE__OBSTACLE_PROGRAM && error == ENOENT;
    slot->exit_code = missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    slot->error = error;
}

static void note_exit(Attempt *attempt, int status) {
    LedgerSlot *slot = attempt->slot;

    slot->ran_ns = process_clock() - slot->forked;
    slot->signal = WIFSIGNALED(status) ? (uint32_t)WTERMSIG(status) : 0;
    slot->exit_code = exec_exit_code(status);
    attempt->unreaped = false;
}

/* ---- Reaping ---- */

static void on_reaped(Attempt *attempt, int status, const struct rusage *usage) {
    LedgerSlot *slot = attempt->slot;

    meter_add_reaped(&attempt->meter, usage);
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND)
        spawn_read_problems();
    note_exit(attempt, status);
    if (attempt->stopped_as) {
        stoppings_check_trees();
    } else if (slot->error) {
        note_unstarted(slot, slot->error);
        finish(attempt, PB__ENDING__ENDING_UNSTARTED);
        return;
    } else if (slot->signal && stopping_run_command(&attempt->stopping)) {
        /* It could not clean up. */
        timer_stop(&attempt->timeout);
        move_to(&attempts.stopping, attempt);
    }
    finish_if_gone(attempt);
}

/* One that has exited, and is not yet reaped; or 0. */
static pid_t next_exited(void) {
    siginfo_t child = {0};
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0 ? 0 : child.si_pid;
}

void attempts_reap(void) {
    struct rusage usage;
    int status;

    for (pid_t pid; (pid = next_exited());) {
        Attempt *attempt = find_child(&attempts.running, pid);
        if (!attempt)
            attempt = find_child(&attempts.stopping, pid);
        Attempt *orphan_of = attempt ? NULL : find_session(getsid(pid));

        if (wait4(pid, &status, WNOHANG, &usage) <= 0)
            return;
        if (attempt && attempt->stopping.command == pid) {
            stopping_command_exited(&attempt->stopping, status);
        } else if (attempt) {
            on_reaped(attempt, status, &usage);
        } else if (orphan_of) {
            meter_add_reaped(&orphan_of->meter, &usage);
        }
    }
}

/* ---- Stopping ---- */

static ProcessTree take_tree(Stopping *stopping) {
    Attempt *attempt = CONTAINER_OF(stopping, Attempt, stopping);
    ProcessTree tree = tree_of(attempt);

    tree.members = meter_stop_sampling(&attempt->meter);
    if (attempt->paused) { /* it goes on only once it has the signal */
        buffer_free(&tree.members);
        tree.members = freezer_abandon(&attempt->freezer);
    }
    attempt->paused = false;
    return tree;
}

static void on_stopping_over(Stopping *stopping) {
    finish_if_gone(CONTAINER_OF(stopping, Attempt, stopping));
}

static void stop(Attempt *attempt, Pb__Ending ending) {
    struct rusage usage;
    int status;

    assert(!attempt->stopped_as);
    search_flush(&attempt->to_signal.tree);
    if (attempt->unreaped && !attempt->has_had_term &&
        wait4(attempt->slot->pid, &status, WNOHANG, &usage) > 0) {
        on_reaped(attempt, status, &usage);
        return;
    }
    if (spawn_abort(attempt->slot)) {
        note_exit(attempt, W_EXITCODE(0, slot_stop_signal(attempt->slot))); /* as after its exec */
        finish(attempt, ending);
        return;
    }
    timer_stop(&attempt->timeout);
    attempt->stopped_as = ending;
    attempt->interrupted = attempt->has_had_term || ending == PB__ENDING__ENDING_LOST;
    move_to(&attempts.stopping, attempt);

    int signal = slot_stop_signal(attempt->slot);
    if (attempt->has_had_term && signal == SIGTERM)
        signal = 0;
    if (stopping_begin(&attempt->stopping, signal))
        attempt->interrupted = true;
}

static void on_timeout(Task *task) {
    stop(CONTAINER_OF(task, Attempt, timeout.task), PB__ENDING__ENDING_TIMED_OUT);
}

static void on_memory_exceeded(Meter *meter) {
    stop(CONTAINER_OF(meter, Attempt, meter), PB__ENDING__ENDING_OUT_OF_MEMORY);
}

void attempts_stop(const Pb__Attempt *which) {
    Attempt *attempt = find(&attempts.running, which);
    if (attempt)
        stop(attempt, PB__ENDING__ENDING_STOPPED);
}

void attempts_stop_attached(void) {
    LIST_EACH(Attempt, attempt, &attempts.running, link)
        if (attempt->attached)
            stop(attempt, PB__ENDING__ENDING_STOPPED);
}

static bool withdraw(Attempt *attempt) {
    if (!spawn_abort(attempt->slot))
        return false;
    release_resources(attempt);
    forget(attempt);
    return true;
}

bool attempts_withdraw(const Pb__Attempt *which) {
    Attempt *attempt = find(&attempts.running, which);
    return attempt && withdraw(attempt);
}

void attempts_shut_down(bool signalled) {
    LIST_EACH(Attempt, attempt, &attempts.running, link) {
        attempt->has_had_term = signalled;
        if (!withdraw(attempt))
            stop(attempt, PB__ENDING__ENDING_SHUT_DOWN);
    }
}

/* ---- Starting ---- */

/* One timer serves all, because to set the kernel's for each short command is costly. */
static void on_announce(Task *task) {
    List *lists[] = {&attempts.stopping, &attempts.running};
    uint64_t now = clock_now(), next = NEVER;

    clones_collect();
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        LIST_EACH(Attempt, attempt, lists[i], link) {
            if (attempt->announce_at > now) {
                next = MIN(next, attempt->announce_at);
            } else if (attempt->announce_at) {
                attempt->announce_at = 0;
                report(attempt);
            }
        }
    }
    if (next != NEVER)
        loop_start_timer(attempts.loop, &attempts.announce, next);
}

static void on_start_problem(const StartProblem *problem) {
    Attempt *attempt = find_child(&attempts.running, problem->pid);
    if (!attempt)
        return;
    attempt->slot->obstacle = problem->obstacle;
    attempt->slot->error = problem->error;
    if (problem->obstacle == PB__OBSTACLE__OBSTACLE_INTERPRETER)
        attempt->interpreter = strdup(problem->interpreter);
}

static Attempt *attempt_for_slot(LedgerSlot *slot) {
    Attempt *attempt = malloc(sizeof(*attempt));
    if (!attempt)
        return NULL;
    *attempt = (Attempt){.slot = slot, .meter.slot = slot};
    task_init(&attempt->timeout.task, on_timeout);
    stopping_init(&attempt->stopping, slot);
    list_append(slot->ending ? &attempts.ended : &attempts.running, &attempt->link);
    return attempt;
}

static int attempt_new(const Pb__Attempt *which, Attempt **ret) {
    LedgerSlot *slot;

    int r = ledger_take(attempts.ledger, which->job, which->number, &slot);
    if (r < 0)
        return r;
    slot->forked = process_clock();
    *ret = attempt_for_slot(slot);
    if (*ret)
        return 0;
    ledger_release(attempts.ledger, slot);
    return -ENOMEM;
}

static int launch(Attempt *attempt, const Pb__Start *start, Arena *arena, FdList *streams) {
    uint64_t timeout = MIN(start->timeout_ns, LIMIT_DURATION);
    LedgerSlot *slot = attempt->slot;
    int r = 0;

    slot->queue_slot = start->slot;
    slot->started_at = clock_read(CLOCK_REALTIME);
    slot->grace_ns = start->grace_ns;
    slot->stop_signal = start->stop_signal;
    attempt->attached = start->attached;
    attempt->capture = capture_new(slot, start->whole_log ? LOG_UNLIMITED : LIMIT_LOG);
    if (!attempt->capture)
        return -ENOMEM;
    attempt->stopping.has_command = start->n_stop_argv > 0;
    if (attempt->stopping.has_command)
        r = stop_command_store(slot, start);
    attempt->meter.limit = start->memory;
    clones_collect();
    meters_prepare_fork();
    if (r == 0)
        r = spawn_command(start, arena, streams, attempt->capture, slot);
    if (r < 0)
        return r;

    attempt->unreaped = true;
    attempt->announce_at = clock_now() + ANNOUNCE_AFTER;
    if (!task_queued(&attempts.announce.task))
        loop_start_timer(attempts.loop, &attempts.announce, attempt->announce_at);
    if (timeout)
        loop_start_timer(attempts.loop, &attempt->timeout, clock_now() + timeout);
    if (attempt->meter.limit)
        meter_start_sampling(&attempt->meter, tree_of(attempt));
    return 0;
}

/* With no slot this result can be lost, and rightly so: the attempt then never began. */
static void refuse(const Pb__Attempt *which, int error) {
    LedgerSlot slot = {.job = which->job,
                       .number = which->number,
                       .started_at = clock_read(CLOCK_REALTIME),
                       .ending = PB__ENDING__ENDING_UNSTARTED};
    note_unstarted(&slot, error);
    report(&(Attempt){.slot = &slot});
}

void attempts_start(const Pb__Start *start, Arena *arena, FdList *streams) {
    Attempt *attempt;

    int r = attempt_new(start->attempt, &attempt);
    if (r < 0) {
        refuse(start->attempt, -r);
        return;
    }
    r = launch(attempt, start, arena, streams);
    if (r < 0) {
        note_unstarted(attempt->slot, -r);
        finish(attempt, PB__ENDING__ENDING_UNSTARTED);
    }
}

/* ---- For a new keeper, and for a new daemon ---- */

/* Work outside the tree may have outlasted a reboot, and even the ledger. */
static int recover_stop_command(int state_folder, const Pb__Attempt *which) {
    Attempt *ended = find(&attempts.ended, which);
    if (ended && ended->slot->ending != PB__ENDING__ENDING_LOST) {
        stop_command_remove(ended->slot);
        return 0;
    }
    if (ended)
        forget(ended); /* its pid is of another boot */

    Attempt *attempt = find(&attempts.running, which);
    if (!attempt) {
        int r = attempt_new(which, &attempt);
        if (r < 0)
            return r;
    }
    attempt->stopping.has_command = true;
    return 0;
}

int attempts_init(Loop *loop, Ledger *ledger, void (*report_run)(const Pb__Run *run)) {
    attempts.loop = loop;
    attempts.ledger = ledger;
    attempts.report = report_run;
    task_init(&attempts.announce.task, on_announce);
    searches_init(loop);
    stoppings_init((StoppingOwner){
        .loop = loop, .take_tree = take_tree, .reap = attempts_reap, .on_over = on_stopping_over});

    for (size_t i = 0; i < ledger->count; i++)
        if (ledger->slots[i].job && !attempt_for_slot(&ledger->slots[i]))
            return -ENOMEM;
    int r = spawn_init(loop, on_start_problem);
    if (r == 0)
        r = meters_init(loop, on_memory_exceeded);
    if (r == 0)
        r = stop_commands_list(KEEPER_FOLDER_FD, recover_stop_command);
    if (r < 0)
        return r;
    LIST_EACH(Attempt, attempt, &attempts.running, link)
        stop(attempt, PB__ENDING__ENDING_LOST);
    return 0;
}

void attempts_report_all(void) {
    List *lists[] = {&attempts.ended, &attempts.stopping, &attempts.running};

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        LIST_EACH(Attempt, attempt, lists[i], link)
            report(attempt);
}

bool attempts_are_stopping(void) {
    return !list_empty(&attempts.stopping);
}

bool attempts_are_idle(void) {
    return list_empty(&attempts.running) && list_empty(&attempts.stopping) && captures_count() == 0;
}
