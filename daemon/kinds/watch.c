/* A watch: a route to its path, the tree at the end of that, and the changes that both report. */
#include "kinds/kinds.h"
#include "kinds/watch/ignore.h"
#include "kinds/watch/tree.h"

typedef struct WatchJob {
    Job job;
    Route route;
    Tree tree;
    Changes changes;
    Subscription overflow;
} WatchJob;

static const char *validate(const Step *step) {
    const Pb__Watch *watch = step->spec->watch;

    if (watch->debounce_ns > LIMIT_DURATION)
        return "`debounce` is negative or longer than 100 years";
    return ignore_check(watch) ?: caller_check_path(step->caller, watch->path);
}

static bool stop(Job *job) {
    WatchJob *watch = (WatchJob *)job;

    inotify_unsubscribe(&watch->overflow);
    tree_clear(&watch->tree);
    route_clear(&watch->route);
    changes_clear(&watch->changes);
    return true;
}

static const char *explain(int error) {
    switch (error) {
    case ENOSPC:
        return "out of inotify watches; raise the sysctl fs.inotify.max_user_watches";
    case EMFILE:
        return "out of descriptors or of inotify instances; raise `ulimit -n` or the sysctl "
               "fs.inotify.max_user_instances";
    case ENAMETOOLONG: /* LIMIT_PATH */
        return "a name on the way to it is too long, or a path in it is longer than 4095 bytes";
    default:
        return strerror(error);
    }
}

static void check(WatchJob *watch, int result) {
    Fault fault;

    if (result >= 0)
        return;
    fault_set(&fault, -result, "cannot watch %.*s: %s",
              BYTES_ARGS(job_spec(&watch->job)->watch->path), explain(-result));
    stop(&watch->job);
    job_fail(&watch->job, &fault);
}

/* Takes the files as they are now. What differs from a checkpoint has been missed. */
static int look(WatchJob *watch, const Pb__Checkpoint *before) {
    const Route *route = &watch->route;

    int r = route_follow(&watch->route);
    if (r < 0)
        return r;
    watch->changes.exists = route->mode != 0;
    bool differs = before && (before->unreported || before->inode != route->inode ||
                              before->reported_at <= route->changed_at);
    if (differs)
        changes_add_missed(&watch->changes);
    return tree_start(&watch->tree, false, before && !differs ? before->reported_at : NEVER);
}

static void recover(WatchJob *watch) {
    changes_add_missed(&watch->changes);
    check(watch, look(watch, NULL));
}

static void on_overflow(Subscription *overflow, uint32_t mask, const char *name) {
    recover(CONTAINER_OF(overflow, WatchJob, overflow));
}

static void on_tree_failed(Tree *tree, int error) {
    WatchJob *watch = CONTAINER_OF(tree, WatchJob, tree);

    if (error == -ESTALE)
        recover(watch);
    else
        check(watch, error);
}

/* A name on the way has come or gone. */
static int reroute(WatchJob *watch, uint32_t mask, bool at_end) {
    Route *route = &watch->route;
    bool existed = route->mode != 0;

    int moved = route_follow(route);
    if (moved < 0 || (!moved && !at_end))
        return moved;

    /* The file may be several changes ahead by now, so its own event is the better witness. */
    if (!moved)
        changes_add_event(&watch->changes, "", route->end, mask);
    else if (route->mode)
        changes_add_found(&watch->changes, "", PB__CHANGE__CHANGE_CREATED);
    else if (existed || (at_end && mask & IN_DEPARTED))
        changes_add_found(&watch->changes, "", PB__CHANGE__CHANGE_REMOVED);

    tree_clear(&watch->tree);
    return moved || mask & IN_ARRIVED ? tree_start(&watch->tree, true, NEVER) : 0;
}

static void on_route_event(Route *route, uint32_t mask, bool at_end) {
    WatchJob *watch = CONTAINER_OF(route, WatchJob, route);

    if (mask & IN_UNMOUNT)
        recover(watch);
    else if (mask & IN_ENTRIES)
        check(watch, reroute(watch, mask, at_end));
    else
        changes_add_event(&watch->changes, "", route->end, mask);
}

static void begin(Job *job, const Pb__Checkpoint *before) {
    WatchJob *watch = (WatchJob *)job;
    Inotify *inotify = &job_runtime(job)->inotify;

    watch->route = (Route){.job = job, .notify = on_route_event};
    list_init(&watch->route.hops);
    changes_init(&watch->changes, job);
    watch->overflow.notify = on_overflow;
    tree_init(&watch->tree, &watch->route, &watch->changes, on_tree_failed);

    inotify_catch_up(inotify);
    inotify_subscribe_overflow(inotify, &watch->overflow);
    check(watch, look(watch, before));
}

static void start(Job *job) {
    begin(job, NULL);
}

static void save(const Job *job, Pb__Checkpoint *checkpoint) {
    const WatchJob *watch = (const WatchJob *)job;

    checkpoint->reported_at = tree_seen_until(&watch->tree);
    checkpoint->unreported = changes_are_unreported(&watch->changes);
    checkpoint->inode = watch->route.inode;
}

static bool describe(const Notice *notice, Pb__Event *event) {
    changes_describe(&((WatchJob *)notice->job)->changes, notice, event);
    event->last = job_count_reached(notice->job, job_spec(notice->job)->watch->count);
    return true;
}

const Kind watch_kind = {
    .size = sizeof(WatchJob),
    .validate = validate,
    .start = start,
    .describe = describe,
    .cancel = stop,
    .save = save,
    .resume = begin,
};
