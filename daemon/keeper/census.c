#include "keeper/census.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>

#include "proto/base/clock.h"
#include "proto/base/macros.h"
#include "proto/limits.h"

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_SESSION = 6,
    STAT_THREADS = 20,
    STAT_STARTED = 22
};

/* Not through libc, whose clock libfaketime moves. */
uint64_t process_clock(void) {
    struct timespec now = {0};
    syscall(SYS_clock_gettime, CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t process_ticks(uint64_t ns) {
    return ns / (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

static int open_file_of(pid_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* One that is hidden from us is as good as gone. */
static int read_process(pid_t pid, Process *ret) {
    long long fields[STAT_STARTED + 1];
    char text[1024];

    AUTO_CLOSE int fd = open_file_of(pid, "stat");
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
                     .started = (uint64_t)fields[STAT_STARTED],
                     .dead = (state == 'Z' || state == 'X') && fields[STAT_THREADS] <= 1};
    return 0;
}

int process_open(const Process *process) {
    Process now = {0};

    AUTO_CLOSE int fd = pidfd_open(process->pid, 0);
    int r = fd < 0 ? -errno : read_process(process->pid, &now);
    if (r < 0)
        return r;
    return now.started == process->started ? fd_take(&fd) : -ESRCH;
}

int census_take(Census *census, uint64_t since) {
    int r = 0;

    *census = (Census){0};
    DIR *proc = opendir("/proc"); /* which lists by pid */
    if (!proc)
        return -errno;
    for (const struct dirent *entry; r == 0 && (entry = readdir(proc));) {
        Process process = {0};
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        r = pid > 0 ? read_process(pid, &process) : -ESRCH;
        if (r == 0 && process.started >= since)
            r = buffer_append(&census->storage, &process, sizeof(process));
        else if (r == -ESRCH)
            r = 0;
    }
    closedir(proc);
    census->processes = buffer_data(&census->storage);
    census->count = buffer_size(&census->storage) / sizeof(Process);
    return r;
}

void census_free(Census *census) {
    buffer_free(&census->storage);
    buffer_free(&census->environment);
}

static int compare_pid(const void *pid, const void *process) {
    return *(const pid_t *)pid - ((const Process *)process)->pid;
}

Process *census_find(const Census *census, pid_t pid) {
    return census->count
               ? bsearch(&pid, census->processes, census->count, sizeof(Process), compare_pid)
               : NULL;
}

const char *census_variable(Census *census, pid_t pid, const char *prefix) {
    Buffer *text = &census->environment;
    char *room;

    buffer_clear(text);
    AUTO_CLOSE int fd = open_file_of(pid, "environ");
    for (ssize_t size;
         (room = buffer_reserve(text, 16 * KIB)) && (size = read(fd, room, buffer_room(text))) > 0;)
        text->end += (size_t)size;
    if (!room)
        return NULL;
    *room = '\0';

    for (const char *next = buffer_data(text); next < room; next += strlen(next) + 1)
        if (strncmp(next, prefix, strlen(prefix)) == 0)
            return next;
    return NULL;
}
