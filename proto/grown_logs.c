#include "proto/grown_logs.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/macros.h"
#include "proto/reference.h"

static char *folder_path(const char *state_folder, char path[static PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/grown", state_folder);
    return path;
}

static char *file_path(const char *state_folder, uint64_t job, char path[static PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/grown/%" PRIu64, state_folder, job);
    return path;
}

void grown_logs_add(const char *state_folder, uint64_t job) {
    char path[PATH_MAX];

    mkdir(folder_path(state_folder, path), S_IRWXU);
    int fd =
        open(file_path(state_folder, job, path), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    fd_close(&fd);
}

void grown_logs_remove(const char *state_folder, uint64_t job) {
    char path[PATH_MAX];
    unlink(file_path(state_folder, job, path));
}

size_t grown_logs_list(const char *state_folder, uint64_t *jobs, size_t most) {
    char path[PATH_MAX];
    size_t count = 0;

    DIR *folder = opendir(folder_path(state_folder, path));
    if (!folder)
        return 0;
    for (const struct dirent *entry; count < most && (entry = readdir(folder));) {
        uint64_t job = reference_id(entry->d_name);
        if (job)
            jobs[count++] = job;
    }
    closedir(folder);
    return count;
}
