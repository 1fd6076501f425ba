#include "lib/loop/handle.h"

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

int phase_set_offset(phase_t *phase, phase_id id, uint64_t offset) {
    return job_set(phase, id, "offset", &offset);
}

int phase_set_length(phase_t *phase, phase_id id, uint64_t length) {
    return job_set(phase, id, "length", &length);
}

phase_id phase_ready(phase_t *phase, int fd, unsigned wanted, phase_callback *then, void *context) {
    Pb__Ready ready = PB__READY__INIT;

    FdList *fd_list = fd_list_new(&fd, 1);
    ready.error = fd_list ? 0 : errno;
    ready.readable = (wanted & PHASE_READABLE) != 0;
    ready.writable = (wanted & PHASE_WRITABLE) != 0;
    phase_id id = job_id(job_start(phase, PB__JOB__KIND_READY, &ready.base, then, context));
    if (fd_list)
        job_attach(phase, id, fd_list);
    return id;
}
