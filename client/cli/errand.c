#include "cli/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cli/die.h"
#include "common/signals.h"

#define SIGNAL_STOP SIGUSR1
#define SIGNAL_KILL SIGUSR2

static int shell_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static noreturn void give_up(Outcome *outcome) {
    outcome->start_error = errno;
    _exit(EXIT_SUCCESS);
}

static void signal_at_death_of(pid_t parent, int number) {
    prctl(PR_SET_PDEATHSIG, number);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
}

/* ---- In the command's process ---- */

static int set_variable(const char *name, uint64_t value) {
    char numeral[24];
    snprintf(numeral, sizeof(numeral), "%" PRIu64, value);
    return setenv(name, numeral, true);
}

/* A file, so that a command which reads little or nothing holds nobody up. */
static int redirect_input(const Errand *errand) {
    int fd = memfd_create("message", MFD_CLOEXEC);
    errno = fd < 0 ? errno : ENOSPC; /* for a short write */
    if (fd < 0 || pwrite(fd, errand->input, errand->input_size, 0) != (ssize_t)errand->input_size)
        return -1;
    return dup2(fd, STDIN_FILENO);
}

static noreturn void become_command(const Errand *errand, int output, Outcome *outcome) {
    sigset_t none;

    if (setpgid(0, 0) < 0 || redirect_input(errand) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        set_variable("PHASE_JOB", errand->job) < 0 ||
        set_variable("PHASE_ATTEMPT", errand->attempt) < 0 ||
        set_variable("PHASE_SLOT", errand->slot) < 0)
        give_up(outcome);
    signals_restore_defaults();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(errand->argv[0], errand->argv);
    give_up(outcome);
}

/* ---- In the minder, which has handlers because it may be stuck in a write ---- */

static volatile sig_atomic_t group, stopping;

static void stop_group(int number) {
    if (stopping)
        return;
    stopping = true;
    kill(-group, SIGTERM);
    kill(-group, SIGCONT);
    alarm(LIMIT_GRACE / NS_PER_S);
}

static void kill_group(int number) {
    kill(-group, SIGKILL);
}

/* The minder has a copy of the worker's connection, so the message is not released before this. */
static void kill_group_and_exit(int number) {
    kill(-group, SIGKILL);
    while (waitpid(-group, NULL, 0) > 0)
        continue;
    _exit(EXIT_FAILURE);
}

static void wake(int number) {
}

/* Other signals stay blocked: one sent to a whole service is the worker's to act on. */
static void catch_signals(sigset_t *ret_while_polling) {
    static const struct {
        int number;
        void (*handler)(int);
    } caught[] = {{SIGNAL_STOP, stop_group},
                  {SIGALRM, kill_group},
                  {SIGNAL_KILL, kill_group_and_exit},
                  {SIGCHLD, wake}};

    sigfillset(ret_while_polling);
    for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
        signal(caught[i].number, caught[i].handler);
        sigdelset(ret_while_polling, caught[i].number);
    }
    sigset_t otherwise = *ret_while_polling;
    sigaddset(&otherwise, SIGCHLD);
    sigprocmask(SIG_SETMASK, &otherwise, NULL);
}

/* Returns how many bytes it read. */
static ssize_t pass_output(int output, Outcome *outcome) {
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
    }
    return size;
}

/* Whether any of the group is left. What the command leaves behind would run beside a retry. */
static bool reap_group(Outcome *outcome) {
    int status;

    for (pid_t ended; (ended = waitpid(-group, &status, WNOHANG)) >= 0;) {
        if (ended == 0)
            return true;
        if (ended == group) {
            outcome->status = shell_status(status);
            stop_group(SIGNAL_STOP);
        }
    }
    return false;
}

static void mind_group(int output, Outcome *outcome) {
    struct pollfd readable = {.fd = output, .events = POLLIN};
    sigset_t while_polling;
    int left = 0;

    catch_signals(&while_polling);
    while (reap_group(outcome))
        if (ppoll(&readable, 1, NULL, &while_polling) > 0 && pass_output(output, outcome) == 0)
            readable.fd = -1;
    alarm(0);

    /* Not up to the end: a process that has left the group may still hold the pipe. */
    ioctl(output, FIONREAD, &left);
    for (ssize_t size = 1; left > 0 && size > 0; left -= (int)size)
        size = pass_output(output, outcome);
}

static noreturn void become_minder(const Errand *errand, Outcome *outcome) {
    pid_t self = getpid();
    int output[2];

    setsid(); /* out of reach of Ctrl-C, and of a kill of the worker's group */
    prctl(PR_SET_NAME, "phase-minder");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (pipe2(output, O_CLOEXEC) < 0 || (group = fork()) < 0)
        give_up(outcome);
    if (group == 0) {
        signal_at_death_of(self, SIGKILL);
        become_command(errand, output[1], outcome);
    }
    outcome->group = group;
    setpgid(group, group); /* in both, since either may run first */
    close(output[1]);
    mind_group(output[0], outcome);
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

pid_t errand_start(const Errand *errand, Outcome *outcome) {
    pid_t self = getpid();
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t minder = fork();
    if (minder == 0) {
        signal_at_death_of(self, SIGNAL_KILL);
        become_minder(errand, outcome);
    }
    minder = minder < 0 ? -errno : minder;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return minder;
}

void errand_stop(pid_t minder) {
    kill(minder, SIGNAL_STOP);
}

void errand_kill(pid_t minder) {
    kill(minder, SIGNAL_KILL);
}

void errand_finish(Outcome *outcome, int wait_status) {
    if (wait_status == 0)
        return;
    if (WIFSIGNALED(wait_status) && outcome->group)
        kill(-outcome->group, SIGKILL);
    outcome->status = 128 + SIGKILL;
}
