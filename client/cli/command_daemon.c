/* Commands about the daemon itself. None of them starts one. */
#include <inttypes.h>
#include <poll.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/encode.h"
#include "cli/session.h"
#include "cli/status.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    OPTION_PROMETHEUS,
};

static int run_status(Arguments *arguments) {
    int form = 0;
    for (int key; (key = arguments_option(arguments)); form = key)
        if (form && form != key)
            arguments_refuse(arguments, "--json and --prometheus exclude each other");
    arguments_end(arguments);

    Connection connection;
    session_check(&connection,
                  connection_open(&connection, CONNECTION_ACTIVATE | CONNECTION_CONTROL));
    const Pb__DaemonStatus *status = session_status(&connection);
    if (form == OPTION_JSON)
        encode_line(&status->base);
    else if (!status->stored || !status->phases || !status->loop_lag || !status->timer_lateness)
        die("the daemon is older than this phasectl: restart it, or use --json");
    else if (form == OPTION_PROMETHEUS)
        status_print_metrics(status);
    else
        status_print(status);
    connection_close(&connection);
    return EXIT_SUCCESS;
}

const Command command_status = {
    .name = "status",
    .summary = "Show what the daemon is doing",
    .usage = "[--json | --prometheus]",
    .help = "Shows the daemon's process, places, jobs and queues, the time spent in each phase,\n"
            "and how late its loop and its timers have been. Exits with 125 if none is running.",
    .options = (const Option[]){{"json", OPTION_JSON, NULL, "Print one JSON object"},
                                {"prometheus", OPTION_PROMETHEUS, NULL,
                                 "Print metrics in Prometheus's text format"},
                                {0}},
    .run = run_status,
};

/* The connection ends when the daemon has stopped. */
static void wait_for_end(const Connection *connection) {
    poll(&(struct pollfd){.fd = connection->fd, .events = POLLRDHUP}, 1, -1);
}

static void tell_what_is_left(const Pb__Stopping *left) {
    if (left->running > 0)
        complain("%" PRIu64 " running %s on; the next daemon collects the results", left->running,
                 left->running == 1 ? "command goes" : "commands go");
    if (left->queued + left->waiting > 0)
        complain("%" PRIu64 " queued and %" PRIu64
                 " scheduled or waiting jobs stand still until the daemon starts again",
                 left->queued, left->waiting);
}

static int run_shutdown(Arguments *arguments) {
    arguments_end(arguments);

    Connection connection;
    Pb__Empty empty = PB__EMPTY__INIT;
    Pb__Reply *reply;
    int r = connection_open(&connection, CONNECTION_CONTROL);
    if (r >= 0)
        r = connection_ask(&connection, REQUEST(SHUTDOWN, shutdown, &empty), &reply);

    /* A daemon that hangs up first is stopping already, perhaps at another's request. */
    if (r == -ECONNREFUSED)
        complain("no daemon is running");
    else if (r != -ECONNRESET)
        session_check(&connection, r);
    if (r >= 0) {
        session_expect(reply, PB__REPLY__BODY_STOPPING);
        wait_for_end(&connection);
        tell_what_is_left(reply->stopping);
    }
    connection_close(&connection);
    return EXIT_SUCCESS;
}

const Command command_shutdown = {
    .name = "shutdown",
    .summary = "Stop the daemon",
    .usage = "",
    .help = "Stops the daemon, and returns when it has stopped. Its clients get an error.\n"
            "Stored commands that are running go on, and the others wait for the next daemon.\n"
            "Succeeds also if none is running.",
    .run = run_shutdown,
};
