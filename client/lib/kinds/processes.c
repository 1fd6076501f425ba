/* Jobs that hear from other processes. */
#include <stdio.h>

#include "lib/loop/handle.h"

phase_id phase_pid(phase_t *phase, pid_t pid, phase_callback *then, void *context) {
    Pb__Pid process = PB__PID__INIT;
    process.pid = pid;
    return job_id(job_start(phase, PB__JOB__KIND_PID, &process.base, then, context));
}

phase_id phase_signal(phase_t *phase, int number, phase_callback *then, void *context) {
    Pb__Signal signal = PB__SIGNAL__INIT;
    char numeral[16];

    snprintf(numeral, sizeof(numeral), "%d", number);
    signal.signal = job_text(phase, numeral);
    return job_id(job_start(phase, PB__JOB__KIND_SIGNAL, &signal.base, then, context));
}

phase_id phase_on(phase_t *phase, const char *event, phase_callback *then, void *context) {
    Pb__On on = PB__ON__INIT;
    on.event = job_text(phase, event);
    return job_id(job_start(phase, PB__JOB__KIND_ON, &on.base, then, context));
}

phase_id phase_emit(phase_t *phase, const char *event, const void *data, size_t size,
                    phase_callback *then, void *context) {
    Pb__Emit emit = PB__EMIT__INIT;

    /* A size with no data must not pass for an empty event. Without a name, it is refused. */
    emit.event = job_text(phase, data || size == 0 ? event : NULL);
    emit.data = job_bytes(phase, data, size, LIMIT_EVENT_DATA);
    return job_start_effect(phase, PB__JOB__KIND_EMIT, &emit.base, then, context);
}
