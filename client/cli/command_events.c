/* Commands that send events and follow them. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/events.h"
#include "cli/input.h"
#include "cli/session.h"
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

static int run_emit(Arguments *arguments) {
    EventPrinter printer = {0};
    Pb__Emit emit = PB__EMIT__INIT;
    Buffer input = {0};
    Connection connection;

    while (arguments_option(arguments) == OPTION_JSON)
        printer.json = true;
    emit.event = (char *)arguments_operand(arguments, "the name of an event");
    const char *data = arguments_optional(arguments) ?: "";
    arguments_end(arguments);

    emit.data = strcmp(data, "-") == 0 ? read_data(&input) : bytes_of_string(data);
    session_start_job(&connection, JOB(EMIT, emit, &emit));
    buffer_free(&input);

    const Pb__Event *event = session_event(&connection);
    if (printer.json)
        events_print(&printer, event);
    int status = session_outcome(event);
    connection_close(&connection);
    return status;
}

const Command command_emit = {
    .name = "emit",
    .summary = "Send an event to those who listen for it",
    .usage = "[--json] EVENT [DATA]",
    .help = "Sends EVENT to the jobs that listen for it now, such as 'phasectl wait --on EVENT'.\n"
            "It is not kept for later ones. If DATA is -, standard input is sent.",
    .options = (const Option[]){{"json", OPTION_JSON, NULL,
                                 "Print the emit's own event, which has the number reached"},
                                {0}},
    .run = run_emit,
};

static void print_observed(EventPrinter *printer, const Pb__Event *report) {
    if (report->missed > 0) {
        printf(printer->json ? "{\"missed\":%" PRIu64 "}\n" : "(missed %" PRIu64 " events)\n",
               report->missed);
        return;
    }
    Pb__Event *event = pb__event__unpack(NULL, report->observed.len, report->observed.data);
    if (!event)
        die("cannot unpack an event from the daemon");
    events_expect(printer, event->name);
    events_print(printer, event);
    pb__event__free_unpacked(event, NULL);
}

static int run_events(Arguments *arguments) {
    EventPrinter printer = {0};
    Pb__Empty observe = PB__EMPTY__INIT;
    Connection connection;

    while (arguments_option(arguments) == OPTION_JSON)
        printer.json = true;
    arguments_end(arguments);

    session_start_job(&connection, JOB(OBSERVE, observe, &observe));
    const Pb__Event *event;
    while (!(event = session_event(&connection))->last)
        print_observed(&printer, event);
    return session_outcome(event);
}

const Command command_events = {
    .name = "events",
    .summary = "Follow the events of all clients",
    .usage = "[--json]",
    .help = "Prints the events of all other clients until it is interrupted, without their data.\n"
            "Each has its client's number, and that client's own iteration and phase. If the\n"
            "output falls behind, a line says how many events were left out.\n\n"
            "A stored job has a line, with its state, when it starts and when it ends.",
    .options =
        (const Option[]){{"json", OPTION_JSON, NULL, "Print each event as a line of JSON"}, {0}},
    .run = run_events,
};
