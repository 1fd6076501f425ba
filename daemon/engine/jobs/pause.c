#include "engine/jobs/pause.h"

#define LONGEST_SLEEP (3600 * NS_PER_S) /* the clock may be set meanwhile */

typedef struct Pause {
    uint64_t id; /* of its job */
    StoredJob *job;
    uint64_t until_at;
    Timer timer;
} Pause;

static Pause *pause_of(const StoredJob *job) {
    return job->paused ? map_find_id(&stored_engine(job)->pauses, job->id) : NULL;
}

static void start_timer(Pause *pause) {
    uint64_t deadline = MIN(clock_from_wall(pause->until_at), clock_now() + LONGEST_SLEEP);
    loop_start_timer(&stored_engine(pause->job)->loop, &pause->timer, deadline);
}

static void on_timer(Task *task) {
    Pause *pause = CONTAINER_OF(task, Pause, timer.task);

    if (time_of_day() < pause->until_at)
        start_timer(pause);
    else
        stored_engine(pause->job)->resume(pause->job);
}

int pause_begin(StoredJob *job, uint64_t until_at) {
    Pause *pause = until_at ? malloc(sizeof(*pause)) : NULL;

    if (until_at && !pause)
        return -ENOMEM;
    pause_end(job);
    job->paused = true;
    if (!pause)
        return 0;
    *pause = (Pause){.id = job->id, .job = job, .until_at = until_at};
    if (map_add(&stored_engine(job)->pauses, pause) < 0) {
        free(pause);
        return -ENOMEM;
    }
    task_init(&pause->timer.task, on_timer);
    start_timer(pause);
    return 0;
}

void pause_end(StoredJob *job) {
    Pause *pause = pause_of(job);

    job->paused = false;
    if (!pause)
        return;
    timer_stop(&pause->timer);
    map_remove(&stored_engine(job)->pauses, pause);
    free(pause);
}

uint64_t pause_until_at(const StoredJob *job) {
    const Pause *pause = pause_of(job);
    return pause ? pause->until_at : 0;
}
