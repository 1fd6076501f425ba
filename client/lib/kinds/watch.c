#include "lib/loop/handle.h"

phase_id phase_watch_paths(phase_t *phase, const char *const paths[], phase_callback *then,
                           void *context) {
    Pb__Watch watch = PB__WATCH__INIT;

    if (paths && *paths && !handle_error(phase)) {
        watch.path = job_path(phase, *paths, false);
        watch.paths = job_strings(phase, paths + 1, &watch.n_paths);
    }
    if (watch.n_paths > 0)
        job_inherit(phase, CALLER_DIRECTORY);
    return job_id(job_start(phase, PB__JOB__KIND_WATCH, &watch.base, then, context));
}

phase_id phase_watch(phase_t *phase, const char *path, phase_callback *then, void *context) {
    return phase_watch_paths(phase, (const char *[]){path, NULL}, then, context);
}

int phase_set_ignore(phase_t *phase, phase_id id, const char *const patterns[]) {
    Pb__Job *spec;

    int r = job_unsent_of_kind(phase, id, PB__JOB__KIND_WATCH, &spec);
    if (r != 0)
        return r;
    spec->watch->ignore = job_strings(phase, patterns, &spec->watch->n_ignore);
    return spec->watch->ignore ? 0 : -ENOMEM;
}

int phase_set_only(phase_t *phase, phase_id id, const char *const patterns[]) {
    Pb__Job *spec;

    int r = job_unsent_of_kind(phase, id, PB__JOB__KIND_WATCH, &spec);
    if (r != 0)
        return r;
    spec->watch->only = job_strings(phase, patterns, &spec->watch->n_only);
    return spec->watch->only ? 0 : -ENOMEM;
}

int phase_set_gitignore(phase_t *phase, phase_id id) {
    return job_set(phase, id, "gitignore", &(protobuf_c_boolean){true});
}

int phase_set_editor_files(phase_t *phase, phase_id id, bool reported) {
    protobuf_c_boolean value = reported;
    return job_set(phase, id, "editor_files", &value);
}

int phase_set_recursive(phase_t *phase, phase_id id) {
    return job_set(phase, id, "recursive", &(protobuf_c_boolean){true});
}

int phase_set_debounce(phase_t *phase, phase_id id, int64_t quiet) {
    return job_set(phase, id, "debounce_ns", &quiet);
}
