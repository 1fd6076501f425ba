/*
 * The daemon's one inotify instance, made on first use. The kernel has one watch for a directory,
 * however many subscribe to it.
 *
 * Adding a watch looks up a path, which can hang. So users' directories are subscribed to from the
 * threads of `pool`, and a lock guards the watches. Events are always delivered in the loop.
 */
#pragma once

#include <sys/inotify.h>

#include "common/map.h"
#include "loop/pool.h"

#define IN_ARRIVED (IN_CREATE | IN_MOVED_TO)
#define IN_DEPARTED (IN_DELETE | IN_MOVED_FROM)
#define IN_ENTRIES (IN_ARRIVED | IN_DEPARTED)
#define IN_CONTENTS (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE)
#define IN_MOUNTS_CHANGED IN_ONESHOT /* a bit that the kernel leaves unused in events */

typedef struct Inotify Inotify;

typedef struct InotifyWatch {
    uint64_t descriptor;
    unsigned references;
    Inotify *inotify;
    List subscriptions;
    List in_unused;
} InotifyWatch;

typedef struct InotifySubscription {
    /* May start and end any subscriptions. It also gets the events that others have asked for. */
    void (*notify)(struct InotifySubscription *subscription, uint32_t mask, const char *name);
    InotifyWatch *watch; /* NULL unless it has started */
    List link;
} InotifySubscription;

struct Inotify {
    Loop *loop;
    Watcher watcher;
    Watcher mounts; /* inotify does not tell when a mount covers a directory */
    Task sweep;
    Pool pool;
    bool has_pool;

    pthread_mutex_t lock; /* for what follows; it is held during `notify`, and is recursive */
    Map watches;
    InotifyWatch overflow;
    List unused;
    uint64_t removals; /* of the kernel's watches, ever */
};

void inotify_setup(Inotify *inotify, Loop *loop);
void inotify_destroy(Inotify *inotify);

/* Makes the instance and starts `pool`, unless that has been done. */
int inotify_start_pool(Inotify *inotify);

/* As pool_finish(). If false, a thread hangs, and the instance must not be destroyed. */
bool inotify_finish_pool(Inotify *inotify, int timeout_ms);

/*
 * To the entries of a directory, which is no symlink. -ENOSPC and -EMFILE are inotify's limits.
 * It may be called on `pool`.
 */
int inotify_subscribe(Inotify *inotify, InotifySubscription *subscription, const char *directory,
                      uint32_t mask);

/* To the news that the kernel has dropped events, and to IN_MOUNTS_CHANGED. */
void inotify_subscribe_overflow(Inotify *inotify, InotifySubscription *subscription);

/* Does nothing to one that has not started. */
void inotify_unsubscribe(InotifySubscription *subscription);

/* The same on `pool`. The work's completion must call inotify_remove_unused(). */
void inotify_unsubscribe_on_pool(InotifySubscription *subscription);
void inotify_remove_unused(Inotify *inotify);

/* Delivers what has happened so far, so that a new subscriber hears none of it. Not in `notify`. */
void inotify_catch_up(Inotify *inotify);
