#include "keeper/spawn.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "keeper/cgroup.h"
#include "proto/base/pidfd.h"
#include "proto/fields.h"
#include "proto/frame.h"

static struct {
    Ledger *ledger;
    Watcher problems; /* a pipe that all children write to */
    int problems_writer;
    StartProblemHandler *handler;
    void *context;
} spawner;

/* ---- What children report ---- */

void spawn_read_problems(void) {
    StartProblem problem;

    while (read(spawner.problems.fd, &problem, sizeof(problem)) == sizeof(problem))
        spawner.handler(spawner.context, &problem);
}

static void on_problems(Watcher *watcher, uint32_t events) {
    spawn_read_problems();
}

int spawn_init(Loop *loop, Ledger *ledger, StartProblemHandler *handler, void *context) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    spawner.ledger = ledger;
    spawner.problems = (Watcher){.fd = ends[0], .ready = on_problems};
    spawner.problems_writer = ends[1];
    spawner.handler = handler;
    spawner.context = context;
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

/* The first `count` strings of an array that has room for one more. */
static char **strings_of(const ProtobufCBinaryData *list, size_t count, Arena *arena) {
    char **strings = arena_alloc(arena, (count + 1) * sizeof(*strings));
    for (size_t i = 0; strings && i <= count; i++)
        strings[i] = i < count ? string_of(list[i]) : NULL;
    return strings;
}

static int prepare_strings(Child *child, const char *marker, Arena *arena) {
    const Pb__Start *start = child->start;
    size_t count = start->n_variables + 1;

    int r = message_unpack(start->caller, &pb__caller__descriptor, arena, &child->caller);
    if (r != 0)
        return r;
    const Pb__Caller *caller = child->caller;
    char **overrides = strings_of(start->variables, start->n_variables, arena);
    char **next = arena_alloc(arena, (caller->n_environment + count + 1) * sizeof(*next));
    child->argv = strings_of(start->argv, start->n_argv, arena);
    if (!overrides || !next || !child->argv)
        return -ENOMEM;
    overrides[count - 1] = (char *)marker;

    child->environment = next;
    for (size_t i = 0; i < caller->n_environment; i++)
        if (!is_overridden(string_of(caller->environment[i]), overrides, count))
            *next++ = string_of(caller->environment[i]);
    for (size_t i = 0; i < count; i++)
        if (strchr(overrides[i], '='))
            *next++ = overrides[i];
    *next = NULL;
    return start->n_argv > 0 ? 0 : -EINVAL;
}

static int file_of(ProtobufCBinaryData bytes) {
    AUTO_CLOSE int fd = memfd_create("stdin", MFD_CLOEXEC);
    ssize_t written = fd < 0 ? -1 : pwrite(fd, bytes.data, bytes.len, 0);
    if (written < 0)
        return -errno;
    return (size_t)written == bytes.len ? fd_take(&fd) : -ENOSPC;
}

static int prepare_streams(Child *child, Parcel *passed, Capture *capture) {
    const Pb__Start *start = child->start;

    if ((passed ? passed->count : 0) != (unsigned)__builtin_popcount(start->streams))
        return passed && passed->error ? -passed->error : -EBADF;
    for (int i = 0, taken = 0; i < CHILD_STREAMS; i++) {
        int *fd = &child->fds[i];
        if (passed && start->streams & 1U << i)
            *fd = fd_take(&passed->fds[taken++]);
        else if (i == STDIN_FILENO && start->stdin.len)
            *fd = file_of(start->stdin);
        else if (i != STDIN_FILENO && !start->output.len)
            *fd = capture_pipe(capture, i == STDOUT_FILENO ? LOG_STDOUT : LOG_STDERR);
        else
            continue;
        if (*fd < 0)
            return *fd;
    }
    return 0;
}

/* ---- Forking ---- */

static pid_t fork_into(int cgroup) {
    struct clone_args how = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)cgroup};
    return (pid_t)syscall(SYS_clone3, &how, sizeof(how));
}

static int make_process(const Child *child) {
    AUTO_CLOSE int cgroup = cgroup_make(child->slot);

    pid_t pid = cgroup < 0 ? -1 : fork_into(cgroup);
    if (pid < 0)
        pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0)
        child_run(child);
    child->slot->born = process_clock();
    child->slot->pid = pid;
    return 0;
}

static Child child_of(const Pb__Start *start, LedgerSlot *slot) {
    return (Child){.start = start,
                   .ledger = spawner.ledger,
                   .slot = slot,
                   .fds = {-1, -1, -1},
                   .problems = spawner.problems_writer};
}

/* A newer daemon's command must not run without one of its limits. */
static int check_known(const Child *child) {
    Fault fault;

    int r = fields_check_known(&child->start->base, &fault);
    return r < 0 ? r : fields_check_known(&child->caller->base, &fault);
}

int spawn_command(const Pb__Start *start, const char *marker, Parcel *streams, Capture *capture,
                  LedgerSlot *slot) {
    Child child = child_of(start, slot);
    Arena arena = {0};

    int r = prepare_strings(&child, marker, &arena);
    if (r == 0)
        r = check_known(&child);
    if (r == 0)
        r = prepare_streams(&child, streams, capture);
    if (r == 0)
        r = make_process(&child);
    for (int i = 0; i < CHILD_STREAMS; i++)
        fd_close(&child.fds[i]);
    arena_free(&arena);
    return r;
}

pid_t spawn_aside(const Pb__Start *start, const char *marker) {
    LedgerSlot slot = {0};
    Child child = child_of(start, &slot);
    Arena arena = {0};

    int r = prepare_strings(&child, marker, &arena);
    if (r == 0) {
        child.caller->directory = bytes_of_string("/");
        child.caller->process = NULL; /* a command's limits must not keep it from being stopped */
        r = make_process(&child);
    }
    arena_free(&arena);
    return r < 0 ? r : slot.pid;
}

/* ---- Aborting ---- */

static bool is_before_exec(const LedgerSlot *slot, Process *ret) {
    return slot->pid > 0 && process_read(slot->pid, ret) == 0 && ret->before_exec && !ret->dead &&
           process_started_between(ret, slot->forked, slot->born);
}

/* With STOP pending, a process that is still before its exec cannot get into its program. */
bool spawn_abort(const LedgerSlot *slot) {
    Process process;

    if (!is_before_exec(slot, &process))
        return false;
    AUTO_CLOSE int fd = process_open(&process);
    if (fd < 0 || pidfd_send_signal(fd, SIGSTOP, NULL, 0) < 0)
        return false;
    bool in_time = is_before_exec(slot, &process);
    pidfd_send_signal(fd, in_time ? SIGKILL : SIGCONT, NULL, 0);
    return in_time;
}
