/* Commands about the daemon itself. None of them starts one. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/status.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    OPTION_PROMETHEUS,
};

static void print_status(phase_t *phase, const phase_event *event, void *arguments) {
    AUTO_ARENA Arena arena = {0};
    const Pb__DaemonStatus *status = event_details(event, &pb__daemon_status__descriptor, &arena);

    if (!status->stored || !status->phases || !status->loop_lag || !status->timer_lateness)
        die("the daemon is older than this phasectl: restart it, or use --json");
    if (arguments_given(arguments, "prometheus"))
        status_print_metrics(status);
    else
        status_print(status);
}

static int run_status(Arguments *arguments) {
    arguments_read(arguments);
    bool json = arguments_given(arguments, "json");
    if (json && arguments_given(arguments, "prometheus"))
        arguments_refuse(arguments, "--json and --prometheus exclude each other");
    arguments_end(arguments);

    jobs_require(
        phase_daemon_status(jobs_handle(), json ? event_print_json : print_status, arguments));
    jobs_run();
    return EXIT_SUCCESS;
}

COMMAND(status, GROUP_DAEMON) = {
    .name = "status",
    .summary = "Show what the daemon is doing",
    .usage = "[--json | --prometheus]",
    .help = "Shows the daemon's process, paths, jobs and queues, the time spent in each phase,\n"
            "and how late its loop and its timers have been. Exits with 125 if none is running.",
    .options = (const Option[]){{"json", OPTION_JSON, NULL, "Print one JSON object"},
                                {"prometheus", OPTION_PROMETHEUS, NULL,
                                 "Print metrics in Prometheus's text format"},
                                {0}},
    .run = run_status,
};

static void tell_what_is_left(phase_t *phase, const phase_event *event, void *context) {
    int64_t running = phase_number(event, "running"), queued = phase_number(event, "queued"),
            waiting = phase_number(event, "waiting");

    if (running > 0)
        complain("%" PRId64 " running %s on; the next daemon collects the results", running,
                 running == 1 ? "command goes" : "commands go");
    if (queued + waiting > 0)
        complain("%" PRId64 " queued and %" PRId64
                 " scheduled or waiting jobs stand still until the daemon starts again",
                 queued, waiting);
}

static void tell_failure(phase_t *phase, const phase_event *event, void *context) {
    if (event->error != ECONNREFUSED)
        die("%s", event->message);
    complain("no daemon is running");
}

static int run_shutdown(Arguments *arguments) {
    phase_t *phase = jobs_handle();

    arguments_end(arguments);
    phase_catch(phase, phase_shutdown(phase, tell_what_is_left, NULL), tell_failure);
    jobs_run();
    return EXIT_SUCCESS;
}

COMMAND(shutdown, GROUP_DAEMON) = {
    .name = "shutdown",
    .summary = "Stop the daemon",
    .usage = "",
    .help = "Stops the daemon, and returns when it has stopped. Its clients get an error.\n"
            "Stored commands that are running go on, and the others wait for the next daemon.\n"
            "Succeeds also if none is running.",
    .run = run_shutdown,
};
