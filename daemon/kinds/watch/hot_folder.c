#include "kinds/watch/hot_folder.h"

#include "job/setup.h"
#include "kinds/watch/examine.h"
#include "kinds/watch/filter.h"
#include "kinds/watch/paths.h"
#include "kinds/watch/scan.h"
#include "proto/limits.h"

#define LONGEST_RETRY (5 * NS_PER_S)

/*
 * Each watched path has an entry of its own, under a name that no file has. Its identity is the
 * time at which watching began and, once the files from before then have been noted, OLD_NOTED.
 */
#define START_NAME "."
#define OLD_NOTED 1

enum {
    FILES_AT_ONCE = 128,
    PATH_SIZE = 2 * PATH_MAX,
};

typedef enum Writer {
    WRITER_UNKNOWN,
    WRITER_AT_WORK,
    WRITER_DONE,
} Writer;

typedef struct Entry {
    const char *path;
    HotFolder *folder;
    FileVersion reported; /* all zeros if it has not been */
    Writer writer;
    bool is_kept;  /* by the watch's filters; else it is examined only to learn that it is gone */
    bool departed; /* so it counts again if it is back */
    uint64_t old_before; /* if not 0, it gets no run unless it has changed since */
    List in_due;
    Timer retry;
    uint64_t retry_delay;
    char storage[];
} Entry;

typedef struct Examination {
    Entry *entry;
    FileVersion before, found;
    uint64_t settle;
    bool is_rewrite; /* if it has changed: see Sighting */
    Condition condition;
    uint64_t contents;
} Examination;

struct HotFolder {
    Scope *scope;
    HotFolderOptions options;
    Map entries;
    List due;
    Task proceed;
    bool is_closed;

    Setup setup;      /* until the old files have been noted */
    List listed;      /* the entries of watched paths that wait for that, by `in_due` */
    size_t unlisted;  /* watched paths that have yet to join them */
    size_t old_files; /* entries with `old_before` */

    Strand strand;
    Work work;
    size_t on_pool;
    Examination examinations[FILES_AT_ONCE];
};

static Loop *loop_of(const HotFolder *folder) {
    return &folder->scope->runtime->loop;
}

/* ---- Entries ---- */

static bool is_start(const Entry *entry) {
    const char *slash = strrchr(entry->path, '/');
    return slash && strcmp(slash + 1, START_NAME) == 0;
}

static void make_due(Entry *entry) {
    HotFolder *folder = entry->folder;

    timer_stop(&entry->retry);
    if (!list_linked(&entry->in_due))
        list_append(&folder->due, &entry->in_due);
    loop_defer(loop_of(folder), &folder->proceed);
}

static void on_retry(Task *task) {
    make_due(CONTAINER_OF(task, Entry, retry.task));
}

/* NULL if the scope has failed. */
static Entry *entry_get(HotFolder *folder, const char *path) {
    Entry *entry = map_find_name(&folder->entries, path);
    if (entry)
        return entry;

    size_t size = strlen(path) + 1;
    entry = scope_alloc(folder->scope, sizeof(*entry) + size);
    if (!entry)
        return NULL;
    entry->path = memcpy(entry->storage, path, size);
    entry->folder = folder;
    list_init(&entry->in_due);
    task_init(&entry->retry.task, on_retry);
    if (map_add(&folder->entries, entry) == 0)
        return entry;
    scope_free(folder->scope, entry, sizeof(*entry) + size);
    scope_fail(folder->scope, -ENOMEM);
    return NULL;
}

static void entry_free(void *pointer) {
    Entry *entry = pointer;

    timer_stop(&entry->retry);
    list_remove(&entry->in_due);
    scope_free(entry->folder->scope, entry, sizeof(*entry) + strlen(entry->path) + 1);
}

static void set_old_before(Entry *entry, uint64_t time) {
    entry->folder->old_files += (size_t)(time != 0) - (entry->old_before != 0);
    entry->old_before = time;
}

static void report(Entry *entry, FileVersion version, Sighting sighting) {
    const HotFolderOptions *options = &entry->folder->options;

    entry->reported = version;
    sighting.path = entry->path;
    sighting.identity = version.identity;
    options->report(options->owner, sighting);
}

static void forget(Entry *entry) {
    if (entry->reported.identity)
        report(entry, (FileVersion){0}, (Sighting){0});
    map_remove(&entry->folder->entries, entry);
    entry_free(entry);
}

/* ---- Examining ---- */

static size_t examine_all(Work *work) {
    HotFolder *folder = CONTAINER_OF(work, HotFolder, work);
    char path[PATH_MAX];

    for (size_t i = 0; i < folder->on_pool; i++) {
        Examination *each = &folder->examinations[i];
        ProtobufCBinaryData spelled = bytes_of_string(each->entry->path);
        each->condition = FILE_GONE;
        if (caller_check_path(folder->options.step->caller, spelled))
            continue;
        caller_resolve(folder->options.step->caller, spelled, path);
        each->condition = examine_file(path, each->before, each->settle, &each->found);
        if (each->is_rewrite &&
            (each->condition == FILE_CLOSED || each->condition == FILE_MAY_BE_OPEN))
            each->contents = examine_contents(path, each->found);
    }
    return 0;
}

/* The wait also outlasts a tick of the files' clock, so a later write gives another identity. */
static uint64_t settle_time(const HotFolder *folder) {
    return MAX(LIMIT_WATCH_SETTLE, folder->options.step->spec->watch->debounce_ns);
}

static Examination examination_of(Entry *entry) {
    Examination examination = {.entry = entry, .before.identity = entry->reported.identity};

    if (entry->departed)
        examination.before.changed_at = MAX(entry->reported.changed_at, 1);
    else
        examination.is_rewrite = entry->reported.identity != 0;
    if (!entry->old_before)
        examination.settle = settle_time(entry->folder);
    return examination;
}

static void end_setup_if_done(HotFolder *folder) {
    if (folder->old_files > 0)
        return;
    for (Entry *start; (start = LIST_POP(&folder->listed, Entry, in_due));)
        report(start, (FileVersion){.identity = OLD_NOTED}, (Sighting){0});
    if (folder->unlisted == 0)
        setup_end(&folder->setup);
}

static void proceed(Task *task) {
    HotFolder *folder = CONTAINER_OF(task, HotFolder, proceed);

    if (folder->on_pool > 0)
        return;
    end_setup_if_done(folder);
    while (folder->on_pool < FILES_AT_ONCE && !list_empty(&folder->due)) {
        Entry *entry = LIST_POP(&folder->due, Entry, in_due);
        folder->examinations[folder->on_pool++] = examination_of(entry);
    }
    if (folder->on_pool > 0)
        pool_submit(&folder->scope->runtime->inotify.pool, &folder->strand, &folder->work);
}

/* No event need follow: the kernel tells of a close before it is done, and not under each name. */
static void retry_later(Entry *entry) {
    entry->retry_delay = MIN(MAX(2 * entry->retry_delay, LIMIT_WATCH_SETTLE), LONGEST_RETRY);
    loop_start_timer(loop_of(entry->folder), &entry->retry, clock_now() + entry->retry_delay);
}

static bool seems_closed(const Entry *entry, FileVersion found) {
    if (entry->writer != WRITER_UNKNOWN)
        return entry->writer == WRITER_DONE;
    return found.changed_at + LIMIT_HOT_QUIET < clock_read(CLOCK_REALTIME);
}

static void conclude(const Examination *examination) {
    Entry *entry = examination->entry;
    FileVersion found = examination->found;
    Condition condition = examination->condition;
    bool is_old = found.changed_at < entry->old_before;
    bool is_closed = condition == FILE_CLOSED ||
                     (condition == FILE_MAY_BE_OPEN && (is_old || seems_closed(entry, found)));
    bool was_hasty = entry->old_before && !is_old; /* it was given no time to settle */

    set_old_before(entry, 0);
    if (condition == FILE_GONE || (condition == FILE_UNMOUNTED && entry->departed)) {
        forget(entry);
    } else if (condition == FILE_AS_BEFORE || condition == FILE_UNMOUNTED) {
        entry->departed = false;
    } else if (entry->is_kept && is_closed && !was_hasty) {
        entry->departed = false;
        report(entry, found,
               (Sighting){.needs_run = !is_old,
                          .rewritten_at = examination->is_rewrite ? found.changed_at : 0,
                          .contents = examination->contents});
    } else if (entry->is_kept) {
        retry_later(entry);
    }
}

static void folder_free(HotFolder *folder) {
    Scope *scope = folder->scope;

    map_clear(&folder->entries, entry_free);
    plan_drop(folder->options.step->plan);
    scope_free(scope, folder, sizeof(*folder));
    scope_drop(scope);
}

static void on_examined(Task *task) {
    HotFolder *folder = CONTAINER_OF(task, HotFolder, work.done);

    if (folder->is_closed) {
        folder_free(folder);
        return;
    }
    for (size_t i = 0; i < folder->on_pool && !loop_of(folder)->stopped; i++)
        if (!list_linked(&folder->examinations[i].entry->in_due)) /* else it is out of date */
            conclude(&folder->examinations[i]);
    folder->on_pool = 0;
    loop_defer(loop_of(folder), &folder->proceed);
}

/* ---- Findings ---- */

typedef struct Subtree {
    const char *path;
    bool departed;
} Subtree;

static void recheck_if_below(void *item, void *context) {
    Entry *entry = item;
    const Subtree *subtree = context;
    size_t length = strlen(subtree->path);

    if (strncmp(entry->path, subtree->path, length) != 0 || is_start(entry) ||
        (entry->path[length] != '/' && subtree->path[length - 1] != '/'))
        return;
    entry->departed |= subtree->departed;
    make_due(entry);
}

static Entry *start_of(HotFolder *folder, ProtobufCBinaryData watched) {
    char path[PATH_SIZE];

    watch_spell(watched, START_NAME, path);
    return entry_get(folder, path);
}

static void take_listed(HotFolder *folder, ProtobufCBinaryData watched, const char *path) {
    const Entry *start = start_of(folder, watched);
    Entry *entry = entry_get(folder, path);

    if (!start || !entry || is_start(entry))
        return;
    if (start->is_kept && !entry->is_kept && !entry->reported.identity)
        set_old_before(entry, start->reported.identity);
    entry->writer = WRITER_UNKNOWN;
    entry->is_kept = true;
    make_due(entry);
}

static void take_event(HotFolder *folder, const char *path, uint32_t mask) {
    if (mask & IN_ISDIR) {
        if (mask & IN_MOVED_FROM)
            map_each(&folder->entries, recheck_if_below, &(Subtree){path, .departed = true});
        return;
    }
    Entry *entry = entry_get(folder, path);
    if (!entry || is_start(entry))
        return;

    if (mask & (EVENT_OPENED | IN_MODIFY))
        entry->writer = WRITER_AT_WORK;
    else if (mask & (IN_ARRIVED | IN_CLOSE_WRITE))
        entry->writer = WRITER_DONE;
    if (!(mask & IN_ATTRIB))
        set_old_before(entry, 0);
    entry->departed |= (mask & IN_DEPARTED) != 0;
    entry->is_kept = true;
    entry->retry_delay = 0;
    if (!(mask & IN_MODIFY) || !task_queued(&entry->retry.task))
        make_due(entry);
}

void hot_folder_take(HotFolder *folder, ProtobufCBinaryData watched, const Record *finding) {
    char path[PATH_SIZE];
    bool exists = finding->key == FINDING_EXISTS && finding->value;

    watch_spell(watched, finding->text, path);
    if (finding->key == FINDING_EVENT) {
        take_event(folder, path, finding->value);
    } else if (exists || finding->key == FINDING_CHANGE) {
        if (!*finding->text)
            map_each(&folder->entries, recheck_if_below, &(Subtree){.path = path});
        take_listed(folder, watched, path);
    }
}

void hot_folder_scanned(HotFolder *folder, ProtobufCBinaryData watched) {
    Entry *start = start_of(folder, watched);

    if (!start || !start->is_kept)
        return;
    start->is_kept = false;
    folder->unlisted--;
    list_append(&folder->listed, &start->in_due);
    loop_defer(loop_of(folder), &folder->proceed);
}

/* ---- Starting and stopping ---- */

static void restore(HotFolder *folder, const Buffer *seen) {
    const Sighting *sightings = buffer_data(seen);

    for (size_t i = 0; i < buffer_size(seen) / sizeof(*sightings); i++) {
        Entry *entry = entry_get(folder, sightings[i].path);
        if (entry)
            entry->reported.identity = sightings[i].identity;
    }
}

/* A path's own entry `is_kept` while its first listing is awaited. */
static void begin_path(HotFolder *folder, ProtobufCBinaryData watched) {
    Entry *start = start_of(folder, watched);

    if (!start || start->is_kept)
        return;
    if (!start->reported.identity) {
        uint64_t began = folder->options.runs_old_files ? OLD_NOTED : clock_read(CLOCK_REALTIME);
        report(start, (FileVersion){.identity = began}, (Sighting){0});
    }
    start->is_kept = start->reported.identity != OLD_NOTED;
    folder->unlisted += start->is_kept;
}

HotFolder *hot_folder_new(Scope *scope, HotFolderOptions options) {
    const Pb__Watch *watch = options.step->spec->watch;

    HotFolder *folder = scope_alloc(scope, sizeof(*folder));
    if (!folder)
        return NULL;
    scope->references++;
    plan_hold(options.step->plan);
    folder->scope = scope;
    folder->options = options;
    folder->entries = MAP_BY_NAME;
    folder->work.run = examine_all;
    list_init(&folder->due);
    list_init(&folder->listed);
    task_init(&folder->proceed, proceed);
    task_init(&folder->work.done, on_examined);
    strand_init(&folder->strand, 0);

    restore(folder, options.seen);
    for (size_t i = 0; i < watch_path_count(watch); i++)
        if (!filter_is_repeated(options.step, i))
            begin_path(folder, watch_path(watch, i));
    if (folder->unlisted > 0)
        setup_begin(&folder->setup, scope);
    return folder;
}

static void stop_retry(void *item, void *context) {
    timer_stop(&((Entry *)item)->retry);
}

void hot_folder_close(HotFolder *folder) {
    if (!folder)
        return;
    folder->is_closed = true;
    task_stop(&folder->proceed);
    setup_end(&folder->setup);
    if (folder->on_pool > 0)
        map_each(&folder->entries, stop_retry, NULL);
    else
        folder_free(folder);
}
