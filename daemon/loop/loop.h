/*
 * The daemon's one loop: it waits on epoll, and runs the timers, watchers and tasks that feed
 * the lanes. The six phases are in lane.c, and a lane that has work is one of this loop's tasks.
 */
#pragma once

#include <sys/epoll.h>

#include "loop/histogram.h"
#include "loop/time_slice.h"
#include "loop/wheel.h"

typedef struct Watcher {
    int fd;
    uint32_t events; /* those asked of epoll; 0 while it is not watched */
    void (*ready)(struct Watcher *watcher, uint32_t events);
} Watcher;

enum {
    LOOP_EVENTS_AT_ONCE = 128,
    LOOP_PHASES = 6,
};

typedef struct Loop {
    int epoll_fd;
    Watcher alarm;  /* the timerfd */
    uint64_t armed; /* the deadline that it is set for */
    Wheel wheel;
    List tasks, backlog;
    struct epoll_event events[LOOP_EVENTS_AT_ONCE];
    int next_event, event_count;
    uint64_t iterations;
    bool stopped;

    List tracers;                      /* of Tracer, in lane.h */
    uint64_t phase_times[LOOP_PHASES]; /* of all lanes together */
    uint64_t due;                      /* the next deadline, when the loop last looked */
    Histogram lag;                     /* how long after `due` it looked again */
} Loop;

/* Call loop_destroy() whether or not it succeeds. */
int loop_init(Loop *loop);
void loop_destroy(Loop *loop);

/* Waits until there is something to do, and does it. */
int loop_iterate(Loop *loop);

/* Returns once loop_stop() has been called. */
int loop_run(Loop *loop);

static inline void loop_stop(Loop *loop) {
    loop->stopped = true;
}

/* Runs the task once, before the loop next blocks, however often this is called until then. */
static inline void loop_defer(Loop *loop, Task *task) {
    if (!task_queued(task))
        list_append(&loop->tasks, &task->link);
}

/* Runs any number of tasks in order, a time slice of them in each iteration. */
typedef struct TaskQueue {
    Loop *loop;
    Task turn;
    List waiting;
} TaskQueue;

void task_queue_init(TaskQueue *queue, Loop *loop);
void task_queue_add(TaskQueue *queue, Task *task);

static inline void task_queue_stop(TaskQueue *queue) {
    task_stop(&queue->turn);
}

/* Starts or moves a timer. The deadline is on the clock of clock_now(). */
static inline void loop_start_timer(Loop *loop, Timer *timer, uint64_t deadline) {
    wheel_move(&loop->wheel, timer, deadline);
}

void loop_expire_timers(Loop *loop);

/* Sets the events that a watcher waits for. With 0, which cannot fail, it is called no more. */
int loop_watch(Loop *loop, Watcher *watcher, uint32_t events);

/* Stops watching and closes the descriptor, unless it is negative. */
void loop_close(Loop *loop, Watcher *watcher);
