/*
 * The daemon's one inotify instance, made on first use. The kernel has one watch for a directory,
 * here a Mark, however many subscribe to it.
 */
#pragma once

#include <sys/inotify.h>

#include "loop/loop.h"

#define IN_ARRIVED (IN_CREATE | IN_MOVED_TO)
#define IN_DEPARTED (IN_DELETE | IN_MOVED_FROM)
#define IN_ENTRIES (IN_ARRIVED | IN_DEPARTED)
#define IN_CONTENTS (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE)

typedef struct Inotify Inotify;

typedef struct Mark {
    int descriptor;
    unsigned references;
    Inotify *inotify;
    List subscriptions;
    List in_unused;
} Mark;

typedef struct Subscription {
    /* May start and end any subscriptions. It also gets the events that others have asked for. */
    void (*notify)(struct Subscription *subscription, uint32_t mask, const char *name);
    Mark *mark; /* NULL unless it has started */
    List link;
} Subscription;

struct Inotify {
    Loop *loop;
    Watcher watcher;
    void *marks; /* a tsearch(3) tree */
    Mark overflow;
    List unused;
    Task sweep;
};

void inotify_setup(Inotify *inotify, Loop *loop);
void inotify_destroy(Inotify *inotify);

/* To the entries of a directory, which is no symlink. -ENOSPC and -EMFILE are inotify's limits. */
int inotify_subscribe(Inotify *inotify, Subscription *subscription, const char *directory,
                      uint32_t mask);

/* To the news that the kernel has dropped events. */
void inotify_subscribe_overflow(Inotify *inotify, Subscription *subscription);

/* Does nothing to one that has not started. */
void inotify_unsubscribe(Subscription *subscription);

/* Delivers what has happened so far, so that a new subscriber hears none of it. Not in `notify`. */
void inotify_catch_up(Inotify *inotify);
