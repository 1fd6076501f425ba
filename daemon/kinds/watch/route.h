/*
 * The way to a watched path.
 *
 * The kernel watches inodes, but a user watches a name. So the path is resolved here, one name at
 * a time and through symlinks, and each directory on the way is watched for the name that was
 * looked up in it. The way ends early at a name that does not exist.
 */
#pragma once

#include "job/job.h"

typedef struct Route Route;

struct Route {
    Job *job;
    /* An event for a name on the way, or IN_UNMOUNT. `at_end`: it is the watched file's own. */
    void (*notify)(Route *route, uint32_t mask, bool at_end);
    List hops;
    mode_t mode;                /* of the file at the end, or 0 if there is none */
    uint64_t inode, changed_at; /* likewise */
    char *end;                  /* where the way ends: absolute, and without symlinks */
};

/* Resolves the job's path anew. Gives 1 if it now ends elsewhere, else 0, or a negative errno. */
int route_follow(Route *route);

void route_clear(Route *route);
