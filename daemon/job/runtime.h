/* What the jobs of all clients share. main.c owns it. */
#pragma once

#include <errno.h>

#include "common/map.h"
#include "loop/inotify.h"
#include "loop/pool.h"
#include "loop/signals.h"
#include "loop/wall.h"
#include "phase.pb-c.h"
#include "proto/limits.h"
#include "proto/places.h"

typedef struct Runtime {
    Loop loop;
    Signals signals;
    Pool pool;
    Map topics;         /* the events that have listeners */
    List observers;     /* of Observer */
    uint64_t scopes;    /* ever made */
    uint64_t jobs;      /* that have not ended */
    Histogram lateness; /* of `after` and `every` timers */
    Inotify inotify;
    const Places *places;
    WallClock wall;
    const struct Kind *(*kind_of)(const Pb__Job *spec);
    struct Engine *engine;
    uint64_t calls;      /* ever made to it */
    Map triggers, plans; /* that run on its orders, by their stored jobs */
    Task *memory_check;  /* of all clients together, while there is a server */
    size_t growth;       /* bytes that were taken since the last one */
    int first_reserved_fd;
} Runtime;

/*
 * The kernel gives out the lowest free number, so keeping jobs below a line leaves the rest for new
 * clients, the store and the keeper.
 */
static inline bool runtime_reserves(const Runtime *runtime, int fd) {
    return fd >= runtime->first_reserved_fd;
}

/* Passes on a job's new descriptor or error, or closes a reserved one and gives -EMFILE. */
static inline int runtime_grant(const Runtime *runtime, int fd) {
    if (!runtime_reserves(runtime, fd))
        return fd;
    close(fd);
    return -EMFILE;
}

static inline void runtime_note_growth(Runtime *runtime, size_t bytes) {
    runtime->growth += bytes;
    if (runtime->growth > LIMIT_CLIENTS_MEMORY / 64 && runtime->memory_check)
        loop_defer(&runtime->loop, runtime->memory_check);
}
