#include "cli/work/handler.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "cli/die.h"
#include "common/process/exec.h"
#include "common/signals.h"

/* From the worker to the supervisor. */
#define SIGNAL_STOP SIGUSR1
#define SIGNAL_KILL SIGUSR2

#define TICK_US 20000

static noreturn void fail_to_start(Outcome *outcome, int error) {
    outcome->start_error = error;
    _exit(EXIT_SUCCESS);
}

static void signal_at_death_of(pid_t parent, int number) {
    prctl(PR_SET_PDEATHSIG, number);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
}

/* ---- In the handler's process ---- */

static int set_variable(const char *name, uint64_t value) {
    char numeral[24];
    snprintf(numeral, sizeof(numeral), "%" PRIu64, value);
    return setenv(name, numeral, true);
}

static noreturn void run_handler(const Handler *handler, int output, Outcome *outcome) {
    Program program;

    if (set_variable("PHASE_JOB", handler->job) < 0 ||
        set_variable("PHASE_ATTEMPT", handler->attempt) < 0 ||
        set_variable("PHASE_SLOT", handler->slot) < 0)
        fail_to_start(outcome, errno);
    int input = exec_input_file(handler->input, handler->input_size);
    if (input < 0)
        fail_to_start(outcome, -input);
    signals_restore_defaults();
    int r = exec_lead_tree(TREE_GROUP, (int[]){input, output, -1});
    if (r < 0)
        fail_to_start(outcome, -r);
    fail_to_start(outcome, exec_program(handler->argv, environ, NULL, &program));
}

/* ---- In the supervisor ---- */

static ProcessTree tree = {.scope = TREE_GROUP};
static volatile sig_atomic_t must_stop;

/* The supervisor may be stuck in a write. From now on a tick interrupts that, again and again. */
static void request_stop(int number) {
    must_stop = true;
    ualarm(TICK_US, TICK_US);
}

static void advance_stop(void) {
    static List stopping = LIST_INIT(stopping), emptied = LIST_INIT(emptied);

    if (must_stop && !tree.stop_signal)
        tree_stop(&tree, &stopping, SIGTERM, LIMIT_GRACE);
    trees_advance(&stopping, &emptied);
}

/* At once, because the daemon hands out a dead worker's messages again at once. */
static void kill_and_exit(int number) {
    tree_signal(&tree, SIGKILL);
    while (tree.leader && (waitpid(-tree.leader, NULL, 0) > 0 || errno == EINTR))
        continue;
    _exit(EXIT_FAILURE);
}

static void interrupt(int number) {
}

/* Other signals stay blocked: one sent to a whole service is the worker's to act on. */
static void catch_signals(sigset_t *ret_while_polling) {
    static const struct {
        int number;
        void (*action)(int);
    } caught[] = {{SIGNAL_STOP, request_stop},
                  {SIGNAL_KILL, kill_and_exit},
                  {SIGALRM, interrupt},
                  {SIGCHLD, interrupt}};

    sigfillset(ret_while_polling);
    for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
        sigaction(caught[i].number, &(struct sigaction){.sa_handler = caught[i].action}, NULL);
        sigdelset(ret_while_polling, caught[i].number);
    }
    sigset_t otherwise = *ret_while_polling;
    sigaddset(&otherwise, SIGCHLD);
    sigprocmask(SIG_SETMASK, &otherwise, NULL);
}

/* Whether any of the group is left. What the handler leaves behind would run beside a retry. */
static bool reap_group(Outcome *outcome) {
    bool handler_ended = false;
    int status;
    pid_t pid;

    while ((pid = waitpid(-outcome->group, &status, WNOHANG)) > 0) {
        if (pid == outcome->group) {
            outcome->status = exec_exit_code(status);
            handler_ended = true;
        }
    }
    if (pid == 0 && handler_ended)
        request_stop(SIGNAL_STOP);
    return pid == 0;
}

/* Returns how many bytes it read. */
static ssize_t pass_output(Outcome *outcome, int output) {
    char bytes[64 * KIB];

    ssize_t size = TEMP_FAILURE_RETRY(read(output, bytes, sizeof(bytes)));
    if (size <= 0)
        return 0;

    size_t kept = MIN((size_t)size, sizeof(outcome->result) - outcome->result_size);
    memcpy(outcome->result + outcome->result_size, bytes, kept);
    outcome->result_size += kept;
    if (kept < (size_t)size)
        outcome->result_cut = true;
    for (ssize_t at = 0; at < size && !outcome->output_error;) {
        ssize_t written = write(STDOUT_FILENO, bytes + at, (size_t)(size - at));
        if (written >= 0)
            at += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            outcome->output_error = errno;
        advance_stop();
    }
    return size;
}

static void pass_report(ReportReader *reader) {
    double before = reader->report->progress;

    report_read(reader);
    if (reader->report->progress != before)
        kill(getppid(), SIGCHLD);
}

static void supervise(Outcome *outcome, int output, ReportReader *reader) {
    struct pollfd fds[] = {{.fd = output, .events = POLLIN}, {.fd = reader->fd, .events = POLLIN}};
    sigset_t while_polling;
    int left = 0;

    catch_signals(&while_polling);
    while (reap_group(outcome)) {
        advance_stop();
        if (ppoll(fds, ARRAY_SIZE(fds), NULL, &while_polling) <= 0)
            continue;
        if (fds[0].revents && pass_output(outcome, output) == 0)
            fds[0].fd = -1;
        if (fds[1].revents)
            pass_report(reader);
    }
    tree.leader = 0; /* the group has gone, and a stranger may get its number */
    report_read_rest(reader);

    /* Not up to the end: a process that has left the group may still hold the pipe. */
    ioctl(output, FIONREAD, &left);
    for (ssize_t size = 1; left > 0 && size > 0; left -= (int)size)
        size = pass_output(outcome, output);
}

/* By a path, so that it reaches the handler's children whatever descriptors they get. */
static int open_report(void) {
    char path[64];
    int ends[2]; /* both stay open, so writers may come and go */

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), ends[1]);
    return setenv("PHASE_REPORT", path, true) < 0 ? -1 : ends[0];
}

static noreturn void run_supervisor(const Handler *handler, Outcome *outcome) {
    pid_t self = getpid();
    int output[2];

    setsid(); /* out of reach of Ctrl-C, and of a kill of the worker's group */
    prctl(PR_SET_NAME, "phase-supervise");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    ReportReader reader = {.report = &outcome->report, .job = handler->job, .fd = open_report()};
    if (reader.fd < 0 || pipe2(output, O_CLOEXEC) < 0)
        fail_to_start(outcome, errno);
    pid_t pid = fork();
    if (pid < 0)
        fail_to_start(outcome, errno);
    if (pid == 0) {
        signal_at_death_of(self, SIGKILL);
        run_handler(handler, output[1], outcome);
    }
    setpgid(pid, pid); /* in both, since either may run first */
    outcome->group = tree.leader = pid;
    close(output[1]);
    supervise(outcome, output[0], &reader);
    _exit(EXIT_SUCCESS);
}

/* ---- In the worker ---- */

Outcome *outcome_new(void) {
    void *shared =
        mmap(NULL, sizeof(Outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return must(shared == MAP_FAILED ? NULL : shared);
}

void outcome_free(Outcome *outcome) {
    munmap(outcome, sizeof(*outcome));
}

pid_t handler_start(const Handler *handler, Outcome *outcome) {
    pid_t self = getpid();
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t supervisor = fork();
    if (supervisor == 0) {
        signal_at_death_of(self, SIGNAL_KILL);
        run_supervisor(handler, outcome);
    }
    if (supervisor < 0)
        supervisor = -errno;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return supervisor;
}

void handler_stop(pid_t supervisor) {
    assert(supervisor > 0);
    kill(supervisor, SIGNAL_STOP);
}

void handler_kill(pid_t supervisor) {
    assert(supervisor > 0);
    kill(supervisor, SIGNAL_KILL);
}

void handler_finish(Outcome *outcome, int wait_status) {
    if (wait_status == 0)
        return;
    if (WIFSIGNALED(wait_status) && outcome->group)
        kill(-outcome->group, SIGKILL);
    outcome->status = exec_exit_code(W_EXITCODE(0, SIGKILL));
}
