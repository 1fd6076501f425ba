#include "loop/wall.h"

#include <errno.h>
#include <sys/timerfd.h>

#define SMALLEST_STEP NS_PER_MS

/* A merge sort. The wheel cannot order the deadlines that a step leaves in the past. */
static void sort_listeners(List *list) {
    List halves[2] = {LIST_INIT(halves[0]), LIST_INIT(halves[1])};

    if (list->next == list->prev)
        return;
    while (!list_empty(list)) {
        List *first = list->next, *last = list->prev;
        list_remove(first);
        list_append(&halves[0], first);
        if (last != first) {
            list_remove(last);
            list_prepend(&halves[1], last);
        }
    }
    sort_listeners(&halves[0]);
    sort_listeners(&halves[1]);
    while (!list_empty(&halves[0]) && !list_empty(&halves[1])) {
        bool second = CONTAINER_OF(halves[1].next, WallListener, link)->due_at <
                      CONTAINER_OF(halves[0].next, WallListener, link)->due_at;
        list_append(list, &LIST_POP(&halves[second ? 1 : 0], WallListener, link)->link);
    }
    list_splice(list, &halves[0]);
    list_splice(list, &halves[1]);
}

static void announce(Task *task) {
    WallClock *wall = CONTAINER_OF(task, WallClock, announce);
    int64_t forward = (int64_t)(wall->announced_offset - wall->offset);

    wall->announced_offset = wall->offset;
    sort_listeners(&wall->listeners);
    LIST_EACH(WallListener, listener, &wall->listeners, link)
        listener->stepped(listener, forward);
}

bool wall_check(WallClock *wall) {
    /* The true offset lies between these, however long the readings take. */
    uint64_t least = -clock_to_wall(0), most = clock_from_wall(0);

    if (wall->offset < least || wall->offset > most + SMALLEST_STEP) {
        wall->offset = most;
        if (list_empty(&wall->listeners))
            wall->announced_offset = most;
        else
            loop_defer(wall->loop, &wall->announce);
    }
    return task_queued(&wall->announce);
}

/* The read fails with ECANCELED, and readies the timerfd for the next step. */
static void on_step(Watcher *watcher, uint32_t events) {
    uint64_t expirations;
    if (read(watcher->fd, &expirations, sizeof(expirations)) > 0 || errno != EAGAIN)
        wall_check(CONTAINER_OF(watcher, WallClock, steps));
}

static int watch_steps(WallClock *wall) {
    static const struct itimerspec never = {.it_value.tv_sec = INT64_MAX / NS_PER_S - 1};
    int flags = TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET;

    wall->steps.fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    int r;
    if (wall->steps.fd < 0 || timerfd_settime(wall->steps.fd, flags, &never, NULL) < 0)
        r = -errno;
    else
        r = loop_watch(wall->loop, &wall->steps, EPOLLIN);
    if (r < 0)
        fd_close(&wall->steps.fd);
    return r;
}

int wall_listen(WallClock *wall, WallListener *listener) {
    if (wall->steps.fd < 0) {
        int r = watch_steps(wall);
        if (r < 0)
            return r;
    }
    wall_check(wall);
    list_append(&wall->listeners, &listener->link);
    return 0;
}

static void on_zones_changed(ZoneWatch *zones) {
    WallClock *wall = CONTAINER_OF(zones, WallClock, zones);

    LIST_EACH(WallListener, listener, &wall->listeners, link)
        if (listener->zones_changed)
            listener->zones_changed(listener);
}

void wall_setup(WallClock *wall, Loop *loop) {
    *wall = (WallClock){.loop = loop, .steps = {.fd = -1, .ready = on_step}};
    list_init(&wall->listeners);
    zone_watch_setup(&wall->zones, loop, on_zones_changed);
    task_init(&wall->announce, announce);
}

void wall_destroy(WallClock *wall) {
    task_stop(&wall->announce);
    loop_close(wall->loop, &wall->steps);
    zone_watch_destroy(&wall->zones);
}
