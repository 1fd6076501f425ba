#include "keeper/spawn.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "keeper/cgroup.h"
#include "proto/base/open.h"
#include "proto/frame.h"

enum {
    STREAMS = 3
};

typedef struct Launch {
    const Pb__Start *start;
    Pb__Caller *caller;
    LedgerSlot *slot;
    char **argv, **environment;
    int fds[STREAMS]; /* -1 leaves the keeper's own, which is /dev/null */
    Arena arena;
} Launch;

static char *string_of(ProtobufCBinaryData bytes) {
    return bytes.len ? (char *)bytes.data : "";
}

/* ---- In the child, which borrows the keeper's memory until its exec ---- */

/* Once it is open, the command's writes may block. */
static int open_output(const char *path) {
    int fd = open_for_caller(path, O_WRONLY | O_CREAT | O_APPEND, DEFFILEMODE);
    return fd < 0 || fcntl(fd, F_SETFL, O_APPEND) < 0 ? -1 : fd;
}

static int limit_open_files(uint64_t soft) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return -1;
    limit.rlim_cur = MIN(soft ?: limit.rlim_cur, limit.rlim_max);
    return setrlimit(RLIMIT_NOFILE, &limit);
}

/* Returns only on failure, with errno set. */
static Pb__Obstacle become_command(const Launch *launch) {
    int fds[STREAMS];
    sigset_t none;

    setsid();
    umask(launch->caller->umask);
    if (chdir(string_of(launch->caller->directory)) < 0)
        return PB__OBSTACLE__OBSTACLE_DIRECTORY;

    memcpy(fds, launch->fds, sizeof(fds));
    if (launch->start->output.len) {
        fds[STDOUT_FILENO] = fds[STDERR_FILENO] = open_output(string_of(launch->start->output));
        if (fds[STDOUT_FILENO] < 0)
            return PB__OBSTACLE__OBSTACLE_OUTPUT;
    }
    for (int i = 0; i < STREAMS; i++)
        if (fds[i] >= 0 && dup2(fds[i], i) < 0)
            return PB__OBSTACLE__OBSTACLE_RESOURCES;
    if (limit_open_files(launch->start->open_files) < 0)
        return PB__OBSTACLE__OBSTACLE_RESOURCES;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(launch->argv[0], launch->argv);
    return PB__OBSTACLE__OBSTACLE_PROGRAM;
}

static _Noreturn void run_child(const Launch *launch) {
    LedgerSlot *slot = launch->slot;

    slot->born = process_clock();
    slot->pid = getpid();
    slot->obstacle = become_command(launch);
    slot->error = errno;
    _exit(EXIT_FAILURE);
}

/* ---- In the keeper ---- */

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

static int prepare_strings(Launch *launch, const char *marker) {
    const Pb__Start *start = launch->start;
    size_t count = start->n_variables + 1;

    int r = message_unpack(start->caller, &pb__caller__descriptor, &launch->arena, &launch->caller);
    if (r != 0)
        return r;
    const Pb__Caller *caller = launch->caller;
    char **overrides = strings_of(start->variables, start->n_variables, &launch->arena);
    char **next = arena_alloc(&launch->arena, (caller->n_environment + count + 1) * sizeof(*next));
    launch->argv = strings_of(start->argv, start->n_argv, &launch->arena);
    if (!overrides || !next || !launch->argv)
        return -ENOMEM;
    overrides[count - 1] = (char *)marker;

    launch->environment = next;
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

static int prepare_streams(Launch *launch, Parcel *passed, Capture *capture) {
    const Pb__Start *start = launch->start;

    if ((passed ? passed->count : 0) != (unsigned)__builtin_popcount(start->streams))
        return passed && passed->error ? -passed->error : -EBADF;
    for (int i = 0, taken = 0; i < STREAMS; i++) {
        int *fd = &launch->fds[i];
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

/* Without CLONE_VM, which needs a stack. The slot, where the child reports, is shared anyway. */
static pid_t fork_into(int cgroup) {
    struct clone_args how = {.flags = CLONE_VFORK | CLONE_INTO_CGROUP,
                             .exit_signal = SIGCHLD,
                             .cgroup = (unsigned)cgroup};
    return (pid_t)syscall(SYS_clone3, &how, sizeof(how));
}

static int make_process(const Launch *launch) {
    char **own_environment = environ;
    AUTO_CLOSE int cgroup = cgroup_make(launch->slot);

    environ = launch->environment; /* execvp() searches its PATH */
    // NOLINTBEGIN(clang-analyzer-*fork): the child does what that of posix_spawn() does, and more
    pid_t child = cgroup < 0 ? -1 : fork_into(cgroup);
    if (child < 0)
        child = vfork();
    if (child == 0)
        run_child(launch);
    // NOLINTEND(clang-analyzer-*fork)
    environ = own_environment;
    if (child < 0)
        return -errno;

    launch->slot->pid = child; /* in case it was killed before it could say */
    if (launch->slot->error)
        waitpid(child, NULL, 0);
    return -launch->slot->error;
}

int spawn_command(const Pb__Start *start, const char *marker, Parcel *streams, Capture *capture,
                  LedgerSlot *slot) {
    Launch launch = {.start = start, .slot = slot, .fds = {-1, -1, -1}};

    int r = prepare_strings(&launch, marker)
                ?: prepare_streams(&launch, streams, capture) ?: make_process(&launch);
    for (int i = 0; i < STREAMS; i++)
        fd_close(&launch.fds[i]);
    arena_free(&launch.arena);
    return r;
}

pid_t spawn_aside(const Pb__Start *start, const char *marker) {
    LedgerSlot slot = {0};
    Launch launch = {.start = start, .slot = &slot, .fds = {-1, -1, -1}};

    int r = prepare_strings(&launch, marker);
    if (r == 0) {
        launch.caller->directory = bytes_of_string("/");
        r = make_process(&launch);
    }
    arena_free(&launch.arena);
    return r ?: slot.pid;
}
