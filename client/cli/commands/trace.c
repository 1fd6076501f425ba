/* Recording a trace. Whatever ends it, the array is closed before anything is said about that. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/interruptions.h"
#include "cli/jobs.h"
#include "cli/output/timeline.h"

enum {
    OPTION_FOR = OPTION_LONG_ONLY
};

typedef struct Recording {
    const char *path; /* or NULL */
    bool timed, begun, ended;
    int signals;
    Timeline timeline;
    uint64_t missed;
} Recording;

/* Only once the daemon traces, so that a failure leaves an older file as it is. */
static void begin(Recording *recording) {
    const char *path = recording->path;

    recording->begun = true;
    recording->signals = interruptions_catch(0);
    if (path && strcmp(path, "-") != 0 && !freopen(path, "we", stdout))
        die("cannot write to %s: %s", path, strerror(errno));
    if (!recording->timed)
        complain("recording until Ctrl-C");
    timeline_begin(&recording->timeline);
}

static void end(Recording *recording) {
    if (!recording->begun || recording->ended)
        return;
    recording->ended = true;
    timeline_end(&recording->timeline);
    must_flush();
    if (recording->missed > 0)
        complain("the trace lacks %" PRIu64 " spans, which came faster than they could be written",
                 recording->missed);
}

static void take_span(phase_t *phase, const phase_event *event, void *context) {
    AUTO_ARENA Arena arena = {0};
    Recording *recording = context;

    if (recording->ended)
        return;
    if (!recording->begun) {
        begin(recording); /* SPAN_TYPE_START */
    } else if (event->missed > 0) {
        recording->missed += event->missed;
        timeline_add_gap(&recording->timeline, event->missed);
    } else {
        timeline_add(&recording->timeline, event_details(event, &pb__span__descriptor, &arena));
    }
}

static void take_end(phase_t *phase, const phase_event *event, void *context) {
    Recording *recording = context;
    uint64_t elapsed = (uint64_t)phase_number(event, "elapsed_ns");

    recording->timeline.now = MAX(recording->timeline.now, elapsed);
    end(recording);
    if (event->status == PHASE_ERROR)
        die("%s", event->message);
}

static int run_trace(Arguments *arguments) {
    Recording recording = {.signals = -1};
    struct signalfd_siginfo signal;
    phase_t *phase = jobs_handle();
    uint64_t duration = 0;

    for (int key; (key = arguments_option(arguments));)
        if (key == OPTION_FOR && (duration = arguments_duration(arguments, "--for")) == 0)
            arguments_refuse(arguments, "--for must be longer than zero");
    arguments_end(arguments);
    recording.path = arguments_value(arguments, "output");
    recording.timed = duration > 0;

    phase_id trace = phase_trace(phase, take_span, &recording);
    phase_finally(phase, trace, take_end);
    if (recording.timed)
        phase_set_timeout(phase, trace, (int64_t)duration);

    /*
     * A cancel would drop the spans that wait in the daemon, and an immediate's event comes after
     * them. A second interruption does not wait for that.
     */
    for (bool ending = false; jobs_dispatch();) {
        jobs_wait(recording.signals, -1);
        if (read(recording.signals, &signal, sizeof(signal)) <= 0)
            continue;
        if (ending)
            break;
        ending = true;
        phase_unref(phase, trace);
        phase_immediate(phase, take_end, &recording);
    }
    end(&recording);
    return EXIT_SUCCESS;
}

COMMAND(trace, GROUP_EVENTS) = {
    .name = "trace",
    .summary = "Record phases, callbacks and commands for Perfetto",
    .usage = "[--for DURATION] [-o FILE]",
    .help = "Records what the daemon does until it is interrupted, as Trace Event JSON, with a\n"
            "track for each client and for each slot of a queue. It has the names of jobs, but\n"
            "not their data, arguments or environment.",
    .options = (const Option[]){{"for", OPTION_FOR, "DURATION", "Stop after this long"},
                                {"output", 'o', "FILE", "Write to FILE, not to standard output"},
                                {0}},
    .run = run_trace,
};
