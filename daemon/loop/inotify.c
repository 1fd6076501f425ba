#include "loop/inotify.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

enum {
    READ_SIZE = 16 * 1024,
    /* Each removal queues an event, so removing a large tree at once would overflow the queue. */
    REMOVALS_AT_ONCE = 256,
};

static void watch_init(InotifyWatch *watch, Inotify *inotify, int descriptor) {
    *watch = (InotifyWatch){.descriptor = (uint64_t)descriptor, .inotify = inotify};
    list_init(&watch->subscriptions);
    list_init(&watch->in_unused);
}

static InotifyWatch *watch_find(Inotify *inotify, int descriptor) {
    return map_find_id(&inotify->watches, (uint64_t)descriptor);
}

static InotifyWatch *watch_new(Inotify *inotify, int descriptor) {
    InotifyWatch *watch = malloc(sizeof(*watch));
    if (watch) {
        watch_init(watch, inotify, descriptor);
        if (map_add(&inotify->watches, watch) == 0)
            return watch;
    }
    free(watch);
    inotify_rm_watch(inotify->watcher.fd, descriptor);
    inotify->removals++;
    return NULL;
}

static void watch_hold(InotifyWatch *watch) {
    watch->references++;
    list_remove(&watch->in_unused);
}

static void watch_drop(InotifyWatch *watch) {
    if (--watch->references == 0)
        list_append(&watch->inotify->unused, &watch->in_unused);
}

/* Whether there were any. */
static bool remove_some_unused(Inotify *inotify) {
    pthread_mutex_lock(&inotify->lock);
    bool any = !list_empty(&inotify->unused);
    for (int i = 0; i < REMOVALS_AT_ONCE && !list_empty(&inotify->unused); i++) {
        InotifyWatch *watch = LIST_POP(&inotify->unused, InotifyWatch, in_unused);
        inotify_rm_watch(inotify->watcher.fd, (int)watch->descriptor);
        inotify->removals++;
        map_remove(&inotify->watches, watch);
        free(watch);
    }
    pthread_mutex_unlock(&inotify->lock);
    return any;
}

static void sweep(Task *task) {
    Inotify *inotify = CONTAINER_OF(task, Inotify, sweep);

    if (remove_some_unused(inotify))
        inotify_remove_unused(inotify);
}

void inotify_remove_unused(Inotify *inotify) {
    loop_defer(inotify->loop, &inotify->sweep);
}

/* ---- Events ---- */

static void dispatch(Inotify *inotify, const struct inotify_event *event) {
    InotifyWatch *watch = &inotify->overflow;

    if (!(event->mask & (IN_Q_OVERFLOW | IN_MOUNTS_CHANGED)))
        watch = watch_find(inotify, event->wd);
    if (!watch)
        return;

    List waiting = LIST_INIT(waiting);
    list_splice(&waiting, &watch->subscriptions);
    watch_hold(watch);
    for (InotifySubscription *next; (next = LIST_POP(&waiting, InotifySubscription, link));) {
        list_append(&watch->subscriptions, &next->link);
        next->notify(next, event->mask, event->len ? event->name : "");
    }
    watch_drop(watch);
}

static ssize_t read_events(Inotify *inotify) {
    _Alignas(struct inotify_event) char bytes[READ_SIZE];

    ssize_t size = read(inotify->watcher.fd, bytes, sizeof(bytes));
    pthread_mutex_lock(&inotify->lock);
    for (ssize_t offset = 0; offset < size;) {
        const struct inotify_event *event = (const void *)(bytes + offset);
        dispatch(inotify, event);
        offset += (ssize_t)(sizeof(*event) + event->len);
    }
    pthread_mutex_unlock(&inotify->lock);
    return size;
}

static void on_readable(Watcher *watcher, uint32_t events) {
    read_events(CONTAINER_OF(watcher, Inotify, watcher));
}

static void on_mounts_changed(Watcher *watcher, uint32_t events) {
    Inotify *inotify = CONTAINER_OF(watcher, Inotify, mounts);

    pthread_mutex_lock(&inotify->lock);
    dispatch(inotify, &(struct inotify_event){.mask = IN_MOUNTS_CHANGED});
    pthread_mutex_unlock(&inotify->lock);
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
    if (inotify->watcher.fd >= 0)
        return 0;
    inotify->watcher.fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify->watcher.fd < 0)
        return -errno;
    int r = loop_watch(inotify->loop, &inotify->watcher, EPOLLIN);
    if (r < 0)
        fd_close(&inotify->watcher.fd);
    return r;
}

/* The lock is held. */
static void subscribe(InotifySubscription *subscription, InotifyWatch *watch) {
    watch_hold(watch);
    subscription->watch = watch;
    list_append(&watch->subscriptions, &subscription->link);
}

/* The kernel's descriptor, or a negative errno. The lock is not taken across the call. */
static int add_watch(Inotify *inotify, const char *directory, uint32_t mask) {
    mask |= IN_MASK_ADD | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK;
    for (;;) {
        int descriptor = inotify_add_watch(inotify->watcher.fd, directory, mask);
        if (descriptor >= 0)
            return descriptor;
        int error = errno;
        if (error != ENOSPC || !remove_some_unused(inotify))
            return -error;
    }
}

static uint64_t count_removals(Inotify *inotify) {
    pthread_mutex_lock(&inotify->lock);
    uint64_t removals = inotify->removals;
    pthread_mutex_unlock(&inotify->lock);
    return removals;
}

static int subscribe_by_descriptor(Inotify *inotify, InotifySubscription *subscription,
                                   int descriptor) {
    pthread_mutex_lock(&inotify->lock);
    InotifyWatch *watch = watch_find(inotify, descriptor);
    if (!watch)
        watch = watch_new(inotify, descriptor);
    if (watch)
        subscribe(subscription, watch);
    pthread_mutex_unlock(&inotify->lock);
    return watch ? 0 : -ENOMEM;
}

/*
 * Another thread may remove the kernel's watch as unused before this one holds it. So after
 * any removal it asks again: the same descriptor shows that the watch is still there.
 */
int inotify_subscribe(Inotify *inotify, InotifySubscription *subscription, const char *directory,
                      uint32_t mask) {
    int r = open_instance(inotify);

    while (r == 0) {
        uint64_t removals = count_removals(inotify);
        int descriptor = add_watch(inotify, directory, mask);
        if (subscription->watch && (int)subscription->watch->descriptor == descriptor)
            break;
        inotify_unsubscribe_on_pool(subscription);
        if (descriptor < 0)
            return descriptor;
        r = subscribe_by_descriptor(inotify, subscription, descriptor);
        if (count_removals(inotify) == removals)
            break;
    }
    return r;
}

void inotify_subscribe_overflow(Inotify *inotify, InotifySubscription *subscription) {
    pthread_mutex_lock(&inotify->lock);
    subscribe(subscription, &inotify->overflow);
    pthread_mutex_unlock(&inotify->lock);
}

void inotify_unsubscribe_on_pool(InotifySubscription *subscription) {
    if (!subscription->watch)
        return;
    Inotify *inotify = subscription->watch->inotify;
    pthread_mutex_lock(&inotify->lock);
    list_remove(&subscription->link);
    watch_drop(subscription->watch);
    subscription->watch = NULL;
    pthread_mutex_unlock(&inotify->lock);
}

void inotify_unsubscribe(InotifySubscription *subscription) {
    if (subscription->watch)
        inotify_remove_unused(subscription->watch->inotify);
    inotify_unsubscribe_on_pool(subscription);
}

/* ---- Starting and stopping ---- */

static int watch_mounts(Inotify *inotify) {
    if (inotify->mounts.fd >= 0)
        return 0;
    inotify->mounts.fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    if (inotify->mounts.fd < 0)
        return -errno;
    int r = loop_watch(inotify->loop, &inotify->mounts, EPOLLPRI);
    if (r < 0)
        fd_close(&inotify->mounts.fd);
    return r;
}

int inotify_start_pool(Inotify *inotify) {
    int r = open_instance(inotify);
    if (r == 0)
        r = watch_mounts(inotify);
    if (r < 0 || inotify->has_pool)
        return r;

    r = pool_init_isolated(&inotify->pool, inotify->loop, inotify->watcher.fd);
    inotify->has_pool = r == 0;
    if (r < 0)
        pool_destroy(&inotify->pool);
    return r;
}

bool inotify_finish_pool(Inotify *inotify, int timeout_ms) {
    return !inotify->has_pool || pool_finish(&inotify->pool, timeout_ms);
}

void inotify_setup(Inotify *inotify, Loop *loop) {
    *inotify = (Inotify){.loop = loop,
                         .watcher = {.fd = -1, .ready = on_readable},
                         .mounts = {.fd = -1, .ready = on_mounts_changed},
                         .watches = MAP_BY_ID,
                         .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
    list_init(&inotify->unused);
    task_init(&inotify->sweep, sweep);
    watch_init(&inotify->overflow, inotify, -1);
    watch_hold(&inotify->overflow); /* so that it is never swept */
}

void inotify_destroy(Inotify *inotify) {
    if (inotify->has_pool)
        pool_destroy(&inotify->pool);
    task_stop(&inotify->sweep);
    map_clear(&inotify->watches, free);
    loop_close(inotify->loop, &inotify->watcher);
    loop_close(inotify->loop, &inotify->mounts);
}
