/*
 * Tells when the file of a time zone changes, or the way to it. It watches the very files and
 * links, with an inotify instance of its own, so that other changes in /etc do not wake the daemon.
 */
#pragma once

#include <limits.h>

#include "common/map.h"
#include "loop/loop.h"

typedef struct ZoneWatch {
    Loop *loop;
    Watcher inotify;                          /* made on first use */
    void (*changed)(struct ZoneWatch *watch); /* it has dropped all files: add them again */
    size_t users;
    int first_number, last_number; /* the kernel numbers its watches in order, from 1 */
    Map paths;                     /* that it watches */
} ZoneWatch;

void zone_watch_setup(ZoneWatch *watch, Loop *loop, void (*changed)(ZoneWatch *watch));
void zone_watch_destroy(ZoneWatch *watch);

/* The file need not exist. 0 if it has not changed since it was last added, else 1 or -errno. */
int zone_watch_add(ZoneWatch *watch, const char *path);

/* When the last user has gone, it drops all files. */
static inline void zone_watch_ref(ZoneWatch *watch) {
    watch->users++;
}

void zone_watch_unref(ZoneWatch *watch);
