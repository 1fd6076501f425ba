/* A watch: for each path a scanner that looks at the files, and the changes that they report. */
#include "job/setup.h"
#include "kinds/kinds.h"
#include "kinds/watch/changes.h"
#include "kinds/watch/hot_folder.h"
#include "kinds/watch/scanner.h"

/* One of a watch's paths. It lasts until its scanner has been freed. */
typedef struct Root {
    Scanner scanner;
    size_t index;
    ScannerState state;
    bool has_scanned;
    List link;
} Root;

typedef struct WatchJob {
    Job job;
    List roots;
    size_t unscanned; /* of those */
    Changes changes;
    Setup setup;

    /* For its checkpoint. Until all roots have been scanned, `state` is that before the restart. */
    ScannerState state, first_seen;
    uint64_t seen_until; /* while a scanner is busy, later changes may be on their way */
    bool was_unreported; /* before the restart, and that has yet to be said */
    bool resumed;
} WatchJob;

static Root *root_of(Scanner *scanner) {
    return CONTAINER_OF(scanner, Root, scanner);
}

static WatchJob *watch_of(Scanner *scanner) {
    return (WatchJob *)scanner->job;
}

static const char *validate(const Step *step) {
    const Pb__Watch *watch = step->spec->watch;

    if (watch->debounce_ns > LIMIT_DURATION)
        return "`debounce` is negative or longer than 100 years";
    if (watch_path_count(watch) > LIMIT_WATCH_PATHS)
        return "there are more than 256 paths to watch";
    const char *cause = filter_check(step);
    for (size_t i = 0; !cause && i < watch_path_count(watch); i++)
        cause = caller_check_path(step->caller, watch_path(watch, i));
    return cause;
}

static bool stop(Job *job) {
    WatchJob *watch = (WatchJob *)job;

    for (Root *root; (root = LIST_POP(&watch->roots, Root, link));)
        scanner_stop(&root->scanner);
    changes_clear(&watch->changes);
    setup_end(&watch->setup);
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

static void fail(Job *job, size_t index, int error, const char *cause) {
    ProtobufCBinaryData path = watch_path(job_spec(job)->watch, index);
    Fault fault;

    fault_set(&fault, -error, "cannot watch %.*s: %s", BYTES_ARGS(path),
              cause ? cause : explain(-error));
    stop(job);
    job_fail(job, &fault);
}

static void on_failed(Scanner *scanner, int error, const char *cause) {
    fail(scanner->job, root_of(scanner)->index, error, cause);
}

static HotFolder *hot_folder_of(const Job *job) {
    const Scope *scope = job_scope(job);
    return scope->hooks->hot_folder ? scope->hooks->hot_folder(scope->owner) : NULL;
}

static void on_found(Scanner *scanner, const Record *finding) {
    WatchJob *watch = watch_of(scanner);
    Changes *changes = &watch->changes;
    bool early = finding->key == FINDING_EARLY_CHANGE || finding->key == FINDING_EARLY_MISSED;
    char path[2 * PATH_MAX];

    if (hot_folder_of(&watch->job)) {
        hot_folder_take(hot_folder_of(&watch->job), scanner->filter.path, finding);
        return;
    }
    if (early && setup_is_unseen(&watch->setup))
        return; /* to its client, the job has yet to start */
    watch_spell(scanner->filter.path, finding->text, path);
    switch ((Finding)finding->key) {
    case FINDING_EVENT:
        changes_add_event(changes, path, finding->value);
        break;
    case FINDING_CHANGE:
    case FINDING_EARLY_CHANGE:
        changes_add_found(changes, path, (Pb__Change)finding->value);
        break;
    case FINDING_MISSED:
    case FINDING_EARLY_MISSED:
        changes_add_missed(changes);
        break;
    case FINDING_WHILE_AWAY:
        watch->was_unreported = true;
        break;
    case FINDING_EXISTS:
        changes->exists[root_of(scanner)->index] = finding->value;
        break;
    case FINDING_EDITING:
        changes_note_editing(changes);
        break;
    }
}

static size_t count_busy(const WatchJob *watch) {
    size_t count = 0;

    LIST_EACH(Root, root, &watch->roots, link)
        count += root->scanner.busy;
    return count;
}

static void on_busy(Scanner *scanner) {
    WatchJob *watch = watch_of(scanner);

    if (count_busy(watch) == 1)
        watch->seen_until = watch->changes.reported_at;
}

/* Each root has an odd weight of its own, so that what moves from one to another shows. */
static void add_state(ScannerState *sum, const Root *root) {
    sum->inode += root->state.inode * (2 * root->index + 1);
    sum->digest += root->state.digest * (2 * root->index + 1);
}

static void report_downtime(WatchJob *watch) {
    ScannerState before = watch->state, now = watch->first_seen;

    if (watch->was_unreported || before.inode != now.inode ||
        (before.digest && before.digest != now.digest))
        changes_add_missed(&watch->changes);
    watch->was_unreported = false;
}

static void on_scanned(Scanner *scanner, ScannerState state) {
    WatchJob *watch = watch_of(scanner);
    Root *scanned = root_of(scanner);
    HotFolder *hot_folder = hot_folder_of(&watch->job);
    ScannerState sum = {0};

    scanned->state = state;
    if (!scanned->has_scanned) {
        scanned->has_scanned = true;
        add_state(&watch->first_seen, scanned);
        if (hot_folder)
            hot_folder_scanned(hot_folder, scanner->filter.path);
        if (--watch->unscanned == 0 && watch->resumed && !hot_folder)
            report_downtime(watch);
    }
    if (watch->unscanned > 0)
        return;

    LIST_EACH(Root, root, &watch->roots, link)
        add_state(&sum, root);
    if (sum.inode != watch->state.inode || sum.digest != watch->state.digest ||
        watch->seen_until != watch->changes.reported_at)
        job_changed(&watch->job);
    watch->state = sum;
    setup_end(&watch->setup);
}

static void on_freed(Scanner *scanner) {
    scope_free(job_scope(scanner->job), root_of(scanner), sizeof(Root));
}

static int add_root(WatchJob *watch, size_t index, const Pb__Checkpoint *before) {
    static const ScannerHooks hooks = {.busy = on_busy,
                                       .found = on_found,
                                       .scanned = on_scanned,
                                       .failed = on_failed,
                                       .freed = on_freed};
    Scope *scope = job_scope(&watch->job);

    Root *root = scope_alloc(scope, sizeof(*root));
    if (!root)
        return -ENOMEM;
    root->index = index;
    int r = scanner_start(&root->scanner, &watch->job, index, &hooks, before);
    if (r < 0) {
        scope_free(scope, root, sizeof(*root));
        return r;
    }
    list_append(&watch->roots, &root->link);
    watch->unscanned++;
    watch->changes.skips_editor_files = root->scanner.filter.skips_editor_files;
    return 0;
}

static void begin(Job *job, const Pb__Checkpoint *before) {
    WatchJob *watch = (WatchJob *)job;

    list_init(&watch->roots);
    changes_init(&watch->changes, job);
    watch->seen_until = watch->changes.reported_at;
    if (before) {
        watch->state = (ScannerState){before->inode, before->digest};
        watch->seen_until = before->reported_at;
        watch->was_unreported = before->unreported;
        watch->resumed = true;
    }

    if (job_spec(job)->watch->per_file && !hot_folder_of(job)) {
        fail(job, 0, -EINVAL, "`per_file` is only for a command's trigger");
        return;
    }
    for (size_t i = 0; i < watch_path_count(job_spec(job)->watch); i++) {
        int r = filter_is_repeated(job_step(job), i) ? 0 : add_root(watch, i, before);
        if (r < 0) {
            fail(job, i, r, NULL);
            return;
        }
    }
    setup_begin(&watch->setup, job_scope(job));
}

static void start(Job *job) {
    begin(job, NULL);
}

static void save(const Job *job, Pb__Checkpoint *checkpoint) {
    const WatchJob *watch = (const WatchJob *)job;
    bool is_behind = watch->unscanned > 0 || count_busy(watch) > 0;

    checkpoint->reported_at = is_behind ? watch->seen_until : watch->changes.reported_at;
    checkpoint->unreported = watch->was_unreported || changes_are_unreported(&watch->changes);
    checkpoint->inode = watch->state.inode;
    checkpoint->digest = watch->state.digest;
}

static bool describe(const QueuedEvent *queued, Pb__Event *event) {
    changes_describe(&((WatchJob *)queued->job)->changes, queued, event);
    event->last = job_count_reached(queued->job, job_spec(queued->job)->watch->count);
    return true;
}

const Kind watch_kind = {
    .size = sizeof(WatchJob),
    .sets_up_alongside = true,
    .validate = validate,
    .start = start,
    .describe = describe,
    .cancel = stop,
    .save = save,
    .resume = begin,
};
