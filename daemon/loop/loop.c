#include "loop/loop.h"

#include <errno.h>
#include <sys/timerfd.h>

/* Edge-triggered, so that the timerfd need not be read. */
static void on_alarm(Watcher *alarm, uint32_t events) {
    CONTAINER_OF(alarm, Loop, alarm)->armed = NEVER;
}

int loop_init(Loop *loop) {
    *loop = (Loop){.alarm = {.fd = -1, .ready = on_alarm}, .armed = NEVER, .due = NEVER};
    wheel_init(&loop->wheel);
    list_init(&loop->tasks);
    list_init(&loop->backlog);
    list_init(&loop->tracers);

    loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (loop->epoll_fd < 0)
        return -errno;
    loop->alarm.fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (loop->alarm.fd < 0)
        return -errno;
    return loop_watch(loop, &loop->alarm, EPOLLIN | EPOLLET);
}

void loop_destroy(Loop *loop) {
    fd_close(&loop->alarm.fd);
    fd_close(&loop->epoll_fd);
}

int loop_watch(Loop *loop, Watcher *watcher, uint32_t events) {
    if (events == watcher->events)
        return 0;

    if (events == 0) {
        epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, watcher->fd, NULL);
        /* Its owner may free it next, while an event for it is still in hand. */
        for (int i = loop->next_event; i < loop->event_count; i++)
            if (loop->events[i].data.ptr == watcher)
                loop->events[i].data.ptr = NULL;
    } else {
        struct epoll_event event = {.events = events, .data.ptr = watcher};
        int operation = watcher->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
        if (epoll_ctl(loop->epoll_fd, operation, watcher->fd, &event) < 0)
            return -errno;
    }
    watcher->events = events;
    return 0;
}

void loop_close(Loop *loop, Watcher *watcher) {
    loop_watch(loop, watcher, 0);
    fd_close(&watcher->fd);
}

/* Lag counts from `due`, so a timer that was overdue when it was started adds none. */
static void expire_timers(Loop *loop) {
    uint64_t now = clock_now();

    if (now >= loop->due)
        histogram_add(&loop->lag, now - loop->due);
    wheel_expire(&loop->wheel, now, SIZE_MAX);
    loop->due = wheel_earliest(&loop->wheel);
}

void loop_expire_timers(Loop *loop) {
    if (wheel_may_have_timers(&loop->wheel))
        expire_timers(loop);
}

/* A timerfd, because the kernel adds slack to epoll's own timeout. */
static int set_alarm(Loop *loop) {
    uint64_t deadline = wheel_earliest(&loop->wheel);

    loop->due = deadline;
    if (deadline == loop->armed)
        return 0;

    /* Relative, so that the daemon also keeps time under libfaketime. A zero disarms. */
    struct itimerspec alarm = {0};
    if (deadline != NEVER) {
        uint64_t now = clock_now();
        loop->due = MAX(deadline, now);
        alarm.it_value = clock_timespec(deadline > now ? deadline - now : 1);
    }
    loop->armed = deadline;
    return timerfd_settime(loop->alarm.fd, 0, &alarm, NULL) < 0 ? -errno : 0;
}

static int poll_watchers(Loop *loop, bool block) {
    if (block) {
        int r = set_alarm(loop);
        if (r < 0)
            return r;
    }

    loop->event_count =
        epoll_wait(loop->epoll_fd, loop->events, LOOP_EVENTS_AT_ONCE, block ? -1 : 0);
    if (loop->event_count < 0)
        return errno == EINTR ? 0 : -errno;

    for (loop->next_event = 0; loop->next_event < loop->event_count;) {
        struct epoll_event *event = &loop->events[loop->next_event++];
        Watcher *watcher = event->data.ptr;
        if (watcher)
            watcher->ready(watcher, event->events);
    }
    return 0;
}

/* What one time slice leaves stays in the list. */
static void run_tasks(List *tasks) {
    TimeSlice slice = {0};

    for (Task *task; (task = LIST_POP(tasks, Task, link));) {
        bool more = list_empty(tasks) || time_slice_has_time(&slice);
        task->run(task);
        if (!more)
            break;
    }
}

static void run_queue(Task *turn) {
    TaskQueue *queue = CONTAINER_OF(turn, TaskQueue, turn);

    run_tasks(&queue->waiting);
    if (!list_empty(&queue->waiting))
        loop_defer(queue->loop, turn);
}

void task_queue_init(TaskQueue *queue, Loop *loop) {
    queue->loop = loop;
    task_init(&queue->turn, run_queue);
    list_init(&queue->waiting);
}

void task_queue_add(TaskQueue *queue, Task *task) {
    list_append(&queue->waiting, &task->link);
    loop_defer(queue->loop, &queue->turn);
}

/* A burst of tasks goes to the backlog, so that those which come later do not wait behind it. */
int loop_iterate(Loop *loop) {
    List deferred = LIST_INIT(deferred), woken = LIST_INIT(woken);

    list_splice(&deferred, &loop->tasks);
    int r = poll_watchers(loop, list_empty(&deferred) && list_empty(&loop->backlog));
    loop_expire_timers(loop);
    list_splice(&woken, &loop->tasks);

    run_tasks(&loop->backlog);
    run_tasks(&deferred);
    run_tasks(&woken);
    list_splice(&loop->backlog, &deferred);
    list_splice(&loop->backlog, &woken);
    loop->iterations++;
    return r;
}

int loop_run(Loop *loop) {
    int r = 0;
    while (r == 0 && !loop->stopped)
        r = loop_iterate(loop);
    return r;
}
