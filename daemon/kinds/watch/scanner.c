#include "kinds/watch/scanner.h"

#include <assert.h>

#include "common/wildcard.h"

enum {
    FINDINGS_AT_ONCE = 128 /* in one turn of the loop */
};

static const TreeTimes no_times = {.started_at = NEVER, .away_since = NEVER};

/* ---- On the thread ---- */

/* Whether the path now leads elsewhere. */
static bool follow_route(Scanner *scanner) {
    const Step *step = scanner->filter.step;
    char path[PATH_MAX];

    caller_resolve(step->caller, scanner->filter.path, path);
    int r = route_follow(&scanner->route, path);
    scan_fail(&scanner->scan, r);
    if (r >= 0 && filter_covers_own(&scanner->filter, scanner->route.end))
        scan_refuse(&scanner->scan, "phased itself writes there, and that fires no watch");
    return r > 0;
}

static void start_tree(Scanner *scanner, bool is_new) {
    if (S_ISDIR(scanner->route.status.st_mode))
        scan_fail(&scanner->scan, filter_set_root(&scanner->filter, scanner->route.end));
    tree_start(&scanner->tree, is_new);
}

/* Takes the files as they are now. */
static void look(Scanner *scanner, TreeTimes times) {
    Tree *tree = &scanner->tree;

    tree_clear(tree);
    tree->unmounted = false;
    follow_route(scanner);
    if (!scan_goes_on(&scanner->scan))
        return;
    scan_report(&scanner->scan, FINDING_EXISTS, scanner->route.status.st_mode != 0, "");
    tree->times = times;
    start_tree(scanner, scanner->filter.step->spec->watch->per_file);
    tree_walk(tree);
    tree->times = no_times;
}

static void look_as_new(Scanner *scanner) {
    const Step *step = scanner->filter.step;
    const Route *route = &scanner->route;
    char path[PATH_MAX];

    caller_resolve(step->caller, scanner->filter.path, path);
    scan_refuse(&scanner->scan, wildcard_check_path(path, scanner->filter.path.len));
    look(scanner, (TreeTimes){.started_at = scanner->started_at, .away_since = NEVER});

    if (route->moved_at >= scanner->started_at)
        scan_report(&scanner->scan, FINDING_EARLY_MISSED, 0, "");
    else if (!S_ISDIR(route->status.st_mode) &&
             file_changed_at(&route->status) >= scanner->started_at)
        scan_report(&scanner->scan, FINDING_EARLY_CHANGE, PB__CHANGE__CHANGE_MODIFIED, "");
}

static void look_after_restart(Scanner *scanner) {
    const Pb__Checkpoint *before = &scanner->before;
    const struct stat *status = &scanner->route.status;

    look(scanner, (TreeTimes){.started_at = NEVER,
                              .away_since = before->reported_at,
                              .digest_known = before->digest != 0});
    bool file_changed = !S_ISDIR(status->st_mode) && file_changed_at(status) >= before->reported_at;
    bool clock_was_set_back = scanner->started_at < before->reported_at;
    if (clock_was_set_back || file_changed || scanner->tree.changed_while_away)
        scan_report(&scanner->scan, FINDING_WHILE_AWAY, 0, "");
}

/* A name on the way has come or gone. */
static void reroute(Scanner *scanner, uint32_t mask, bool at_end) {
    const Route *route = &scanner->route;
    bool existed = route->status.st_mode != 0;

    bool moved = follow_route(scanner);
    if (!scan_goes_on(&scanner->scan) || (!moved && !at_end))
        return;

    /* The file may be several changes ahead by now, so its own event is the better witness. */
    if (!moved)
        scan_report_event(&scanner->scan, mask, "", route->end);
    else if (route->status.st_mode)
        scan_report(&scanner->scan, FINDING_CHANGE, PB__CHANGE__CHANGE_CREATED, "");
    else if (existed || (at_end && mask & IN_DEPARTED))
        scan_report(&scanner->scan, FINDING_CHANGE, PB__CHANGE__CHANGE_REMOVED, "");

    tree_clear(&scanner->tree);
    if (moved || mask & IN_ARRIVED)
        start_tree(scanner, true);
}

static void on_route_event(Route *route, uint32_t mask, bool at_end) {
    Scanner *scanner = CONTAINER_OF(route, Scanner, route);

    if (mask & IN_UNMOUNT)
        scanner->must_look = true;
    else if (!(mask & IN_ENTRIES))
        scan_report_event(&scanner->scan, mask, "", route->end);
    else if (!at_end || !event_is_exchange(mask, route->end))
        reroute(scanner, mask, at_end);
}

/* Whether a mount has come or gone on the way to the watched path. */
static bool is_on_another_mount(Scanner *scanner) {
    const struct stat before = scanner->route.status, *now = &scanner->route.status;

    return follow_route(scanner) || now->st_dev != before.st_dev ||
           (S_ISDIR(now->st_mode) && now->st_ino != before.st_ino);
}

static void handle_events(Scanner *scanner) {
    for (const Record *event; (event = records_first(&scanner->events));) {
        if (!scan_goes_on(&scanner->scan))
            return;
        tree_refresh(&scanner->tree);
        sources_dispatch(&scanner->sources, event->key, event->value, event->text);
        buffer_consume(&scanner->events, event->size);
    }
    if (scanner->must_look || scanner->tree.unmounted ||
        (scanner->must_check_mounts && is_on_another_mount(scanner))) {
        look(scanner, no_times);
        scan_report(&scanner->scan, FINDING_MISSED, 0, "");
    }
    tree_refresh(&scanner->tree);
    tree_walk(&scanner->tree);
}

static size_t scan(Work *work) {
    Scanner *scanner = CONTAINER_OF(work, Scanner, work);

    scan_fail(&scanner->scan, filter_find_own_files(&scanner->filter));
    if (scanner->has_looked)
        handle_events(scanner);
    else if (scanner->resumed)
        look_after_restart(scanner);
    else
        look_as_new(scanner);
    scanner->has_looked = true;
    buffer_free(&scanner->events);
    return 0;
}

/* On the thread too, since a large tree takes long. */
static size_t free_all(Work *work) {
    Scanner *scanner = CONTAINER_OF(work, Scanner, work);

    tree_clear(&scanner->tree);
    route_clear(&scanner->route);
    filter_free(&scanner->filter);
    buffer_free(&scanner->scan.findings);
    assert(scanner->scan.memory == 0);
    scanner->freed = true;
    return 0;
}

/* ---- In the loop ---- */

static Loop *loop_of(const Scanner *scanner) {
    return scanner->sources.inotify->loop;
}

static void submit(Scanner *scanner, size_t (*run)(Work *work)) {
    assert(!scanner->on_pool);
    scanner->on_pool = true;
    scanner->work.run = run;
    pool_submit(&scanner->sources.inotify->pool, &scanner->strand, &scanner->work);
}

static void update_output(Scanner *scanner) {
    scan_fail(&scanner->scan, filter_update_output(&scanner->filter, scanner->job));
}

static void become_busy(Scanner *scanner) {
    if (scanner->busy)
        return;
    scanner->busy = true;
    scanner->hooks->busy(scanner);
    loop_defer(loop_of(scanner), &scanner->proceed);
}

/* Whether none is left. */
static bool pass_on_findings(Scanner *scanner) {
    Buffer *findings = &scanner->scan.findings;

    for (int i = 0; i < FINDINGS_AT_ONCE && records_first(findings); i++) {
        const Record *finding = records_first(findings);
        scanner->hooks->found(scanner, finding);
        buffer_consume(findings, finding->size);
    }
    return !records_first(findings);
}

static void proceed(Task *task) {
    Scanner *scanner = CONTAINER_OF(task, Scanner, proceed);

    if (!pass_on_findings(scanner)) {
        loop_defer(loop_of(scanner), task);
        return;
    }
    buffer_free(&scanner->scan.findings);
    if (scanner->scan.error) {
        scanner->hooks->failed(scanner, scanner->scan.error, scanner->scan.cause);
        return;
    }

    bool more = records_first(&scanner->queued) || scanner->overflowed || scanner->mounts_changed ||
                !list_empty(&scanner->tree.stale);
    ScannerState state = {scanner->route.status.st_ino, scanner->tree.digest};
    scanner->busy = more;
    scanner->hooks->scanned(scanner, state);
    if (more) {
        update_output(scanner);
        scanner->events = scanner->queued;
        scanner->must_look = scanner->overflowed;
        scanner->must_check_mounts = scanner->mounts_changed;
        scanner->queued = (Buffer){0};
        scanner->overflowed = scanner->mounts_changed = false;
        submit(scanner, scan);
    }
}

static void on_work_done(Task *task) {
    Scanner *scanner = CONTAINER_OF(task, Scanner, work.done);
    Scope *scope = job_scope(scanner->job);

    scanner->on_pool = false;
    inotify_remove_unused(scanner->sources.inotify);
    if (scanner->scan.memory > scanner->charged)
        scope_owe(scope, scanner->scan.memory - scanner->charged);
    else
        scope_refund(scope, scanner->charged - scanner->scan.memory);
    scanner->charged = scanner->scan.memory;

    if (scanner->freed) {
        Job *job = scanner->job;
        scanner->hooks->freed(scanner);
        job_drop(job);
    } else if (scanner->scan.cancelled) {
        submit(scanner, free_all);
    } else if (!loop_of(scanner)->stopped && scope_charge(scope, 0)) {
        proceed(&scanner->proceed);
    }
}

static bool needs_thread(const Scanner *scanner, uint32_t mask, const char *name) {
    return mask & (IN_ENTRIES | IN_ISDIR | IN_UNMOUNT) ||
           filter_must_look_at(&scanner->filter, name);
}

static void on_received(Sources *sources, int descriptor, uint32_t mask, const char *name) {
    Scanner *scanner = CONTAINER_OF(sources, Scanner, sources);

    if (scanner->scan.cancelled || scanner->overflowed)
        return;
    if (!scanner->busy && !sources_want(sources, descriptor, mask, name))
        return;
    if (!scanner->busy)
        update_output(scanner);
    if (!scanner->busy && !needs_thread(scanner, mask, name)) {
        sources_dispatch(sources, descriptor, mask, name);
        if (!pass_on_findings(scanner) || scanner->scan.error || !list_empty(&scanner->tree.stale))
            become_busy(scanner);
        return;
    }

    if (buffer_size(&scanner->queued) > LIMIT_WATCH_QUEUE ||
        records_add(&scanner->queued, descriptor, mask, name) < 0)
        scanner->overflowed = true;
    become_busy(scanner);
}

static void on_overflow(InotifySubscription *overflow, uint32_t mask, const char *name) {
    Scanner *scanner = CONTAINER_OF(overflow, Scanner, overflow);

    if (mask & IN_MOUNTS_CHANGED)
        scanner->mounts_changed = true;
    else
        scanner->overflowed = true;
    become_busy(scanner);
}

int scanner_start(Scanner *scanner, Job *job, size_t index, const ScannerHooks *hooks,
                  const Pb__Checkpoint *before) {
    Inotify *inotify = &job_runtime(job)->inotify;

    int r = inotify_start_pool(inotify);
    if (r == 0)
        r = filter_init(&scanner->filter, job, index);
    if (r < 0) {
        filter_free(&scanner->filter);
        return r;
    }

    job_hold(job);
    scanner->job = job;
    scanner->hooks = hooks;
    scanner->started_at = clock_read(CLOCK_REALTIME);
    scanner->resumed = before != NULL;
    if (before)
        scanner->before = *before;
    scanner->sources = (Sources){.scan = &scanner->scan,
                                 .inotify = inotify,
                                 .received = on_received,
                                 .by_descriptor = MAP_BY_ID};
    scanner->route = (Route){.sources = &scanner->sources,
                             .notify = on_route_event,
                             .hops = LIST_INIT(scanner->route.hops)};
    scanner->tree = (Tree){.route = &scanner->route,
                           .filter = &scanner->filter,
                           .recursive = job_spec(job)->watch->recursive,
                           .keeps_digest = scope_is_stored(job_scope(job)),
                           .unlisted = LIST_INIT(scanner->tree.unlisted),
                           .stale = LIST_INIT(scanner->tree.stale),
                           .digest = TREE_EMPTY_DIGEST,
                           .times = no_times};
    strand_init(&scanner->strand, 0);
    task_init(&scanner->work.done, on_work_done);
    task_init(&scanner->proceed, proceed);
    scanner->overflow.notify = on_overflow;

    inotify_catch_up(inotify);
    inotify_subscribe_overflow(inotify, &scanner->overflow);
    scanner->busy = true;
    submit(scanner, scan);
    return 0;
}

void scanner_stop(Scanner *scanner) {
    if (!scanner->job || scanner->scan.cancelled)
        return;
    scanner->scan.cancelled = true;
    task_stop(&scanner->proceed);
    inotify_unsubscribe(&scanner->overflow);
    buffer_free(&scanner->queued);
    if (!scanner->on_pool)
        submit(scanner, free_all);
}
