/*
 * Preloaded, it counts a program's calls by the way in which they can fail, and fails those that a
 * test asks for. $FAILING_CALLS is a file that holds a Board. The stack of the first failure is
 * appended to it.
 */
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "common/macros.h"

/* injected_trial.py has these three too. */
typedef enum Program {
    DAEMON,
    KEEPER,
    CLIENT,
    PROGRAMS
} Program;
typedef enum Way {
    MEMORY,
    SQLITE,
    SPACE,
    SYNC,
    FILES,
    TASKS,
    SHORT_WRITE,
    SHORT_SEND,
    SIGNAL,
    WAYS
} Way;
typedef struct Board {
    _Atomic uint64_t program, way, first, last; /* which calls fail, counted from 1 */
    _Atomic uint64_t failed;
    _Atomic uint64_t keepers; /* those that have started and not reached exit() */
    _Atomic uint64_t calls[PROGRAMS][WAYS];
} Board;

static const char *const names[PROGRAMS] = {"phased", "phased-keeper", "phasectl"};
static const int errors[WAYS] = {ENOMEM, ENOMEM, ENOSPC, EIO, EMFILE, EAGAIN, [SIGNAL] = EINTR};

static const char *path;
static Board *board; /* NULL in any other program */
static Program program;
static __thread bool exempt __attribute__((tls_model("initial-exec")));

static void *find_real(void *_Atomic *known, const char *name) {
    if (!*known)
        *known = dlsym(RTLD_NEXT, name);
    return *known;
}

#define REAL(name)                                 \
    ({                                             \
        static void *_Atomic known;                \
        (typeof(&(name)))find_real(&known, #name); \
    })

__attribute__((constructor)) static void join(void) {
    while (program < PROGRAMS && strcmp(program_invocation_short_name, names[program]) != 0)
        program++;
    if (program == PROGRAMS)
        return;
    path = getenv("FAILING_CALLS") ?: "";
    AUTO_CLOSE int fd = open(path, O_RDWR);
    board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (board == MAP_FAILED)
        abort();
    board->keepers += program == KEEPER;
}

__attribute__((destructor)) static void leave(void) {
    if (program == KEEPER)
        board->keepers--;
}

static void record_stack(void) {
    void *frames[24];

    exempt = true;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    backtrace_symbols_fd(frames, backtrace(frames, sizeof(frames) / sizeof(*frames)), fd);
    exempt = false;
}

static bool fails(Way way) {
    if (!board || exempt)
        return false;
    uint64_t number = ++board->calls[program][way];
    if (board->program != program || board->way != way || number < board->first ||
        number > board->last)
        return false;
    if (board->failed++ == 0)
        record_stack();
    errno = errors[way] ?: errno;
    return true;
}

static int is_in_sqlite(struct dl_phdr_info *object, size_t size, void *address) {
    if (!strstr(object->dlpi_name, "libsqlite"))
        return false;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        uintptr_t start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        if ((uintptr_t)address - start < object->dlpi_phdr[i].p_memsz)
            return true;
    }
    return false;
}

/* SQLite's allocations are counted apart, because ours are few among them. */
static bool has_no_memory(void *caller) {
    return board && fails(dl_iterate_phdr(is_in_sqlite, caller) ? SQLITE : MEMORY);
}

static mode_t type_of(int fd) {
    struct stat status;
    return board && fstat(fd, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

static bool is_full(int fd) {
    return type_of(fd) == S_IFREG && fails(SPACE);
}

/* It takes a call that can sleep, and a handler, which only a program with libphase may have. */
static bool is_interrupted(int fd, int flags) {
    mode_t type = program == CLIENT ? type_of(fd) : 0;
    return (type == S_IFSOCK || type == S_IFIFO) && !(flags & MSG_DONTWAIT) &&
           !(fcntl(fd, F_GETFL) & O_NONBLOCK) && fails(SIGNAL);
}

static size_t shorten(int fd, size_t size) {
    mode_t type = size > 1 ? type_of(fd) : 0;
    bool cut = type == S_IFREG ? fails(SHORT_WRITE) : type == S_IFSOCK && fails(SHORT_SEND);
    return cut ? size / 2 : size;
}

static bool cannot_open(int flags) {
    return fails(FILES) || (flags & O_CREAT && fails(SPACE));
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)

#define OVERRIDE __attribute__((visibility("default")))
#define WRAP(type, name, parameters, condition, failure, ...)     \
    OVERRIDE type name parameters {                               \
        return (condition) ? (failure) : REAL(name)(__VA_ARGS__); \
    }
#define NO_MEMORY has_no_memory(__builtin_return_address(0))
#define MODE_AFTER(flags)                   \
    ({                                      \
        va_list rest;                       \
        va_start(rest, flags);              \
        mode_t mode = va_arg(rest, mode_t); \
        va_end(rest);                       \
        mode;                               \
    })

// clang-format off
WRAP(void *, malloc, (size_t size), NO_MEMORY, NULL, size)
WRAP(void *, calloc, (size_t count, size_t size), NO_MEMORY, NULL, count, size)
WRAP(void *, realloc, (void *old, size_t size), size && NO_MEMORY, NULL, old, size)
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int fd, off_t offset),
     fails(MEMORY), MAP_FAILED, at, size, access, flags, fd, offset)

WRAP(int, mkdir, (const char *name, mode_t mode), fails(SPACE), -1, name, mode)
WRAP(int, mkdirat, (int at, const char *name, mode_t mode), fails(SPACE), -1, at, name, mode)
WRAP(int, posix_fallocate, (int fd, off_t from, off_t size), fails(SPACE), errno, fd, from, size)
WRAP(int, fsync, (int fd), fails(SYNC), -1, fd)
WRAP(int, fdatasync, (int fd), fails(SYNC), -1, fd)

WRAP(int, open, (const char *name, int flags, ...), cannot_open(flags), -1,
     name, flags, MODE_AFTER(flags))
WRAP(int, openat, (int at, const char *name, int flags, ...), cannot_open(flags), -1,
     at, name, flags, MODE_AFTER(flags))
WRAP(FILE *, fopen, (const char *name, const char *mode), fails(FILES), NULL, name, mode)
WRAP(DIR *, opendir, (const char *name), fails(FILES), NULL, name)
WRAP(int, socket, (int domain, int type, int protocol), fails(FILES), -1, domain, type, protocol)
WRAP(int, accept4, (int fd, __SOCKADDR_ARG peer, socklen_t *size, int flags), fails(FILES), -1,
     fd, peer, size, flags)
WRAP(int, pipe2, (int ends[2], int flags), fails(FILES), -1, ends, flags)
WRAP(int, epoll_create1, (int flags), fails(FILES), -1, flags)
WRAP(int, eventfd, (unsigned count, int flags), fails(FILES), -1, count, flags)
WRAP(int, signalfd, (int fd, const sigset_t *set, int flags), fd < 0 && fails(FILES), -1,
     fd, set, flags)
WRAP(int, timerfd_create, (int clock, int flags), fails(FILES), -1, clock, flags)
WRAP(int, memfd_create, (const char *name, unsigned flags), fails(FILES), -1, name, flags)

WRAP(pid_t, fork, (void), fails(TASKS), -1)
WRAP(int, posix_spawn, (pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *how, char *const argv[], char *const envp[]),
     fails(TASKS), errno, pid, file, actions, how, argv, envp)
WRAP(int, pthread_create, (pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *),
                           void *argument),
     fails(TASKS), errno, thread, how, run, argument)

WRAP(ssize_t, write, (int fd, const void *data, size_t size),
     is_full(fd) || is_interrupted(fd, 0), -1, fd, data, shorten(fd, size))
WRAP(ssize_t, pwrite, (int fd, const void *data, size_t size, off_t at), is_full(fd), -1,
     fd, data, shorten(fd, size), at)
WRAP(ssize_t, send, (int fd, const void *data, size_t size, int flags), is_interrupted(fd, flags),
     -1, fd, data, shorten(fd, size), flags)
WRAP(ssize_t, read, (int fd, void *data, size_t size), is_interrupted(fd, 0), -1, fd, data, size)
WRAP(ssize_t, recv, (int fd, void *data, size_t size, int flags), is_interrupted(fd, flags), -1,
     fd, data, size, flags)
WRAP(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), is_interrupted(fd, flags), -1,
     fd, message, flags)
WRAP(int, poll, (struct pollfd *fds, nfds_t count, int ms), ms && fails(SIGNAL), -1, fds, count, ms)
WRAP(int, ppoll, (struct pollfd *fds, nfds_t count, const struct timespec *limit,
                  const sigset_t *mask), fails(SIGNAL), -1, fds, count, limit, mask)
WRAP(int, connect, (int fd, __CONST_SOCKADDR_ARG peer, socklen_t size), is_interrupted(fd, 0), -1,
     fd, peer, size)
WRAP(int, epoll_wait, (int fd, struct epoll_event *events, int most, int ms), ms && fails(SIGNAL),
     -1, fd, events, most, ms)
WRAP(pid_t, waitpid, (pid_t pid, int *status, int flags), !(flags & WNOHANG) && fails(SIGNAL), -1,
     pid, status, flags)
// clang-format on

OVERRIDE ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t at) {
    if (is_full(fd))
        return -1;
    size_t size = shorten(fd, parts->iov_len);
    return size < parts->iov_len ? REAL(pwrite)(fd, parts->iov_base, size, at)
                                 : REAL(pwritev)(fd, parts, count, at);
}

OVERRIDE ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    if (is_interrupted(fd, flags))
        return -1;
    struct msghdr cut = *message;
    struct iovec first = {cut.msg_iov->iov_base, shorten(fd, cut.msg_iov->iov_len)};
    if (first.iov_len < cut.msg_iov->iov_len) {
        cut.msg_iov = &first;
        cut.msg_iovlen = 1;
    }
    return REAL(sendmsg)(fd, &cut, flags);
}

OVERRIDE long syscall(long number, ...) {
    long words[6];
    va_list rest;

    va_start(rest, number);
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        words[i] = va_arg(rest, long);
    va_end(rest);
    if (number == SYS_pidfd_open && fails(FILES))
        return -1;
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* It fails as a whole, because glibc's name service crashes if an allocation inside it does. */
OVERRIDE struct passwd *getpwuid(uid_t user) {
    if (fails(MEMORY))
        return NULL;
    exempt = true;
    struct passwd *found = REAL(getpwuid)(user);
    exempt = false;
    return found;
}

/* Only AddressSanitizer calls this, in each new thread, and it cannot do without. */
OVERRIDE int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    exempt = true;
    int error = REAL(pthread_getattr_np)(thread, attributes);
    exempt = false;
    return error;
}

OVERRIDE int clone(int (*run)(void *), void *stack, int flags, void *argument, ...) {
    va_list rest;

    va_start(rest, argument);
    pid_t *parent_id = va_arg(rest, pid_t *);
    void *thread_pointer = va_arg(rest, void *);
    pid_t *child_id = va_arg(rest, pid_t *);
    va_end(rest);
    if (fails(TASKS))
        return -1;
    return REAL(clone)(run, stack, flags, argument, parent_id, thread_pointer, child_id);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses)
