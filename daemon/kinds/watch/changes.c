#include "kinds/watch/changes.h"

#include "kinds/watch/scan.h"

#define CREATED PB__CHANGE__CHANGE_CREATED
#define MODIFIED PB__CHANGE__CHANGE_MODIFIED
#define REMOVED PB__CHANGE__CHANGE_REMOVED

#define TICK_POLL NS_PER_MS
#define VIM_PROBE "4913" /* the file by which vim tries whether it may write in a directory */

struct Change {
    const char *path;
    Changes *changes;
    Timer timer;
    Pb__Change type;
    bool writing, missed;
    List in_deferred;
    uint64_t complete, complete_at; /* by the monotonic clock, and by that of files */
    char storage[];
};

void changes_init(Changes *changes, Job *job) {
    *changes = (Changes){.job = job,
                         .held = MAP_BY_NAME,
                         .deferred = LIST_INIT(changes->deferred),
                         .reported_at = clock_read(CLOCK_REALTIME)};
}

bool changes_are_unreported(const Changes *changes) {
    return changes->held.count > 0 || changes->burst || !list_empty(&changes->deferred) ||
           changes->job->batch->queued_events > 0;
}

static Change *change_new(Changes *changes, const char *path, Pb__Change type,
                          void (*on_due)(Task *task)) {
    size_t size = strlen(path) + 1;
    Change *change = scope_alloc(job_scope(changes->job), sizeof(*change) + size);
    if (!change)
        return NULL;
    if (!changes_are_unreported(changes))
        job_changed(changes->job);
    change->path = memcpy(change->storage, path, size);
    change->changes = changes;
    change->type = type;
    task_init(&change->timer.task, on_due);
    return change;
}

static void change_free(void *pointer) {
    Change *change = pointer;
    if (!change)
        return;
    timer_stop(&change->timer);
    scope_free(job_scope(change->changes->job), change, sizeof(*change) + strlen(change->path) + 1);
}

static void change_wait(Change *change, uint64_t deadline) {
    loop_start_timer(&job_runtime(change->changes->job)->loop, &change->timer, deadline);
}

/* ---- Queued events ---- */

static void notify(Changes *changes, const char *path, Pb__Change type, bool missed) {
    ProtobufCBinaryData spelled = bytes_of_string(path);

    if (missed || job_is_swamped(changes->job)) {
        if (changes->missed_queued)
            return;
        missed = changes->missed_queued = true;
        spelled = job_spec(changes->job)->watch->path;
        type = MODIFIED;
    }

    QueuedEvent *queued = job_queue_event(changes->job, spelled.data, spelled.len);
    if (queued) {
        queued->type = type;
        queued->number = missed;
    }
}

void changes_describe(Changes *changes, const QueuedEvent *queued, Pb__Event *event) {
    event->path = bytes_of(queued->bytes, queued->size);
    event->change = queued->type;
    event->missed_changes = queued->number != 0;
    if (event->missed_changes)
        changes->missed_queued = false;
}

/* ---- Waiting for the next tick ---- */

static void on_tick(Task *task) {
    Changes *changes = CONTAINER_OF(task, Change, timer.task)->changes;
    uint64_t tick = clock_read(CLOCK_MONOTONIC_COARSE);

    inotify_catch_up(&job_runtime(changes->job)->inotify); /* all that bears an earlier time */
    LIST_EACH(Change, change, &changes->deferred, in_deferred) {
        if (change->complete >= tick) {
            change_wait(change, clock_now() + TICK_POLL);
            return;
        }
        changes->reported_at = change->complete_at;
        notify(changes, change->path, change->type, change->missed);
        list_remove(&change->in_deferred);
        change_free(change);
    }
}

static void report(Changes *changes, const char *path, Pb__Change type, bool missed) {
    if (!scope_is_stored(job_scope(changes->job))) {
        notify(changes, path, type, missed);
        return;
    }
    Change *change = change_new(changes, path, type, on_tick);
    if (!change)
        return;
    change->missed = missed;
    change->complete_at = clock_read(CLOCK_REALTIME);
    change->complete = clock_read(CLOCK_MONOTONIC);
    if (list_empty(&changes->deferred))
        change_wait(change, clock_now() + TICK_POLL);
    list_append(&changes->deferred, &change->in_deferred);
}

/* ---- Debouncing ---- */

static void prolong_burst(Changes *changes, uint64_t now) {
    uint64_t quiet = now + job_spec(changes->job)->watch->debounce_ns;
    change_wait(changes->burst, MIN(quiet, changes->burst_limit));
}

static void on_quiet(Task *task) {
    Change *last = CONTAINER_OF(task, Change, timer.task);
    Changes *changes = last->changes;
    uint64_t now = clock_now();

    if (changes->held.count > 0 && now < changes->burst_limit) {
        prolong_burst(changes, now);
        return;
    }
    report(changes, last->path, last->type, changes->burst_missed);
    change_free(last);
    changes->burst = NULL;
    changes->burst_missed = false;
}

static void debounce(Changes *changes, const char *path, Pb__Change type, bool missed) {
    uint64_t period = job_spec(changes->job)->watch->debounce_ns;
    if (period == 0) {
        report(changes, path, type, missed);
        return;
    }

    uint64_t now = clock_now();
    if (!changes->burst)
        changes->burst_limit =
            now + MIN(period, LIMIT_DURATION / LIMIT_WATCH_BURST) * (LIMIT_WATCH_BURST - 1) +
            period;
    change_free(changes->burst);
    changes->burst = change_new(changes, path, type, on_quiet);
    if (missed)
        changes->burst_missed = true;
    if (changes->burst)
        prolong_burst(changes, now);
}

/* ---- One change for one save ---- */

/* -1 unless it is one of the watched paths itself. */
static int index_of(const Changes *changes, const char *path) {
    const Pb__Watch *watch = job_spec(changes->job)->watch;

    for (size_t i = 0; i < watch_path_count(watch); i++)
        if (bytes_equal(watch_path(watch, i), bytes_of_string(path)))
            return (int)i;
    return -1;
}

static void release(Change *change) {
    Changes *changes = change->changes;
    int index = index_of(changes, change->path);

    if (index >= 0) {
        if (change->type == CREATED && changes->exists[index])
            change->type = MODIFIED;
        changes->exists[index] = change->type != REMOVED;
    }
    map_remove(&changes->held, change);
    debounce(changes, change->path, change->type, false);
    change_free(change);
}

static void on_held_enough(Task *task) {
    release(CONTAINER_OF(task, Change, timer.task));
}

/* Joins the change to the one that is held for its path. NULL if it is not to be reported. */
static Change *hold(Changes *changes, const char *path, Pb__Change type) {
    Change *change = map_find_name(&changes->held, path);
    if (change) {
        if (type == REMOVED)
            change->type = REMOVED;
        else if (change->type == REMOVED)
            change->type = MODIFIED;
        return change;
    }

    change = change_new(changes, path, type, on_held_enough);
    if (change && map_add(&changes->held, change) < 0) {
        change_free(change);
        scope_fail(job_scope(changes->job), -ENOMEM);
        return NULL;
    }
    return change;
}

void changes_note_editing(Changes *changes) {
    if (changes->skips_editor_files)
        changes->editing_until = clock_now() + LIMIT_WATCH_WRITE;
}

static void complete(Change *change) {
    uint64_t now = clock_now();

    if (now >= change->changes->editing_until) {
        release(change);
        return;
    }
    change->writing = false;
    change_wait(change, now + LIMIT_WATCH_SETTLE);
}

static void add_complete(Changes *changes, const char *path, Pb__Change type) {
    Change *change = hold(changes, path, type);
    if (change)
        complete(change);
}

/* Further writes do not put it off, or a busy log would never fire. */
static void add_write(Changes *changes, const char *path, Pb__Change type) {
    Change *change = hold(changes, path, type);
    if (change && !change->writing) {
        change->writing = true;
        change_wait(change, clock_now() + LIMIT_WATCH_WRITE);
    }
}

void changes_add_found(Changes *changes, const char *path, Pb__Change type) {
    Change *change = hold(changes, path, type);
    if (change && (type == REMOVED || !task_queued(&change->timer.task))) {
        change->writing = false;
        change_wait(change, clock_now() + LIMIT_WATCH_SETTLE);
    }
}

/* A user's file may have that name too, so it is left out only if it goes again at once. */
static bool is_vim_probe(const Changes *changes, const char *path) {
    const char *slash = strrchr(path, '/');
    return changes->skips_editor_files && strcmp(slash ? slash + 1 : path, VIM_PROBE) == 0 &&
           index_of(changes, path) < 0;
}

void changes_add_event(Changes *changes, const char *path, uint32_t mask) {
    Change *held = map_find_name(&changes->held, path);

    if (held && held->type == REMOVED && mask & EVENT_OPENED)
        changes_note_editing(changes);
    if (held && held->type == CREATED && is_vim_probe(changes, path)) {
        changes_note_editing(changes);
        if (mask & IN_DELETE) {
            map_remove(&changes->held, held);
            change_free(held);
            return;
        }
    }

    if (mask & IN_DEPARTED)
        changes_add_found(changes, path, REMOVED);
    else if (mask & EVENT_OPENED)
        add_write(changes, path, CREATED);
    else if (mask & IN_ARRIVED)
        add_complete(changes, path, CREATED);
    else if (mask & IN_MODIFY && !(mask & IN_ISDIR))
        add_write(changes, path, MODIFIED);
    else if (mask & (IN_MODIFY | IN_ATTRIB) && !held)
        add_complete(changes, path, MODIFIED);
    else if (mask & IN_CLOSE_WRITE && held && held->type != REMOVED)
        complete(held);
}

void changes_add_missed(Changes *changes) {
    debounce(changes, "", MODIFIED, true);
}

void changes_clear(Changes *changes) {
    map_clear(&changes->held, change_free);
    change_free(changes->burst);
    changes->burst = NULL;
    for (Change *change; (change = LIST_POP(&changes->deferred, Change, in_deferred));)
        change_free(change);
}
