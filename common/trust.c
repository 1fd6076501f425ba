#include "common/trust.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/limits.h"

typedef struct Walk {
    char path[PATH_MAX]; /* as far as it has come, with no link in it; empty at the root */
    struct stat status;  /* of that */
    char rest[PATH_MAX];
    unsigned links;
} Walk;

static int walk_back_to(Walk *walk, size_t length) {
    walk->path[length] = '\0';
    return stat(length > 0 ? walk->path : "/", &walk->status) < 0 ? -errno : 0;
}

/* Puts the target of the link at which the walk stands ahead of the rest. */
static int follow_link(Walk *walk, size_t folder_length) {
    char target[PATH_MAX];

    if (++walk->links > LIMIT_SYMLINKS)
        return -ELOOP;
    ssize_t length = readlink(walk->path, target, sizeof(target));
    if (length < 0)
        return -errno;
    size_t rest_size = strlen(walk->rest) + 1;
    if ((size_t)length + rest_size > sizeof(walk->rest))
        return -ENAMETOOLONG;
    memmove(walk->rest + length, walk->rest, rest_size);
    memcpy(walk->rest, target, (size_t)length);
    return walk_back_to(walk, *target == '/' ? 0 : folder_length);
}

static int take_step(Walk *walk, Fault *fault) {
    const struct stat folder = walk->status;
    const char *name = walk->rest + strspn(walk->rest, "/"), *after = strchrnul(name, '/');
    size_t length = strlen(walk->path), room = sizeof(walk->path) - length;

    if (!S_ISDIR(folder.st_mode))
        return -ENOTDIR;
    if (folder.st_mode & S_IWOTH && !(folder.st_mode & S_ISVTX))
        return fault_set(fault, EPERM, "any user can replace what is in %s/", walk->path);
    if ((size_t)snprintf(walk->path + length, room, "/%.*s", (int)(after - name), name) >= room)
        return -ENAMETOOLONG;
    memmove(walk->rest, after, strlen(after) + 1);
    if (lstat(walk->path, &walk->status) < 0)
        return -errno;

    /* The kernel's rule for fs.protected_symlinks, but for any file, and for groups too. */
    uid_t owner = walk->status.st_uid;
    if (folder.st_mode & (S_IWGRP | S_IWOTH) && !trust_user(owner) && owner != folder.st_uid)
        return fault_set(fault, EPERM, "%s belongs to another user", walk->path);
    if (S_ISLNK(walk->status.st_mode))
        return follow_link(walk, length);
    return 0;
}

int trust_path(const char *path, Fault *fault) {
    Walk walk;

    walk.links = 0;
    if (snprintf(walk.rest, sizeof(walk.rest), "%s", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    int r = walk_back_to(&walk, 0);
    while (r == 0 && walk.rest[strspn(walk.rest, "/")])
        r = take_step(&walk, fault);
    return r;
}
