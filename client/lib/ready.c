#include "lib/handle.h"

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
