/* Recording a trace. Whatever ends it, the array is closed before anything is said about that. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/interruptions.h"
#include "cli/session.h"
#include "cli/timeline.h"

enum {
    OPTION_FOR = OPTION_LONG_ONLY
};

typedef struct Recording {
    Connection connection;
    Timeline timeline;
    uint64_t missed;
} Recording;

static Pb__Empty empty = PB__EMPTY__INIT;

/* 1 if more is to come, 0 at the end, or the connection's error. */
static int take_report(Recording *recording) {
    Connection *connection = &recording->connection;
    Pb__Reply *reply;

    int r = connection_receive(connection, true, &reply);
    if (r < 0)
        return r;
    if (reply->body_case != PB__REPLY__BODY_EVENT)
        return fault_set(&connection->fault, EPROTO, "the daemon sent something else than a span");

    const Pb__Event *event = reply->event;
    if (event->last) {
        recording->timeline.now = MAX(recording->timeline.now, event->elapsed_ns);
        return 0;
    }
    if (event->missed > 0) {
        recording->missed += event->missed;
        timeline_add_gap(&recording->timeline, event->missed);
        return 1;
    }
    Pb__Span *span = pb__span__unpack(NULL, event->observed.len, event->observed.data);
    if (!span)
        return fault_set(&connection->fault, EBADMSG, "cannot unpack a span from the daemon");
    timeline_add(&recording->timeline, span);
    pb__span__free_unpacked(span, NULL);
    return 1;
}

/* A cancel would drop the spans that wait in the daemon. An immediate's event comes after them. */
static int ask_for_end(Connection *connection) {
    Pb__Submit submit = PB__SUBMIT__INIT;

    connection_queue(connection, REQUEST(JOB, job, JOB(IMMEDIATE, immediate, &empty)));
    connection_queue(connection, REQUEST(SUBMIT, submit, &submit));
    return connection_flush(connection, true);
}

/* A second interruption does not wait for the daemon. */
static int record(Recording *recording, int signals) {
    Connection *connection = &recording->connection;
    struct signalfd_siginfo signal;
    bool ending = false;
    int r = 1;

    while (r > 0) {
        if (!frame_ready(&connection->in) && read(signals, &signal, sizeof(signal)) > 0) {
            if (ending)
                return 0;
            ending = true;
            ask_for_end(connection); /* an error sticks, so the next reply has it */
        }
        if (connection->fault.number || session_poll(connection, signals, -1))
            r = take_report(recording);
    }
    return r;
}

static int run_trace(Arguments *arguments) {
    Pb__Job *job = JOB(TRACE, trace, &empty);
    const char *path = NULL;
    Recording recording = {0};

    for (int key; (key = arguments_option(arguments));) {
        if (key == 'o') {
            path = arguments_text(arguments, "--output");
            continue;
        }
        job->has_timeout_case = PB__JOB__HAS_TIMEOUT_TIMEOUT_NS;
        job->timeout_ns = arguments_duration(arguments, "--for");
        if (job->timeout_ns == 0)
            arguments_refuse(arguments, "--for must be longer than zero");
    }
    arguments_end(arguments);

    session_start_job(&recording.connection, job);
    session_answer(&recording.connection); /* SPAN_TYPE_START */
    AUTO_CLOSE int signals = interruptions_catch(0);
    if (path && strcmp(path, "-") != 0 && !freopen(path, "we", stdout))
        die("cannot write to %s: %s", path, strerror(errno));
    if (!job->timeout_ns)
        complain("recording until Ctrl-C");

    timeline_begin();
    int r = record(&recording, signals);
    timeline_end(&recording.timeline);
    must_flush();
    if (recording.missed > 0)
        complain("the trace lacks %" PRIu64 " spans, which came faster than they could be written",
                 recording.missed);
    session_check(&recording.connection, r);
    connection_close(&recording.connection);
    return EXIT_SUCCESS;
}

const Command command_trace = {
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
