/*
 * The way to a watched path.
 *
 * The kernel watches inodes, but a user watches a name. So the path is resolved here, one name at
 * a time and through symlinks, and each directory on the way is watched for the name that was
 * looked up in it. The way ends early at a name that does not exist.
 */
#pragma once

#include <sys/stat.h>

#include "kinds/watch/sources.h"

typedef struct Route Route;

struct Route {
    Sources *sources;
    /* An event for a name on the way, or IN_UNMOUNT. `at_end`: it is the watched file's own. */
    void (*notify)(Route *route, uint32_t mask, bool at_end);
    List hops;
    struct stat status; /* of the file at the end; all zeros if there is none */
    char *end;          /* where the way ends: absolute, and without symlinks */
    uint64_t moved_at;  /* the latest file time that may mean that it ended elsewhere before */
};

/* Resolves an absolute path anew. Gives 1 if it now ends elsewhere, else 0, or a negative errno. */
int route_follow(Route *route, const char *path);

void route_clear(Route *route);

static inline uint64_t file_changed_at(const struct stat *status) {
    if (status->st_ctim.tv_sec <= 0)
        return 0;
    return (uint64_t)status->st_ctim.tv_sec * NS_PER_S + (uint64_t)status->st_ctim.tv_nsec;
}

/* Whether it is a directory whose latest change made or removed an entry. */
static inline bool file_changed_by_entries(const struct stat *status) {
    return S_ISDIR(status->st_mode) && status->st_mtim.tv_sec == status->st_ctim.tv_sec &&
           status->st_mtim.tv_nsec == status->st_ctim.tv_nsec;
}
