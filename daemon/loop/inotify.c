#include "loop/inotify.h"

#include <errno.h>
#include <search.h>
#include <sys/ioctl.h>

enum {
    READ_SIZE = 16 * 1024,
    /* Each removal queues an event, so removing a large tree at once would overflow the queue. */
    REMOVALS_AT_ONCE = 256,
};

static int compare_marks(const void *left, const void *right) {
    return ((const Mark *)left)->descriptor - ((const Mark *)right)->descriptor;
}

static void mark_init(Mark *mark, Inotify *inotify, int descriptor) {
    *mark = (Mark){.descriptor = descriptor, .inotify = inotify};
    list_init(&mark->subscriptions);
    list_init(&mark->in_unused);
}

static Mark *mark_find(Inotify *inotify, int descriptor) {
    Mark **found = tfind(&(Mark){.descriptor = descriptor}, &inotify->marks, compare_marks);
    return found ? *found : NULL;
}

static Mark *mark_new(Inotify *inotify, int descriptor) {
    Mark *mark = malloc(sizeof(*mark));
    if (mark) {
        mark_init(mark, inotify, descriptor);
        if (tsearch(mark, &inotify->marks, compare_marks))
            return mark;
    }
    free(mark);
    inotify_rm_watch(inotify->watcher.fd, descriptor);
    return NULL;
}

static void mark_hold(Mark *mark) {
    mark->references++;
    list_remove(&mark->in_unused);
}

static void mark_drop(Mark *mark) {
    if (--mark->references > 0)
        return;
    list_append(&mark->inotify->unused, &mark->in_unused);
    loop_defer(mark->inotify->loop, &mark->inotify->sweep);
}

static void sweep(Task *task) {
    Inotify *inotify = CONTAINER_OF(task, Inotify, sweep);

    for (int i = 0; i < REMOVALS_AT_ONCE; i++) {
        Mark *mark = LIST_POP(&inotify->unused, Mark, in_unused);
        if (!mark)
            return;
        inotify_rm_watch(inotify->watcher.fd, mark->descriptor);
        tdelete(mark, &inotify->marks, compare_marks);
        free(mark);
    }
    loop_defer(inotify->loop, task);
}

/* ---- Events ---- */

static void dispatch(Inotify *inotify, const struct inotify_event *event) {
    Mark *mark = event->mask & IN_Q_OVERFLOW ? &inotify->overflow : mark_find(inotify, event->wd);
    if (!mark)
        return;

    List waiting = LIST_INIT(waiting);
    list_splice(&waiting, &mark->subscriptions);
    mark_hold(mark);
    for (Subscription *next; (next = LIST_POP(&waiting, Subscription, link));) {
        list_append(&mark->subscriptions, &next->link);
        next->notify(next, event->mask, event->len ? event->name : "");
    }
    mark_drop(mark);
}

static ssize_t read_events(Inotify *inotify) {
    _Alignas(struct inotify_event) char bytes[READ_SIZE];

    ssize_t size = read(inotify->watcher.fd, bytes, sizeof(bytes));
    for (ssize_t offset = 0; offset < size;) {
        const struct inotify_event *event = (const void *)(bytes + offset);
        dispatch(inotify, event);
        offset += (ssize_t)(sizeof(*event) + event->len);
    }
    return size;
}

static void on_readable(Watcher *watcher, uint32_t events) {
    read_events(CONTAINER_OF(watcher, Inotify, watcher));
}

void inotify_catch_up(Inotify *inotify) {
    int queued = 0;

    if (inotify->watcher.fd >= 0)
        ioctl(inotify->watcher.fd, FIONREAD, &queued);
    for (ssize_t size; queued > 0 && (size = read_events(inotify)) > 0;)
        queued -= (int)size;
}

/* ---- Subscriptions ---- */

static int open_instance(Inotify *inotify) {
    if (inotify->watcher.fd < 0)
        inotify->watcher.fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    return inotify->watcher.fd < 0 ? -errno : loop_watch(inotify->loop, &inotify->watcher, EPOLLIN);
}

static void subscribe(Subscription *subscription, Mark *mark) {
    mark_hold(mark);
    subscription->mark = mark;
    list_append(&mark->subscriptions, &subscription->link);
}

int inotify_subscribe(Inotify *inotify, Subscription *subscription, const char *directory,
                      uint32_t mask) {
    int descriptor, r = open_instance(inotify);
    if (r < 0)
        return r;

    mask |= IN_MASK_ADD | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK;
    while ((descriptor = inotify_add_watch(inotify->watcher.fd, directory, mask)) < 0) {
        if (errno != ENOSPC || list_empty(&inotify->unused))
            return -errno;
        sweep(&inotify->sweep);
    }
    Mark *mark = mark_find(inotify, descriptor) ?: mark_new(inotify, descriptor);
    if (!mark)
        return -ENOMEM;
    subscribe(subscription, mark);
    return 0;
}

void inotify_subscribe_overflow(Inotify *inotify, Subscription *subscription) {
    subscribe(subscription, &inotify->overflow);
}

void inotify_unsubscribe(Subscription *subscription) {
    if (!subscription->mark)
        return;
    list_remove(&subscription->link);
    mark_drop(subscription->mark);
    subscription->mark = NULL;
}

void inotify_setup(Inotify *inotify, Loop *loop) {
    *inotify = (Inotify){.loop = loop, .watcher = {.fd = -1, .ready = on_readable}};
    list_init(&inotify->unused);
    task_init(&inotify->sweep, sweep);
    mark_init(&inotify->overflow, inotify, -1);
    mark_hold(&inotify->overflow); /* so that it is never swept */
}

void inotify_destroy(Inotify *inotify) {
    task_stop(&inotify->sweep);
    tdestroy(inotify->marks, free);
    loop_close(inotify->loop, &inotify->watcher);
}
