/* Several client processes at once, each with a queue of its own, and their rate together. */
#pragma once

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/bench/programs/bench.h"

typedef struct Clients {
    pthread_barrier_t warm;
    off_t syncs_before;
    Rate rates[];
} Clients;

static Clients *clients;

/* As slow_sync.c counts them. */
static inline off_t syncs_so_far(void) {
    const char *path = getenv("SYNC_TALLY");
    struct stat tally;
    REQUIRE(path && stat(path, &tally) == 0);
    return tally.st_size;
}

/* For a client that has warmed up: waits until all have. */
static inline Rate clients_begin(void) {
    if (pthread_barrier_wait(&clients->warm) != 0) /* in one of them */
        clients->syncs_before = syncs_so_far();
    return rate_begin();
}

static inline void clients_measure(size_t count, Rate (*client)(const char *queue)) {
    pthread_barrierattr_t shared;

    clients = mmap(NULL, sizeof(Clients) + count * sizeof(Rate), PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(clients != MAP_FAILED);
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    REQUIRE(pthread_barrier_init(&clients->warm, &shared, (unsigned)count) == 0);
    for (size_t i = 0; i < count; i++) {
        char queue[32];
        snprintf(queue, sizeof(queue), "queue%zu", i);
        if (fork() == 0) {
            clients->rates[i] = client(queue);
            _exit(0);
        }
    }
    for (size_t i = 0; i < count; i++) {
        int status;
        REQUIRE(wait(&status) > 0 && status == 0);
    }

    uint64_t began = UINT64_MAX, ended = 0, jobs = 0;
    for (const Rate *rate = clients->rates; rate < clients->rates + count; rate++) {
        began = MIN(began, rate->began);
        ended = MAX(ended, rate->began + rate->elapsed);
        jobs += rate->jobs;
    }
    printf("{\"thousands_per_s\": %f, \"syncs\": %f}\n",
           (double)jobs * NS_PER_MS / (double)(ended - began),
           (double)(syncs_so_far() - clients->syncs_before) / (double)jobs);
}
