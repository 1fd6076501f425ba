/* Printing a stored job's output. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/events.h"
#include "cli/output/record.h"
#include "proto/limits.h"

enum {
    OPTION_ATTEMPT = OPTION_LONG_ONLY,
    OPTION_JSON,
};

typedef struct Printing {
    bool json;
    EventPrinter events;
    int status;
} Printing;

/* Each stream is flushed before the other is written, since they may be the same file. */
static void print_part(phase_t *phase, const phase_event *event, void *context) {
    AUTO_ARENA Arena arena = {0};
    Printing *printing = context;

    switch (event->part) {
    case PHASE_PART_RECORD:
        if (printing->json && strcmp(phase_text(event, "kind"), "plan") != 0)
            die("--json is for a stored plan");
        break;
    case PHASE_PART_OUTPUT:
        if (fwrite(event->data, 1, event->size, stdout) < event->size)
            must_flush();
        break;
    case PHASE_PART_ERRORS:
        must_flush();
        if (fwrite(event->data, 1, event->size, stderr) < event->size || fflush(stderr) != 0)
            die("cannot write to standard error: %s", strerror(errno));
        break;
    case PHASE_PART_ATTEMPT:
        if (isatty(STDERR_FILENO))
            complain("attempt %" PRIu32, event->attempt);
        break;
    case PHASE_PART_RESULT:
        if (!record_print_result(event_details(event, &pb__record__descriptor, &arena)))
            printing->status = EXIT_FAILURE;
        break;
    case PHASE_PART_EVENT:
        if (printing->json)
            event_print_json(phase, event, NULL);
        else
            events_draw(&printing->events, event);
        break;
    default:
        complain("%s", event->message);
        if (event->cut)
            printing->status = EXIT_FAILURE;
    }
}

static int run_log(Arguments *arguments) {
    uint32_t attempt = 0;

    for (int key; (key = arguments_option(arguments));)
        if (key == OPTION_ATTEMPT)
            attempt = arguments_number(arguments, "--attempt", UINT32_MAX);
    const char *job = arguments_operand(arguments, "a job's id or name");
    arguments_end(arguments);

    Printing printing = {.json = arguments_given(arguments, "json")};
    bool follows = arguments_given(arguments, "follow");
    if (follows)
        phase_ride_through(jobs_handle(), LIMIT_ABSENCE, jobs_tell_loss, NULL);
    jobs_require(phase_log(jobs_handle(), job, attempt, follows, print_part, &printing));
    jobs_follow();
    return printing.status;
}

COMMAND(log, GROUP_LOOK) = {
    .name = "log",
    .summary = "Print a job's output",
    .usage = "[-f] [--attempt N] [--json] JOB",
    .help = "Prints what the job's last attempt has written, byte for byte: its standard output\n"
            "on standard output, and its standard error on standard error. For a stored plan,\n"
            "prints its events; for a schedule, its latest run, and with -f those that follow;\n"
            "for a message, its worker's result.\n\n"
            "Exits with 1 if the log was cut or is missing.",
    .options =
        (const Option[]){
            {"follow", 'f', NULL, "Print every attempt, and go on until the job has ended"},
            {"attempt", OPTION_ATTEMPT, "N", "That attempt, counted from 1; with -f, from it on"},
            {"json", OPTION_JSON, NULL, "Print a plan's events as lines of JSON"},
            {0},
        },
    .run = run_log,
};
