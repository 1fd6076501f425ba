#include "lib/handle.h"

phase_id phase_watch(phase_t *phase, const char *path, phase_callback *then, void *context) {
    Pb__Watch watch = PB__WATCH__INIT;
    watch.path = job_path(phase, path, false);
    return job_id(job_start(phase, PB__JOB__KIND_WATCH, &watch.base, then, context));
}

int phase_set_ignore(phase_t *phase, phase_id job, const char *const patterns[]) {
    Pb__Job *spec;

    int r = job_unsent_of_kind(phase, job, PB__JOB__KIND_WATCH, &spec);
    if (r != 0)
        return r;
    spec->watch->ignore = job_strings(phase, patterns, &spec->watch->n_ignore);
    return spec->watch->ignore ? 0 : -ENOMEM;
}

int phase_set_editor_files(phase_t *phase, phase_id job, bool reported) {
    protobuf_c_boolean value = reported;
    return job_set(phase, job, "editor_files", &value, sizeof(value));
}
