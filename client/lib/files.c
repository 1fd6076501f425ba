#include "lib/handle.h"
#include "proto/limits.h"

phase_id phase_read(phase_t *phase, const char *path, phase_callback *then, void *context) {
    Pb__Read read = PB__READ__INIT;
    read.path = job_path(phase, path, false);
    return job_id(job_start(phase, PB__JOB__KIND_READ, &read.base, then, context));
}

phase_id phase_stat(phase_t *phase, const char *path, phase_callback *then, void *context) {
    Pb__Stat stat = PB__STAT__INIT;
    stat.path = job_path(phase, path, false);
    return job_id(job_start(phase, PB__JOB__KIND_STAT, &stat.base, then, context));
}

static phase_id start_write(phase_t *phase, const char *path, const void *data, size_t size,
                            bool append, phase_callback *then, void *context) {
    Pb__Write write = PB__WRITE__INIT;

    write.path = job_path(phase, path, true);
    write.append = append;
    if (data || size == 0) {
        write.has_data_case = PB__WRITE__HAS_DATA_DATA;
        write.data = job_bytes(phase, data, size, LIMIT_DATA);
    }
    return job_start_effect(phase, PB__JOB__KIND_WRITE, &write.base, then, context);
}

phase_id phase_write(phase_t *phase, const char *path, const void *data, size_t size,
                     phase_callback *then, void *context) {
    return start_write(phase, path, data, size, false, then, context);
}

phase_id phase_append(phase_t *phase, const char *path, const void *data, size_t size,
                      phase_callback *then, void *context) {
    return start_write(phase, path, data, size, true, then, context);
}
