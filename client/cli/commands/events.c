/* Commands that send events and follow them. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/input/input.h"
#include "cli/jobs.h"
#include "cli/output/events.h"
#include "proto/limits.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY
};

static ProtobufCBinaryData read_data(Buffer *data) {
    int r = input_read(STDIN_FILENO, LIMIT_EVENT_DATA, data);
    if (r == -EFBIG)
        die("standard input is larger than an event's limit of %zu KiB", LIMIT_EVENT_DATA / KIB);
    if (r < 0)
        die("cannot read standard input: %s", strerror(-r));
    return bytes_of(buffer_data(data), buffer_size(data));
}

typedef struct Emit {
    bool json;
    int status;
} Emit;

static void take_end(phase_t *phase, const phase_event *event, void *context) {
    phase_event first = *event;
    Emit *emit = context;

    event_require_start(event);
    first.seq = 1;
    if (emit->json)
        event_print_json(phase, &first, NULL);
    emit->status = event_outcome(event);
}

static int run_emit(Arguments *arguments) {
    AUTO_BUFFER Buffer input = {0};
    phase_t *phase = jobs_handle();

    arguments_read(arguments);
    Emit emit = {.json = arguments_given(arguments, "json")};
    const char *name = arguments_operand(arguments, "the name of an event");
    const char *text = arguments_optional(arguments);
    arguments_end(arguments);

    ProtobufCBinaryData data = bytes_of_string(text ? text : "");
    if (text && strcmp(text, "-") == 0)
        data = read_data(&input);
    phase_finally(phase, phase_emit(phase, name, data.data, data.len, NULL, &emit), take_end);
    jobs_run();
    return emit.status;
}

COMMAND(emit, GROUP_EVENTS) = {
    .name = "emit",
    .summary = "Send an event to those who listen for it",
    .usage = "[--json] EVENT [DATA]",
    .help = "Sends EVENT to the jobs that listen for it now, such as 'phasectl wait --on EVENT'.\n"
            "It is not kept for later ones. If DATA is -, standard input is sent.",
    .options = (const Option[]){{"json", OPTION_JSON, NULL,
                                 "Print JSON that says how many listeners got it"},
                                {0}},
    .run = run_emit,
};

/* With no printer, it prints JSON. */
static void print_observed(phase_t *phase, const phase_event *event, void *printer) {
    if (event->missed > 0)
        printf(printer ? "(missed %" PRIu64 " events)\n" : "{\"missed\":%" PRIu64 "}\n",
               event->missed);
    else if (printer)
        events_draw(printer, event);
    else
        event_print_json(phase, event, NULL);
}

static int run_events(Arguments *arguments) {
    EventPrinter printer = {0};

    arguments_read(arguments);
    arguments_end(arguments);
    bool json = arguments_given(arguments, "json");
    jobs_require(phase_observe(jobs_handle(), print_observed, json ? NULL : &printer));
    jobs_follow();
    return EXIT_SUCCESS;
}

COMMAND(events, GROUP_EVENTS) = {
    .name = "events",
    .summary = "Follow the events of all clients",
    .usage = "[--json]",
    .help = "Prints the events of all other clients until it is interrupted, without their data.\n"
            "Each has its client's number, and that client's own iteration and phase. If the\n"
            "output falls behind, a line says how many events were left out.\n\n"
            "A stored job has a line, with its state, when it starts and when it ends.",
    .options = (const Option[]){{"json", OPTION_JSON, NULL, "Print each event as a line of JSON"},
                                {0}},
    .run = run_events,
};
