#include "keeper/stop_command.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "keeper/keeper.h"
#include "keeper/spawn.h"
#include "proto/frame.h"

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

int stop_command_store(const LedgerSlot *slot, const Pb__Start *start) {
    Pb__Start command = PB__START__INIT;
    AUTO_BUFFER Buffer frame = {0};

    command.argv = start->stop_argv;
    command.n_argv = start->n_stop_argv;
    command.caller = start->caller;
    command.grace_ns = start->grace_ns;
    int r = frame_put(&frame, &command.base);
    if (r < 0)
        return r;

    if (mkdirat(KEEPER_FOLDER_FD, FOLDER, S_IRWXU) < 0 && errno != EEXIST)
        return -errno;
    AUTO_CLOSE int fd = openat(KEEPER_FOLDER_FD, path_of(slot).text,
                               O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    ssize_t written = fd < 0 ? -1 : write(fd, buffer_data(&frame), buffer_size(&frame));
    if (written < 0 || fsync(fd) < 0)
        return -errno;
    return (size_t)written == buffer_size(&frame) ? 0 : -ENOSPC;
}

void stop_command_remove(const LedgerSlot *slot) {
    unlinkat(KEEPER_FOLDER_FD, path_of(slot).text, 0);
}

pid_t stop_command_run(const LedgerSlot *slot, uint64_t *ret_grace) {
    AUTO_ARENA Arena arena = {0};
    const Pb__Start *command;
    struct stat status;

    AUTO_CLOSE int fd = openat(KEEPER_FOLDER_FD, path_of(slot).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    ProtobufCBinaryData frame =
        bytes_of(arena_alloc(&arena, (size_t)status.st_size), (size_t)status.st_size);
    if (!frame.data || read(fd, frame.data, frame.len) != status.st_size ||
        frames_next(&frame, &pb__start__descriptor, &arena, &command) != 0)
        return 0;
    *ret_grace = command->grace_ns;
    pid_t pid = spawn_stop_command(command, &arena, slot);
    return MAX(pid, 0);
}

int stop_commands_list(int state_folder, int (*found)(int state_folder, const Pb__Attempt *which)) {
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
        r = found(state_folder, &which);
    }
    closedir(folder);
    return r;
}

static int remove_found(int state_folder, const Pb__Attempt *which) {
    LedgerSlot slot = {.job = which->job, .number = which->number};
    bool gone = unlinkat(state_folder, path_of(&slot).text, 0) == 0 || errno == ENOENT;
    return gone ? 0 : -errno;
}

int stop_commands_remove_all(int state_folder) {
    return stop_commands_list(state_folder, remove_found);
}
