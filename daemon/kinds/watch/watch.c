/* A watch: a scanner that looks at the files, and the changes that it reports. */
#include "job/setup.h"
#include "kinds/kinds.h"
#include "kinds/watch/changes.h"
#include "kinds/watch/scanner.h"

typedef struct WatchJob {
    Job job;
    Scanner scanner;
    Changes changes;
    Setup setup;

    /* For its checkpoint. */
    ScannerState state;
    uint64_t seen_until; /* while the scanner is busy, later changes may be on their way */
    bool was_unreported; /* before the restart, and the scanner has yet to say so */
} WatchJob;

static WatchJob *watch_of(Scanner *scanner) {
    return CONTAINER_OF(scanner, WatchJob, scanner);
}

static const char *validate(const Step *step) {
    const Pb__Watch *watch = step->spec->watch;

    if (watch->debounce_ns > LIMIT_DURATION)
        return "`debounce` is negative or longer than 100 years";
    const char *cause = filter_check(step);
    if (cause)
        return cause;
    return caller_check_path(step->caller, watch->path);
}

static bool stop(Job *job) {
    WatchJob *watch = (WatchJob *)job;

    scanner_stop(&watch->scanner);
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

static void on_failed(Scanner *scanner, int error, const char *cause) {
    Job *job = &watch_of(scanner)->job;
    Fault fault;

    fault_set(&fault, -error, "cannot watch %.*s: %s", BYTES_ARGS(job_spec(job)->watch->path),
              cause ? cause : explain(-error));
    stop(job);
    job_fail(job, &fault);
}

static void on_found(Scanner *scanner, const Record *finding) {
    WatchJob *watch = watch_of(scanner);
    Changes *changes = &watch->changes;
    bool early = finding->key == FINDING_EARLY_CHANGE || finding->key == FINDING_EARLY_MISSED;

    if (early && setup_is_unseen(&watch->setup))
        return; /* to its client, the job has yet to start */
    switch ((Finding)finding->key) {
    case FINDING_EVENT:
        changes_add_event(changes, finding->text, finding->value);
        break;
    case FINDING_CHANGE:
    case FINDING_EARLY_CHANGE:
        changes_add_found(changes, finding->text, (Pb__Change)finding->value);
        break;
    case FINDING_MISSED:
    case FINDING_EARLY_MISSED:
        changes_add_missed(changes);
        break;
    case FINDING_EXISTS:
        changes->exists = finding->value;
        break;
    case FINDING_EDITING:
        changes_note_editing(changes);
        break;
    }
}

static void on_busy(Scanner *scanner) {
    WatchJob *watch = watch_of(scanner);
    watch->seen_until = watch->changes.reported_at;
}

static void on_scanned(Scanner *scanner, ScannerState state) {
    WatchJob *watch = watch_of(scanner);

    if (state.inode != watch->state.inode || state.digest != watch->state.digest ||
        watch->seen_until != watch->changes.reported_at)
        job_changed(&watch->job);
    watch->state = state;
    watch->was_unreported = false;
    setup_end(&watch->setup);
}

static void begin(Job *job, const Pb__Checkpoint *before) {
    static const ScannerHooks hooks = {
        .busy = on_busy, .found = on_found, .scanned = on_scanned, .failed = on_failed};
    WatchJob *watch = (WatchJob *)job;

    changes_init(&watch->changes, job);
    watch->seen_until = watch->changes.reported_at;
    if (before) {
        watch->state = (ScannerState){before->inode, before->digest};
        watch->seen_until = before->reported_at;
        watch->was_unreported = before->unreported;
    }

    int r = scanner_start(&watch->scanner, job, &hooks, before);
    if (r < 0) {
        on_failed(&watch->scanner, r, NULL);
        return;
    }
    watch->changes.skips_editor_files = watch->scanner.filter.skips_editor_files;
    setup_begin(&watch->setup, job_scope(job));
}

static void start(Job *job) {
    begin(job, NULL);
}

static void save(const Job *job, Pb__Checkpoint *checkpoint) {
    const WatchJob *watch = (const WatchJob *)job;

    checkpoint->reported_at = watch->scanner.busy ? watch->seen_until : watch->changes.reported_at;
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
