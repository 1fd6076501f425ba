/* What a client asks of a connection: write, end, close, pause or resume. On the wire, a Steer. */
#include "kinds/kinds.h"
#include "kinds/net/stream.h"

static const char *validate(const Step *step) {
    if (step->spec->id)
        return "a steer has no id of its own";
    return NULL;
}

static void start(Job *job) {
    Job *target = job_find(job_scope(job), job_spec(job)->steer->id);

    job_finish_in_drain(job, &job_lane(job)->drain.ticks);
    if (target && target->batch->kind->report == stream_report)
        stream_submit((Stream *)target, (SocketOperation *)job);
}

const Kind socket_operation_kind = {
    .size = sizeof(SocketOperation),
    .silent = true,
    .has_effect = true,
    .validate = validate,
    .start = start,
};
