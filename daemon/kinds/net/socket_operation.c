/*
 * What a client asks of a connection: write, end, close, pause or resume.
 *
 * An answer overtakes a submission that waits for `poll`, but bytes must keep their order. So
 * steers are numbered, and one that comes early waits at its stream for those before it.
 */
#include "kinds/kinds.h"
#include "kinds/net/stream.h"

typedef struct Steering {
    Job job;
    struct Steering *next;
} Steering;

static const char *validate(const Step *step) {
    return step->spec->id ? "a steer has no id of its own" : NULL;
}

static bool obey_if_due(Stream *stream, const Steering *steering) {
    const Pb__Steer *steer = job_spec(&steering->job)->steer;

    if (steer->serial > stream->steers + 1)
        return false;
    stream->steers++;
    stream_obey(stream, steer);
    return true;
}

static void drop_first_early(Stream *stream) {
    Steering *first = stream->early;
    stream->early = first->next;
    job_drop(&first->job);
}

void steer_forget(Stream *stream) {
    while (stream->early)
        drop_first_early(stream);
}

static void start(Job *job) {
    Steering *steering = (Steering *)job;
    Job *target = job_find(job_scope(job), job_spec(job)->steer->id);

    job_finish_in_drain(job, &job_lane(job)->drain.ticks);
    if (!target || target->batch->kind->report != stream_report)
        return;

    Stream *stream = (Stream *)target;
    if (!obey_if_due(stream, steering)) {
        job_hold(job);
        *(stream->early ? &stream->last_early->next : &stream->early) = steering;
        stream->last_early = steering;
    }
    while (stream->early && obey_if_due(stream, stream->early))
        drop_first_early(stream);
}

const Kind socket_operation_kind = {
    .size = sizeof(Steering),
    .silent = true,
    .has_effect = true,
    .validate = validate,
    .start = start,
};
