/* Something to run later. It lives inside its owner, so queueing it cannot fail. */
#pragma once

#include "common/list.h"

typedef struct Task {
    List link;
    void (*run)(struct Task *task);
} Task;

static inline void task_init(Task *task, void (*run)(Task *task)) {
    list_init(&task->link);
    task->run = run;
}

static inline bool task_queued(const Task *task) {
    return list_linked(&task->link);
}

static inline void task_stop(Task *task) {
    list_remove(&task->link);
}

/* Runs the tasks that are queued now. What they add waits for the next call. */
static inline void task_run_all(List *queue) {
    List running = LIST_INIT(running);
    list_splice(&running, queue);
    for (Task *task; (task = LIST_POP(&running, Task, link));)
        task->run(task);
}
