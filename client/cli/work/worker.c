/*
 * libphase runs inside this file's own poll(), beside a signalfd. Its jobs for signals and
 * processes would not do: they are the daemon's, and commands must be looked after while it is
 * away.
 */
#include "cli/work/worker.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <phase.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "cli/die.h"
#include "cli/interruptions.h"
#include "cli/work/handler.h"
#include "common/list.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* A message in hand. */
typedef struct Task {
    List link;
    phase_delivery delivery;
    bool revoked;
    uint32_t slot;
    pid_t supervisor;
    Outcome *outcome;
    double progress; /* as the daemon knows it */
    size_t size;
    char data[];
} Task;

typedef struct Worker {
    const WorkerOptions *options;
    phase_t *phase;
    phase_id id;
    List running;  /* by slot */
    List waiting;  /* for a command whose message was revoked to end */
    List settling; /* until the daemon has confirmed it */
    bool finishing, interrupted;
    int status;
} Worker;

/* ---- Settling ---- */

static void on_refused(phase_t *phase, const phase_event *event, void *context) {
    const Task *task = context;
    complain("message %" PRIu64 " was not settled: %s", task->delivery.job, event->message);
}

static void free_task(phase_t *phase, const phase_event *event, void *context) {
    Task *task = context;
    list_remove(&task->link);
    free(task);
}

/* The job that settles a message takes over its task. */
static void await_confirmation(Worker *worker, Task *task, phase_id settling) {
    if (settling)
        list_append(&worker->settling, &task->link);
    else
        free(task);
    phase_catch(worker->phase, settling, on_refused);
    phase_finally(worker->phase, settling, free_task);
}

static void give_back(Worker *worker, Task *task) {
    await_confirmation(worker, task, phase_give_back(worker->phase, task->delivery, NULL, task));
}

static phase_id fail(phase_t *phase, Task *task, int status, const Report *told) {
    phase_id failure = phase_fail(phase, task->delivery, status, told->reason, NULL, task);

    if (told->no_retry)
        phase_set_permanent(phase, failure);
    if (told->has_retry_after)
        phase_set_retry_after(phase, failure, (int64_t)told->retry_after);
    return failure;
}

static void report(Worker *worker, Task *task, const Outcome *outcome) {
    phase_t *phase = worker->phase;
    phase_id settling;

    if (outcome->status == 0)
        settling = phase_complete(phase, task->delivery, NULL, 0, NULL, task);
    else
        settling = fail(phase, task, outcome->status, &outcome->report);
    phase_set_result(phase, settling, outcome->result, outcome->result_size);
    if (outcome->result_cut)
        phase_set_cut(phase, settling);
    await_confirmation(worker, task, settling);
}

static void finish(Worker *worker) {
    if (!worker->finishing)
        phase_finish(worker->phase, worker->id);
    worker->finishing = true;
}

/* Trouble that the next message would meet too. Only the first is told. */
static void stop_with_error(Worker *worker, int status, const char *what, const char *object,
                            int error) {
    if (worker->status == EXIT_SUCCESS) {
        complain("cannot %s %s: %s; taking no more messages", what, object, strerror(error));
        worker->status = status;
    }
    finish(worker);
}

static void settle(Worker *worker, Task *task) {
    Outcome *outcome = task->outcome;

    if (outcome->start_error)
        stop_with_error(worker, outcome->start_error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN,
                        "run", worker->options->argv[0], outcome->start_error);
    if (outcome->output_error)
        stop_with_error(worker, EXIT_TROUBLE, "write to", "standard output", outcome->output_error);

    if (task->revoked)
        free(task);
    else if (outcome->start_error)
        give_back(worker, task);
    else
        report(worker, task, outcome);
    outcome_free(outcome);
}

/* ---- Running ---- */

/* False if there is none, or if an earlier attempt at the same message is still being stopped. */
static bool take_slot(Worker *worker, Task *task) {
    List *before = &worker->running;
    uint32_t slot = 1;

    LIST_EACH(Task, other, &worker->running, link) {
        if (other->delivery.job == task->delivery.job)
            return false;
        if (other->slot == slot) {
            before = &other->link;
            slot++;
        }
    }
    if (slot > worker->options->slots)
        return false;
    task->slot = slot;
    list_remove(&task->link);
    list_prepend(before, &task->link);
    return true;
}

static void start(Worker *worker, Task *task) {
    assert(task->slot >= 1 && task->slot <= worker->options->slots && !task->outcome);
    Handler handler = {.argv = worker->options->argv,
                       .input = task->data,
                       .input_size = task->size,
                       .job = task->delivery.job,
                       .attempt = task->delivery.attempt,
                       .slot = task->slot};

    task->outcome = outcome_new();
    task->supervisor = handler_start(&handler, task->outcome);
    if (task->supervisor < 0) {
        task->outcome->start_error = -task->supervisor;
        list_remove(&task->link);
        settle(worker, task);
    }
}

static void start_waiting(Worker *worker) {
    LIST_EACH(Task, task, &worker->waiting, link) {
        if (worker->finishing) {
            list_remove(&task->link);
            give_back(worker, task);
        } else if (take_slot(worker, task)) {
            start(worker, task);
        }
    }
}

static bool reap_one(Worker *worker, int flags) {
    int status;
    pid_t ended = waitpid(-1, &status, flags);

    LIST_EACH(Task, task, &worker->running, link) {
        if (task->supervisor == ended) {
            list_remove(&task->link);
            handler_finish(task->outcome, status);
            settle(worker, task);
        }
    }
    return ended > 0;
}

/* Nothing is settled, so the end of the connection fails an attempt at each message. */
static void kill_all(Worker *worker) {
    LIST_EACH(Task, task, &worker->running, link) {
        task->revoked = true;
        handler_kill(task->supervisor);
    }
    while (!list_empty(&worker->running) && reap_one(worker, 0))
        continue;
    for (Task *task; (task = LIST_POP(&worker->waiting, Task, link));)
        free(task);
}

/* ---- Events ---- */

static void on_message(phase_t *phase, const phase_event *event, void *context) {
    Worker *worker = context;
    Task *task = must(malloc(sizeof(*task) + event->size));

    *task = (Task){.delivery = event->delivery, .size = event->size};
    memcpy(task->data, event->data, event->size);
    list_append(&worker->waiting, &task->link);
}

static void on_revoked(phase_t *phase, const phase_event *event, void *context) {
    Worker *worker = context;

    LIST_EACH(Task, task, &worker->running, link) {
        if (task->delivery.lease == event->delivery.lease) {
            complain("message %" PRIu64 " was cancelled, timed out or lost its lease; stopping "
                     "its command",
                     task->delivery.job);
            task->revoked = true;
            handler_stop(task->supervisor);
        }
    }
    LIST_EACH(Task, task, &worker->waiting, link) {
        if (task->delivery.lease == event->delivery.lease) {
            list_remove(&task->link);
            free(task);
        }
    }
}

static void on_queue_lost(phase_t *phase, const phase_event *event, void *context) {
    die("%s", event->message); /* the supervisors see to the commands */
}

static void pass_on_progress(Worker *worker) {
    LIST_EACH(Task, task, &worker->running, link) {
        double progress = task->outcome->report.progress;
        if (progress != task->progress)
            phase_progress(worker->phase, task->delivery, progress);
        task->progress = progress;
    }
}

/* False at a second interruption. */
static bool take_signals(Worker *worker, int signals) {
    for (struct signalfd_siginfo signal; read(signals, &signal, sizeof(signal)) > 0;) {
        if (signal.ssi_signo == SIGCHLD)
            continue;
        if (worker->interrupted)
            return false;
        worker->interrupted = true;
        finish(worker);
        if (!list_empty(&worker->running))
            complain("finishing the messages in hand; a second signal stops at once");
    }
    while (reap_one(worker, WNOHANG))
        continue;
    pass_on_progress(worker);
    return true;
}

static void subscribe(Worker *worker) {
    const WorkerOptions *options = worker->options;
    phase_t *phase = worker->phase;

    worker->id = phase_work(phase, options->queue, on_message, worker);
    phase_on_revoked(phase, worker->id, on_revoked);
    phase_catch(phase, worker->id, on_queue_lost);
    phase_set_window(phase, worker->id, options->slots);
    if (options->lease)
        phase_set_lease(phase, worker->id, (int64_t)options->lease);
    if (options->drain)
        phase_set_drain(phase, worker->id);
}

int worker_run(const WorkerOptions *options) {
    Worker worker = {.options = options, .phase = phase_open()};

    list_init(&worker.running);
    list_init(&worker.waiting);
    list_init(&worker.settling);
    signal(SIGCHLD, SIG_DFL); /* ignored, it would leave nothing to reap */
    signal(SIGPIPE, SIG_IGN);
    AUTO_CLOSE int signals = interruptions_catch(SIGCHLD);
    subscribe(&worker);

    for (bool busy = true; busy || !list_empty(&worker.running);) {
        struct pollfd fds[] = {{.fd = phase_fd(worker.phase), .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
        if (fds[0].fd < 0 && phase_error(worker.phase))
            die("%s", phase_error(worker.phase));
        if (fds[0].fd < 0)
            die("%s", strerror(-fds[0].fd));
        poll(fds, ARRAY_SIZE(fds), -1);
        if (fds[1].revents && !take_signals(&worker, signals)) {
            worker.status = EXIT_FAILURE;
            break;
        }
        busy = phase_dispatch(worker.phase) != 0;
        start_waiting(&worker);
        if (worker.finishing && list_empty(&worker.settling))
            busy = false; /* so it can leave while no daemon runs */
    }
    kill_all(&worker);
    phase_close(worker.phase);
    return worker.status;
}
