#include "keeper/spawn.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/pidfd.h"
#include "keeper/cgroup.h"
#include "keeper/vfork_pool.h"
#include "proto/fields.h"
#include "proto/frame.h"

static struct {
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

int spawn_init(Loop *loop, StartProblemHandler *handler, void *context) {
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
        return -errno;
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

static char *copy_of(ProtobufCBinaryData bytes, Arena *arena) {
    return arena_copy(arena, string_of(bytes), bytes.len + 1);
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

/* Copies, as the first `count` of an array that ends in NULL. */
static char **strings_of(const ProtobufCBinaryData *list, size_t count, Arena *arena) {
    char **strings = arena_alloc(arena, (count + 1) * sizeof(*strings));
    if (!strings)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        strings[i] = copy_of(list[i], arena);
        if (!strings[i])
            return NULL;
    }
    strings[count] = NULL;
    return strings;
}

static int prepare_strings(Child *child, const Pb__Start *start, const char *marker, Arena *arena) {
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
    overrides[count - 1] = copy_of(bytes_of_string(marker), arena);
    child->output = start->output.len ? copy_of(start->output, arena) : NULL;
    if (!overrides[count - 1] || (start->output.len && !child->output))
        return -ENOMEM;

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

static int prepare_streams(int fds[static CHILD_STREAMS], const Pb__Start *start, FdList *passed,
                           Capture *capture) {
    if ((passed ? passed->count : 0) != (unsigned)__builtin_popcount(start->streams))
        return passed && passed->error ? -passed->error : -EBADF;
    for (int i = 0, taken = 0; i < CHILD_STREAMS; i++) {
        int *fd = &fds[i];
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

/* Without CLONE_VM, which needs a stack. */
static pid_t fork_into(int cgroup) {
    struct clone_args how = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)cgroup};
    return (pid_t)syscall(SYS_clone3, &how, sizeof(how));
}

/* It may take over the arena. */
static int make_process(Child *child, Arena *arena) {
    LedgerSlot *slot = child->slot;
    AUTO_CLOSE int cgroup = cgroup_make(slot);

    pid_t pid = cgroup < 0 ? -1 : fork_into(cgroup);
    if (pid == 0)
        child_run(child);
    if (pid < 0)
        pid = vfork_pool_start(child, arena);
    if (pid < 0)
        return pid;
    slot->born = process_clock();
    slot->pid = pid;
    return 0;
}

/* All of it is in the arena, since it may outlast the request. */
static int child_new(const Pb__Start *start, const char *marker, LedgerSlot *slot, Arena *arena,
                     Child **ret) {
    Child *child = arena_alloc(arena, sizeof(*child));
    if (!child)
        return -ENOMEM;
    *child = (Child){.open_files = start->open_files,
                     .fds = {-1, -1, -1},
                     .problems = spawner.problems_writer,
                     .slot = slot};
    sem_init(&child->has_begun, 0, 0);
    *ret = child;
    return prepare_strings(child, start, marker, arena);
}

/* A newer daemon's command must not run without one of its limits. */
static int check_known(const Pb__Start *start, const Pb__Caller *caller) {
    Fault fault;

    int r = fields_check_known(&start->base, &fault);
    return r < 0 ? r : fields_check_known(&caller->base, &fault);
}

int spawn_command(const Pb__Start *start, const char *marker, FdList *streams, Capture *capture,
                  LedgerSlot *slot) {
    int fds[CHILD_STREAMS] = {-1, -1, -1};
    Arena arena = {0};
    Child *child;

    int r = child_new(start, marker, slot, &arena, &child);
    if (r == 0)
        r = check_known(start, child->caller);
    if (r == 0)
        r = prepare_streams(fds, start, streams, capture);
    if (r == 0) {
        memcpy(child->fds, fds, sizeof(fds));
        r = make_process(child, &arena);
    }
    for (int i = 0; i < CHILD_STREAMS; i++)
        fd_close(&fds[i]);
    arena_free(&arena);
    return r;
}

pid_t spawn_aside(const Pb__Start *start, const char *marker) {
    LedgerSlot slot = {0};
    Arena arena = {0};
    Child *child;

    int r = child_new(start, marker, &slot, &arena, &child);
    if (r == 0) {
        child->caller->directory = bytes_of_string("/");
        child->caller->process = NULL; /* a command's limits must not keep it from being stopped */
        r = make_process(child, &arena);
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
