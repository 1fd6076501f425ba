#include "keeper/stopper.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "keeper/spawn.h"
#include "keeper/tree.h"
#include "proto/frame.h"
#include "proto/limits.h"

#define FOLDER "stoppers"

typedef struct Path {
    char text[64];
} Path;

static Path path_of(const LedgerSlot *slot) {
    Path path;
    snprintf(path.text, sizeof(path.text), FOLDER "/%" PRIu64 ".%" PRIu32, (uint64_t)slot->job,
             slot->number);
    return path;
}

static int write_synced(int state_folder, const char *path, const Buffer *bytes) {
    if (mkdirat(state_folder, FOLDER, S_IRWXU) < 0 && errno != EEXIST)
        return -errno;
    AUTO_CLOSE int fd =
        openat(state_folder, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    ssize_t written = fd < 0 ? -1 : write(fd, buffer_data(bytes), buffer_size(bytes));
    if (written < 0 || fsync(fd) < 0)
        return -errno;
    return (size_t)written == buffer_size(bytes) ? 0 : -ENOSPC;
}

int stopper_store(Stopper *stopper, int state_folder, const LedgerSlot *slot,
                  const Pb__Start *start) {
    Pb__Start command = PB__START__INIT;
    Buffer frame = {0};

    if (start->n_stop_argv == 0)
        return 0;
    command.argv = start->stop_argv;
    command.n_argv = start->n_stop_argv;
    command.caller = start->caller;
    stopper->is_stored = true;
    int r = frame_put(&frame, &command.base);
    if (r >= 0)
        r = write_synced(state_folder, path_of(slot).text, &frame);
    buffer_free(&frame);
    return r;
}

void stopper_remove(Stopper *stopper, int state_folder, const LedgerSlot *slot) {
    if (stopper->is_stored)
        unlinkat(state_folder, path_of(slot).text, 0);
    stopper->is_stored = false;
}

/* NULL if it cannot be read. */
static const Pb__Start *load(int state_folder, const LedgerSlot *slot, Arena *arena) {
    const Pb__Start *command;
    struct stat status;

    AUTO_CLOSE int fd = openat(state_folder, path_of(slot).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    ProtobufCBinaryData frame =
        bytes_of(arena_alloc(arena, (size_t)status.st_size), (size_t)status.st_size);
    if (!frame.data || read(fd, frame.data, frame.len) != status.st_size)
        return NULL;
    return frames_next(&frame, &pb__start__descriptor, arena, &command) == 0 ? command : NULL;
}

/* On a mount that hangs it may not die, so its death is not waited for. */
static void on_timeout(Task *task) {
    Stopper *stopper = CONTAINER_OF(task, Stopper, timeout.task);

    kill(-stopper->pid, SIGKILL);
    stopper_reaped(stopper);
}

void stopper_init(Stopper *stopper, void (*ended)(Stopper *)) {
    *stopper = (Stopper){.ended = ended};
    task_init(&stopper->timeout.task, on_timeout);
}

/* It bears the attempt's marker, so one that a dead keeper left is ended with the tree. */
bool stopper_run(Stopper *stopper, Loop *loop, int state_folder, const LedgerSlot *slot) {
    Arena arena = {0};

    const Pb__Start *command = stopper->is_stored ? load(state_folder, slot, &arena) : NULL;
    pid_t pid = command ? spawn_aside(command, marker_of(slot).text) : 0;
    arena_free(&arena);
    if (pid <= 0)
        return false;
    stopper->pid = pid;
    loop_start_timer(loop, &stopper->timeout, clock_now() + LIMIT_STOPPER);
    return true;
}

void stopper_reaped(Stopper *stopper) {
    stopper->pid = 0;
    timer_stop(&stopper->timeout);
    stopper->ended(stopper);
}

int stoppers_list(int state_folder, int (*found)(void *context, const Pb__Attempt *which),
                  void *context) {
    int r = 0;

    AUTO_CLOSE int fd = openat(state_folder, FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return errno == ENOENT ? 0 : -errno;
    fd_take(&fd);
    for (const struct dirent *entry; r == 0 && (entry = readdir(folder));) {
        Pb__Attempt which = PB__ATTEMPT__INIT;
        char *dot;
        which.job = strtoull(entry->d_name, &dot, 10);
        if (which.job == 0 || *dot != '.')
            continue;
        which.number = (uint32_t)strtoul(dot + 1, NULL, 10);
        r = found(context, &which);
    }
    closedir(folder);
    return r;
}

static int remove_found(void *state_folder, const Pb__Attempt *which) {
    LedgerSlot slot = {.job = which->job, .number = which->number};
    bool gone = unlinkat(*(int *)state_folder, path_of(&slot).text, 0) == 0 || errno == ENOENT;
    return gone ? 0 : -errno;
}

int stoppers_remove_all(int state_folder) {
    return stoppers_list(state_folder, remove_found, &state_folder);
}
