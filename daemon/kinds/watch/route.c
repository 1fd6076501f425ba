#include "kinds/watch/route.h"

#include <limits.h>
#include <stdio.h>

#include "proto/limits.h"

typedef struct Hop {
    SourceListener listener; /* to the directory, unless that may be searched but not read */
    Route *route;
    List link;
    bool at_end;
    char name[];
} Hop;

typedef struct Resolver {
    char done[PATH_MAX]; /* empty for the root */
    char rest[PATH_MAX];
    char *next; /* in `rest` */
    unsigned symlinks;
    uint64_t directory_changed_at; /* of the latest that it went down to */
} Resolver;

static void on_event(SourceListener *listener, uint32_t mask, const char *name) {
    Hop *hop = CONTAINER_OF(listener, Hop, listener);

    if (hop->at_end || mask & (IN_ENTRIES | IN_UNMOUNT))
        hop->route->notify(hop->route, mask, hop->at_end);
}

static Hop *hop_new(Route *route, const char *name, size_t length) {
    Hop *hop = scan_alloc(route->sources->scan, sizeof(*hop) + length + 1);
    if (!hop)
        return NULL;
    hop->listener.notify = on_event;
    hop->listener.only_name = memcpy(hop->name, name, length);
    hop->route = route;
    list_append(&route->hops, &hop->link);
    return hop;
}

static void free_hops(Route *route, List *hops) {
    for (Hop *hop; (hop = LIST_POP(hops, Hop, link));) {
        sources_stop_listening(&hop->listener);
        scan_free(route->sources->scan, hop, sizeof(*hop) + strlen(hop->name) + 1);
    }
}

/* Moves past slashes and "." to the next name, and gives its length. */
static size_t next_name(Resolver *resolver) {
    for (;; resolver->next++) {
        resolver->next += strspn(resolver->next, "/");
        size_t length = strcspn(resolver->next, "/");
        if (length != 1 || *resolver->next != '.')
            return length;
    }
}

static void go_up(Resolver *resolver) {
    char *slash = strrchr(resolver->done, '/');
    if (slash)
        *slash = '\0';
}

/* Puts a path in front of the names that are left. */
static int go_through(Resolver *resolver, const char *path) {
    char rest[PATH_MAX];

    if (snprintf(rest, sizeof(rest), "%s/%s", path, resolver->next) >= PATH_MAX)
        return -ENAMETOOLONG;
    resolver->next = memcpy(resolver->rest, rest, sizeof(rest));
    if (*path == '/')
        *resolver->done = '\0';
    return 0;
}

static int go_through_symlink(Resolver *resolver) {
    char target[PATH_MAX];

    if (++resolver->symlinks > LIMIT_SYMLINKS)
        return -ELOOP;
    ssize_t length = readlink(resolver->done, target, sizeof(target) - 1);
    if (length < 0)
        return errno == EINVAL ? -ENOENT : -errno; /* just replaced, and its event will come */
    target[length] = '\0';
    go_up(resolver);
    return go_through(resolver, target);
}

/* The directory is watched before the name is looked up, so that no change falls in between. */
static int go_down(Route *route, Resolver *resolver, const char *name, size_t length) {
    size_t used = strlen(resolver->done);
    struct stat status;

    if (used + 1 + length >= PATH_MAX)
        return -ENAMETOOLONG;
    Hop *hop = hop_new(route, name, length);
    if (!hop)
        return -ENOMEM;
    hop->at_end = next_name(resolver) == 0;
    int watched = sources_listen(route->sources, &hop->listener, used ? resolver->done : "/",
                                 hop->at_end ? IN_ENTRIES | IN_CONTENTS : IN_ENTRIES);
    if (watched < 0 && watched != -EACCES)
        return watched;

    stpcpy(stpcpy(resolver->done + used, "/"), hop->name);
    if (lstat(resolver->done, &status) < 0) {
        route->moved_at = MAX(route->moved_at, resolver->directory_changed_at);
        return watched < 0 ? watched : -errno;
    }
    if (S_ISLNK(status.st_mode))
        hop->at_end = false;
    if (hop->at_end)
        route->status = status;
    else if (!file_changed_by_entries(&status))
        route->moved_at = MAX(route->moved_at, file_changed_at(&status));

    if (S_ISLNK(status.st_mode))
        return go_through_symlink(resolver);
    if (S_ISDIR(status.st_mode)) {
        resolver->directory_changed_at = file_changed_at(&status);
        return 0;
    }
    if (watched < 0)
        return watched;
    return hop->at_end ? 0 : -ENOTDIR;
}

static int resolve(Route *route, Resolver *resolver) {
    int r = 0;

    route->status = (struct stat){0};
    route->moved_at = 0;
    for (size_t length; r == 0 && (length = next_name(resolver)) > 0;) {
        const char *name = resolver->next;
        resolver->next += length;
        if (length != 2 || memcmp(name, "..", 2) != 0) {
            r = go_down(route, resolver, name, length);
            continue;
        }
        go_up(resolver);
        if (next_name(resolver) == 0) /* once more, to end at the directory's own name */
            r = go_through(resolver, resolver->done);
    }
    if (r == 0 && !*resolver->done) {
        stpcpy(resolver->done, "/");
        route->status.st_mode = S_IFDIR;
    }
    return r == -ENOENT || r == -ENOTDIR ? 0 : r;
}

static bool end_alike(List *left, List *right) {
    if (list_empty(left) || list_empty(right))
        return false;
    const Hop *a = CONTAINER_OF(left->prev, Hop, link), *b = CONTAINER_OF(right->prev, Hop, link);
    return a->listener.source == b->listener.source && a->at_end == b->at_end &&
           strcmp(a->name, b->name) == 0;
}

int route_follow(Route *route, const char *path) {
    Resolver resolver = {.next = resolver.rest};
    List before = LIST_INIT(before);

    snprintf(resolver.rest, sizeof(resolver.rest), "%s", path);
    list_splice(&before, &route->hops);
    int r = resolve(route, &resolver);
    bool moved = !end_alike(&before, &route->hops);
    free_hops(route, &before);

    free(route->end);
    route->end = strdup(resolver.done);
    if (r < 0)
        return r;
    if (!route->end)
        return -ENOMEM;
    return moved ? 1 : 0;
}

void route_clear(Route *route) {
    free_hops(route, &route->hops);
    free(route->end);
    route->end = NULL;
}
