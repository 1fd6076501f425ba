#include "keeper/spawn.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "keeper/cgroup.h"
#include "keeper/clone.h"
#include "proto/fields.h"
#include "proto/frame.h"
#include "proto/places.h"
#include "proto/process_settings.h"

static struct {
    Watcher problems; /* a pipe that all children write to */
    int problems_writer;
    StartProblemHandler *handler;
} spawner;

/* ---- What children report ---- */

void spawn_read_problems(void) {
    StartProblem problem;

    while (read(spawner.problems.fd, &problem, sizeof(problem)) == sizeof(problem))
        spawner.handler(&problem);
}

static void on_problems(Watcher *watcher, uint32_t events) {
    spawn_read_problems();
}

int spawn_init(Loop *loop, StartProblemHandler *handler) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    spawner.problems = (Watcher){.fd = ends[0], .ready = on_problems};
    spawner.problems_writer = ends[1];
    spawner.handler = handler;
    return loop_watch(loop, &spawner.problems, EPOLLIN);
}

/* ---- Preparing ---- */

static char *string_of(ProtobufCBinaryData bytes) {
    return bytes.len ? (char *)bytes.data : "";
}

static bool is_overridden(const char *variable, char *const *overrides, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (variable[0] != overrides[i][0])
            continue;
        size_t length = strcspn(overrides[i], "=");
        if (strncmp(variable, overrides[i], length) == 0 && variable[length] == '=')
            return true;
    }
    return false;
}

/* An array that ends in NULL. */
static char **strings_of(const ProtobufCBinaryData *list, size_t count, Arena *arena) {
    char **strings = arena_alloc(arena, (count + 1) * sizeof(*strings));
    if (!strings)
        return NULL;
    for (size_t i = 0; i < count; i++)
        strings[i] = string_of(list[i]);
    strings[count] = NULL;
    return strings;
}

TreeLabel spawn_marker(const LedgerSlot *slot) {
    TreeLabel marker;
    snprintf(marker.text, sizeof(marker.text), RUN_MARKER "%" PRIu64 ".%" PRIu32 ".%" PRIx64,
             (uint64_t)slot->job, slot->number, slot->started_at);
    return marker;
}

static char **environment_of(const Pb__Start *start, const Pb__Caller *caller,
                             const LedgerSlot *slot, Arena *arena) {
    size_t count = start->n_variables + 1;
    char **overrides = strings_of(start->variables, start->n_variables, arena);
    char **environment = arena_alloc(arena, (caller->n_environment + count + 1) * sizeof(char *));
    char *marker = arena_copy_string(arena, spawn_marker(slot).text);
    if (!overrides || !environment || !marker)
        return NULL;
    overrides[count - 1] = marker;

    char **next = environment;
    for (size_t i = 0; i < caller->n_environment; i++)
        if (!is_overridden(string_of(caller->environment[i]), overrides, count))
            *next++ = string_of(caller->environment[i]);
    for (size_t i = 0; i < count; i++)
        if (strchr(overrides[i], '='))
            *next++ = overrides[i];
    *next = NULL;
    return environment;
}

static int child_init(Child *child, const Pb__Start *start, const LedgerSlot *slot, Arena *arena) {
    *child = (Child){.output = start->output.len ? string_of(start->output) : NULL,
                     .open_files = start->open_files,
                     .fds = {-1, -1, -1},
                     .problems = spawner.problems_writer};
    if (start->n_argv == 0)
        return -EINVAL;
    int r = message_unpack(start->caller, &pb__caller__descriptor, arena, &child->caller);
    if (r != 0)
        return r;
    child->argv = strings_of(start->argv, start->n_argv, arena);
    child->environment = environment_of(start, child->caller, slot, arena);
    return child->argv && child->environment ? 0 : -ENOMEM;
}

static int duplicate(int fd) {
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, EXEC_STREAMS);
    return copy < 0 ? -errno : copy;
}

/* The caller closes `fds`, whether or not this succeeds. */
static int open_streams(int fds[static EXEC_STREAMS], const Pb__Start *start, FdList *passed,
                        Capture *capture) {
    if ((passed ? passed->count : 0) != (unsigned)__builtin_popcount(start->streams))
        return passed && passed->error ? -passed->error : -EBADF;
    for (int i = 0, taken = 0; i < EXEC_STREAMS; i++) {
        if (i == STDERR_FILENO && start->merge && fds[STDOUT_FILENO] >= 0)
            fds[i] = duplicate(fds[STDOUT_FILENO]);
        else if (passed && start->streams & 1U << i)
            fds[i] = fd_take(&passed->fds[taken++]);
        else if (i == STDIN_FILENO && start->stdin.len)
            fds[i] = exec_input_file(start->stdin.data, start->stdin.len);
        else if (i != STDIN_FILENO && !start->output.len)
            fds[i] = capture_pipe(capture, i == STDOUT_FILENO ? LOG_STDOUT : LOG_STDERR);
        else
            continue;
        if (fds[i] < 0)
            return fds[i];
    }
    return 0;
}

/* ---- Forking ---- */

/* Without CLONE_VM, which needs a stack. */
static pid_t fork_into(int cgroup) {
    struct clone_args how = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)cgroup};
    return (pid_t)syscall(SYS_clone3, &how, sizeof(how));
}

/* In the cheapest way that will do. Returns its pid or a negative errno. */
static pid_t make_process(const Child *child, int cgroup, Arena *arena) {
    pid_t pid = -1;

    if (cgroup >= 0)
        pid = fork_into(cgroup);
    if (pid < 0 && process_settings_match_oom_score(child->caller->process))
        pid = clone_start(child, arena);
    if (pid < 0)
        pid = fork();
    if (pid == 0)
        child_run(child);
    return pid < 0 ? -errno : pid;
}

static int make_leader(Child *child, LedgerSlot *slot, Arena *arena) {
    assert(slot->pid == 0);
    child->slot = slot;

    AUTO_CLOSE int cgroup = cgroup_make(slot);
    pid_t pid = make_process(child, cgroup, arena);
    if (pid < 0)
        return pid;
    if (slot->pid == 0) { /* the child has not got so far */
        slot->born = process_clock();
        slot->pid = pid;
    }
    return 0;
}

int spawn_command(const Pb__Start *start, Arena *arena, FdList *streams, Capture *capture,
                  LedgerSlot *slot) {
    Child child;
    Fault fault;

    int r = child_init(&child, start, slot, arena);
    if (r == 0) /* a newer daemon's command must not run without one of its limits */
        r = fields_check_known(&start->base, &fault);
    if (r == 0)
        r = fields_check_known(&child.caller->base, &fault);
    if (r == 0)
        r = open_streams(child.fds, start, streams, capture);
    if (r == 0)
        r = make_leader(&child, slot, arena);
    for (int i = 0; i < EXEC_STREAMS; i++)
        fd_close(&child.fds[i]);
    return r;
}

/* It has the attempt's marker, so one that a dead keeper left is ended with the tree. */
pid_t spawn_stop_command(const Pb__Start *start, Arena *arena, const LedgerSlot *slot) {
    Child child;

    int r = child_init(&child, start, slot, arena);
    if (r < 0)
        return r;
    child.caller->directory = bytes_of_string("/");
    child.caller->process = NULL; /* a command's limits must not keep it from being stopped */
    return make_process(&child, -1, arena);
}

/* ---- Aborting ---- */

static bool is_before_exec(const LedgerSlot *slot, Process *ret) {
    return slot->pid > 0 && process_read(slot->pid, ret) == 0 && ret->before_exec && !ret->dead &&
           process_started_between(ret, slot->forked, slot->born);
}

/* With STOP pending, a process that is still before its exec cannot get into its program. */
bool spawn_abort(const LedgerSlot *slot) {
    Process process, again;

    if (!is_before_exec(slot, &process) || process_signal(&process, SIGSTOP) < 0)
        return false;
    bool in_time = is_before_exec(slot, &again);
    kill(process.pid, in_time ? SIGKILL : SIGCONT); /* stopped, it keeps its pid */
    return in_time;
}
