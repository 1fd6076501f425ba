/* Signals that are sent to the daemon. */

#include "common/signals.h"
#include "kinds/kinds.h"

typedef struct SignalJob {
    Job job;
    SignalListener listener;
} SignalJob;

static const char *why_reserved(int number) {
    switch (number) {
    case SIGTERM:
    case SIGINT:
        return "TERM and INT cannot be waited for: they stop the daemon";
    case SIGCHLD:
    case SIGPIPE:
        return "CHLD and PIPE cannot be waited for: the daemon's own work raises them";
    case SIGKILL:
    case SIGSTOP:
        return "KILL and STOP cannot be waited for: no process can catch them";
    default:
        if (signal_is_caught(number))
            return NULL;
        return "this signal cannot be waited for: it is left to faults, a terminal's keys or the C "
               "library";
    }
}

static const char *validate(const Step *step) {
    const Pb__Signal *signal = step->spec->signal;
    int number = signal_parse(signal->signal);

    if (number <= 0)
        return "`signal` must be a signal's name or number, such as USR1, 10 or RTMIN+1";
    return why_reserved(number);
}

static bool stop(Job *job) {
    list_remove(&CONTAINER_OF(job, SignalJob, job)->listener.link);
    return true;
}

static void on_caught(SignalListener *listener) {
    Job *job = &CONTAINER_OF(listener, SignalJob, listener)->job;
    if (!job_queue_event_or_fail(job, NULL, 0))
        stop(job);
}

static void start(Job *job) {
    SignalListener *listener = &CONTAINER_OF(job, SignalJob, job)->listener;
    listener->caught = on_caught;
    signals_listen(&job_runtime(job)->signals, signal_parse(job_spec(job)->signal->signal),
                   listener);
}

static bool describe(const QueuedEvent *queued, Pb__Event *event) {
    event->last = job_count_reached(queued->job, job_spec(queued->job)->signal->count);
    return false;
}

const Kind signal_kind = {
    .size = sizeof(SignalJob),
    .validate = validate,
    .start = start,
    .describe = describe,
    .cancel = stop,
};
