#include "engine/commands/schedule_files.h"

#include <stdio.h>

#include "engine/jobs/lifecycle.h"
#include "engine/jobs/trigger.h"

/* By then, and after the debounce, any change that a run has made has been reported. */
#define IDLE_TIME (60 * NS_PER_S)

enum {
    PATH_SIZE = 3 * PATH_MAX
};

typedef struct HotFile {
    const char *path; /* as its runs have it */
    List runs;        /* the live ones, oldest first */
    List in_idle;
    uint64_t last_end; /* of a run that had started */
    uint64_t contents; /* as in the Sighting for its latest run */
    unsigned rewrites; /* runs in a row during which it changed */
    char storage[];
} HotFile;

/* ---- Each file's runs ---- */

static HotFile *file_get(Schedule *schedule, const char *path) {
    HotFile *file = map_find_name(&schedule->files, path);
    if (file)
        return file;

    size_t size = strlen(path) + 1;
    file = calloc(1, sizeof(*file) + size);
    if (!file)
        return NULL;
    file->path = memcpy(file->storage, path, size);
    list_init(&file->runs);
    list_init(&file->in_idle);
    if (map_add(&schedule->files, file) == 0)
        return file;
    free(file);
    return NULL;
}

static void drop_old_files(Schedule *schedule) {
    const Spec *spec = schedule->job.spec;
    uint64_t debounce = spec_is_per_file(spec) ? spec->trigger->watch->debounce_ns : 0;

    LIST_EACH(HotFile, file, &schedule->idle_files, in_idle) {
        if (file->last_end + debounce + IDLE_TIME > time_of_day())
            break;
        list_remove(&file->in_idle);
        map_remove(&schedule->files, file);
        free(file);
    }
}

static StoredJob *first_run(const HotFile *file) {
    return &CONTAINER_OF(file->runs.next, Run, in_file)->command.job;
}

/* Without memory for its file, a run simply does not wait for its turn. */
void schedule_files_add_run(Run *run) {
    char path[PATH_SIZE];

    if (!spec_is_per_file(run->command.job.spec))
        return;
    snprintf(path, sizeof(path), "%.*s", BYTES_ARGS(stored_input(&run->command.job).text));
    run->file = file_get(run->schedule, path);
    if (!run->file)
        return;
    list_remove(&run->file->in_idle);
    /* After a restart, one that is under way keeps its turn. */
    list_append(run->command.intent ? run->file->runs.next : &run->file->runs, &run->in_file);
}

void schedule_files_remove_run(Run *run) {
    HotFile *file = run->file;

    if (!file)
        return;
    run->file = NULL;
    list_remove(&run->in_file);
    if (run->command.job.attempts > 0)
        file->last_end = time_of_day();
    if (list_empty(&file->runs))
        list_append(&run->schedule->idle_files, &file->in_idle);
    else
        stored_mark_runnable(first_run(file));
    drop_old_files(run->schedule);
}

const StoredJob *schedule_files_earlier_run(const Run *run) {
    if (!run->file || first_run(run->file) == &run->command.job)
        return NULL;
    return first_run(run->file);
}

void schedule_files_clear(Schedule *schedule) {
    map_clear(&schedule->files, free);
    list_init(&schedule->idle_files);
}

/* ---- A file that is complete ---- */

/* The path is spelled from the client's directory, which `chdir` leaves. */
static int spell_for_run(const Spec *spec, const char *path, char ret[static PATH_SIZE],
                         Fault *fault) {
    AUTO_ARENA Arena scratch = {0};
    const Pb__Caller *caller;

    if (*path == '/' || spec->exec->chdir.len == 0) {
        snprintf(ret, PATH_SIZE, "%s", path);
        return 0;
    }
    int r = spec_read_caller(spec, &scratch, &caller, fault);
    if (r == 0)
        snprintf(ret, PATH_SIZE, "%.*s/%s", BYTES_ARGS(caller->directory), path);
    return r;
}

static bool awaits_run(const HotFile *file) {
    if (list_empty(&file->runs))
        return false;
    const StoredJob *last = &CONTAINER_OF(file->runs.prev, Run, in_file)->command.job;
    return !run_has_started(last) && !last->cancelling;
}

static bool changed_during_run(const HotFile *file, Sighting sighting) {
    return sighting.rewritten_at &&
           (!list_empty(&file->runs) || sighting.rewritten_at <= file->last_end);
}

static void refuse_last_run(Schedule *schedule) {
    StoredJob *run = stored_find_live(stored_engine(&schedule->job), schedule->last_run);
    Fault why;

    fault_set(&why, 0,
              "not started, since the file has changed during each of its last %u runs; if the "
              "command writes it, have it write to another folder, and if not, retry this run",
              LIMIT_HOT_REWRITES);
    stored_explain(run, why.message);
    stored_end(run, PB__STATE__STATE_FAILED);
}

static int add_run_if_needed(Schedule *schedule, Sighting sighting, Fault *fault) {
    char path[PATH_SIZE];

    int r = spell_for_run(schedule->job.spec, sighting.path, path, fault);
    if (r != 0)
        return r;
    HotFile *file = map_find_name(&schedule->files, path);
    if (!file)
        return schedule_add_fired_run(schedule, bytes_of_string(path), fault);

    bool is_rewrite = changed_during_run(file, sighting);
    bool is_same = sighting.contents && sighting.contents == file->contents;
    file->contents = sighting.contents;
    if (awaits_run(file) || (is_rewrite && is_same))
        return 0;
    file->rewrites = is_rewrite ? file->rewrites + 1 : 0;
    r = schedule_add_fired_run(schedule, bytes_of_string(path), fault);
    if (r == 0 && file->rewrites >= LIMIT_HOT_REWRITES)
        refuse_last_run(schedule);
    return r;
}

int schedule_take_file(StoredJob *job, Sighting sighting, Fault *fault) {
    Schedule *schedule = as_schedule(job);
    SeenFiles *unsaved = &job->trigger->unsaved_files;
    bool has_room = schedule->live_runs == 0 || stored_engine(job)->live_jobs < LIMIT_LIVE_JOBS;

    if (sighting.needs_run && (job->paused || !has_room)) {
        schedule->is_behind = true;
        sighting = (Sighting){.path = sighting.path};
    }
    if (seen_files_add(unsaved, sighting) < 0)
        return out_of_memory(fault, "note a file");
    int r = sighting.needs_run ? add_run_if_needed(schedule, sighting, fault) : 0;
    if (r < 0)
        seen_files_take_back_last(unsaved);
    return r;
}

void schedule_catch_up(StoredJob *job) {
    Schedule *schedule = as_schedule(job);

    if (!schedule || !schedule->is_behind || job->paused)
        return;
    schedule->is_behind = false;
    trigger_disarm(job);
    stored_mark_runnable(job); /* which arms it again */
}
