#include "keeper/census.h"

#include <dirent.h>

#include "common/macros.h"
#include "proto/limits.h"

int census_take(Census *census, uint64_t since) {
    int r = 0;

    *census = (Census){0};
    DIR *proc = opendir("/proc"); /* which lists by pid */
    if (!proc)
        return -errno;
    for (const struct dirent *entry; r == 0 && (entry = readdir(proc));) {
        Process process = {0};
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        r = pid > 0 ? process_read(pid, &process) : -ESRCH;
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
    AUTO_CLOSE int fd = process_open_file(pid, "environ");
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
