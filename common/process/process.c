#include "common/process/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/time_types.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "common/macros.h"
#include "common/pidfd.h"
#include "proto/limits.h"

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_SESSION = 6,
    STAT_FLAGS = 9,
    STAT_FIRST_TIME = 14,
    STAT_LAST_TIME = 17,
    STAT_THREADS = 20,
    STAT_STARTED = 22
};

/* A 32-bit system has a second call, for times of 64 bits. */
#ifndef SYS_clock_gettime64
#define SYS_clock_gettime64 SYS_clock_gettime
#endif

enum {
    PF_FORKNOEXEC = 0x40 /* of STAT_FLAGS, and what ps(1) shows as flag 1 */
};

/* Not through libc, whose clock libfaketime moves. */
uint64_t process_clock(void) {
    struct __kernel_timespec now = {0};
    syscall(SYS_clock_gettime64, CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static uint64_t ns_per_tick(void) {
    return NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

static uint64_t process_ticks(uint64_t ns) {
    return ns / ns_per_tick();
}

bool process_started_between(const Process *process, uint64_t earliest, uint64_t latest) {
    return process->started >= process_ticks(earliest) && process->started <= process_ticks(latest);
}

static int process_open_file(pid_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int process_read(pid_t pid, Process *ret) {
    long long fields[STAT_STARTED + 1];
    char text[1024];

    AUTO_CLOSE int fd = process_open_file(pid, "stat");
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
    if (size < 0)
        return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? -errno : -ESRCH;
    text[size] = '\0';

    char *next = strrchr(text, ')'); /* the name before it may hold anything */
    if (!next || strlen(next) < sizeof(") S"))
        return -ESRCH;
    char state = next[2];
    next += strlen(") S");
    for (int i = STAT_STATE + 1; i <= STAT_STARTED; i++)
        fields[i] = strtoll(next, &next, 10);
    *ret = (Process){.pid = pid,
                     .parent = (pid_t)fields[STAT_PARENT],
                     .session = (pid_t)fields[STAT_SESSION],
                     .stopped = state == 'T' || state == 't',
                     .started = (uint64_t)fields[STAT_STARTED],
                     .before_exec = (fields[STAT_FLAGS] & PF_FORKNOEXEC) != 0,
                     .dead = (state == 'Z' || state == 'X') && fields[STAT_THREADS] <= 1};
    for (int i = STAT_FIRST_TIME; i <= STAT_LAST_TIME; i++)
        ret->cpu_ns += (uint64_t)fields[i] * ns_per_tick();
    return 0;
}

int process_list(uint64_t since, Buffer *processes) {
    int r = 0;

    DIR *proc = opendir("/proc");
    if (!proc)
        return -errno;
    for (const struct dirent *entry; r == 0 && (entry = readdir(proc));) {
        Process process = {0};
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0)
            continue;
        r = process_read(pid, &process);
        if (r == 0 && process.started >= process_ticks(since))
            r = buffer_append(processes, &process, sizeof(process));
        else if (r == -ESRCH)
            r = 0;
    }
    closedir(proc);
    return r;
}

static int check_alive(const Process *process) {
    Process now = {0};

    int r = process_read(process->pid, &now);
    if (r == 0 && (now.started != process->started || now.dead))
        return -ESRCH;
    return r;
}

/* If it cannot be read for want of resources, it counts as alive. */
bool process_is_alive(const Process *process) {
    return check_alive(process) != -ESRCH;
}

/* The pidfd comes before the check, so that the pid cannot pass to a stranger after it. */
int process_signal(const Process *process, int number) {
    AUTO_CLOSE int fd = pidfd_open(process->pid, 0);
    if (fd < 0)
        return -errno;
    int r = check_alive(process);
    if (r == 0 && pidfd_send_signal(fd, number, NULL, 0) < 0)
        return -errno;
    return r;
}

int boot_id_read(BootId *ret) {
    AUTO_CLOSE int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    return fd < 0 || read(fd, ret->text, sizeof(ret->text)) < 0 ? -errno : 0;
}

bool process_has_name(pid_t pid, const char *name) {
    char line[32];

    AUTO_CLOSE int fd = process_open_file(pid, "comm");
    ssize_t size = fd < 0 ? -1 : read(fd, line, sizeof(line));
    return size == (ssize_t)strlen(name) + 1 && memcmp(line, name, strlen(name)) == 0;
}

const char *process_read_file(pid_t pid, const char *name, Buffer *storage) {
    char *end;

    buffer_clear(storage);
    AUTO_CLOSE int fd = process_open_file(pid, name);
    for (;;) {
        end = buffer_reserve(storage, 16 * KIB);
        if (!end)
            return NULL;
        ssize_t size = read(fd, end, buffer_room(storage));
        if (size <= 0)
            break;
        storage->end += (size_t)size;
    }
    *end = '\0';
    return buffer_data(storage);
}

const char *process_variable(pid_t pid, const char *prefix, Buffer *storage) {
    const char *all = process_read_file(pid, "environ", storage);
    if (!all)
        return NULL;

    const char *end = all + buffer_size(storage);
    for (const char *next = all; next < end; next += strlen(next) + 1)
        if (strncmp(next, prefix, strlen(prefix)) == 0)
            return next;
    return NULL;
}
