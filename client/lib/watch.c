#include "lib/handle.h"

phase_id phase_watch(phase_t *phase, const char *path, phase_callback *then, void *context) {
    Pb__Watch watch = PB__WATCH__INIT;
    watch.path = job_path(phase, path, false);
    return job_id(job_start(phase, PB__JOB__KIND_WATCH, &watch.base, then, context));
}
