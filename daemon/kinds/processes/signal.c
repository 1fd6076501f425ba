/* Signals that are sent to the daemon. */
#include <ctype.h>

#include "kinds/kinds.h"

typedef struct SignalJob {
    Job job;
    SignalListener listener;
} SignalJob;

/* Digits alone, and a number below NSIG; else -1. */
static int parse_number(const char *text) {
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && number < NSIG ? (int)number : -1;
}

/* What follows RTMIN or RTMAX: nothing, or the sign and a distance. */
static int parse_realtime(const char *text, int base, char sign) {
    if (!*text)
        return base;
    if (*text != sign)
        return -1;
    int distance = parse_number(text + 1);
    if (distance < 0 || distance > SIGRTMAX - SIGRTMIN)
        return -1;
    return sign == '+' ? base + distance : base - distance;
}

/* Not positive if there is no such signal. */
static int parse_signal(const char *text) {
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;

    if (strncasecmp(name, "RTMIN", 5) == 0)
        return parse_realtime(name + 5, SIGRTMIN, '+');
    if (strncasecmp(name, "RTMAX", 5) == 0)
        return parse_realtime(name + 5, SIGRTMAX, '-');
    if (strcasecmp(name, "IO") == 0) /* glibc calls it POLL */
        return SIGIO;
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0)
            return number;
    return parse_number(text);
}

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
    int number = parse_signal(signal->signal);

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
    signals_listen(&job_runtime(job)->signals, parse_signal(job_spec(job)->signal->signal),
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
