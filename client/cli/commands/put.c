/* Storing messages for workers. */
#include "cli/await.h"
#include "cli/checks/calendar.h"
#include "cli/die.h"
#include "cli/input/each.h"
#include "cli/input/input.h"
#include "cli/jobs.h"

enum {
    OPTION_EACH = OPTION_LONG_ONLY,
    OPTION_WAIT,
    OPTION_AT,
};

typedef struct Stored {
    uint64_t first, count;
} Stored;

static void note_ids(phase_t *phase, const phase_event *event, void *context) {
    *(Stored *)context = (Stored){event->job, event->added};
}

static void read_queue(Arguments *arguments, phase_id put) {
    if (arguments_given(arguments, "queue"))
        return;
    const char *queue = arguments_operand(arguments, "a queue");
    if (!*queue)
        arguments_refuse(arguments, "the queue's name is empty");
    phase_set_queue(jobs_handle(), put, queue);
}

static void read_lines(const Arguments *arguments, phase_id put) {
    if (arguments_given(arguments, "name"))
        arguments_refuse(arguments, "the messages of --each cannot share one --name");

    Each each = each_read(arguments_value(arguments, "each"), arguments_given(arguments, "null"));
    if (each.longest_size > LIMIT_MESSAGE)
        each_refuse_longest(&each, "that is larger than a message's limit of 1 MiB");
    phase_set_inputs(jobs_handle(), put, each.inputs, each.count);
    each_free(&each);
}

static void read_messages(Arguments *arguments, phase_id put) {
    const char *data = arguments_optional(arguments);
    AUTO_BUFFER Buffer input = {0};

    arguments_end(arguments);
    if (arguments_given_once(arguments, "each")) {
        if (data)
            arguments_refuse(arguments, "put takes DATA or --each, not both");
        read_lines(arguments, put);
        return;
    }
    if (arguments_given(arguments, "null"))
        arguments_refuse(arguments, "-0 needs --each");

    struct iovec message = {(char *)data, data ? strlen(data) : 0};
    if (!data || strcmp(data, "-") == 0) {
        input_must_read(STDIN_FILENO, "standard input", LIMIT_MESSAGE, &input);
        message = (struct iovec){buffer_data(&input), buffer_size(&input)};
    }
    phase_set_inputs(jobs_handle(), put, &message, 1);
}

static int run_put(Arguments *arguments) {
    phase_t *phase = jobs_handle();
    Stored stored = {0};
    Calendar calendar;

    arguments_read(arguments);
    if (arguments_given_once(arguments, "at") && arguments_given(arguments, "in"))
        arguments_refuse(arguments, "--at with --in: there can be only one trigger");
    bool repeats = arguments_given(arguments, "every") || arguments_given(arguments, "cron");
    bool waits = arguments_given(arguments, "wait");
    if (repeats &&
        (waits || arguments_given(arguments, "at") || arguments_given(arguments, "each")))
        arguments_refuse(arguments, "a schedule takes no --at, --each or --wait");
    calendar_resolve(&calendar, arguments);
    while (calendar.at && arguments_given(arguments, "tz"))
        arguments_given(arguments, "tz")->option = NULL; /* the time becomes a delay */
    phase_id put = phase_put(phase, NULL, NULL, 0, waits ? note_ids : event_print_ids, &stored);
    jobs_require(put);
    if (!repeats) /* so that a bad option is refused before any input is read */
        arguments_apply(arguments, put);
    read_queue(arguments, put);
    read_messages(arguments, put);
    if (repeats) /* which makes a schedule of the put as it then is */
        arguments_apply(arguments, put);

    uint64_t now = clock_read(CLOCK_REALTIME); /* the input may have been long in coming */
    if (calendar.at > now)
        phase_set_delay(phase, put, (int64_t)(calendar.at - now));
    jobs_run();
    return stored.count > 0 ? await_results(stored.first, stored.count) : EXIT_SUCCESS;
}

COMMAND(put, GROUP_QUEUES) = {
    .name = "put",
    .summary = "Store a message for a worker",
    .usage = "[OPTION...] QUEUE [DATA]",
    .help = "Stores DATA, and prints its id once it is on disk. Without DATA, or with -, it reads\n"
            "standard input. The message stays until a worker has completed it; see 'phasectl\n"
            "work'.\n\n"
            "With --wait it prints the worker's result in place of the id, and exits as 'phasectl\n"
            "wait' does.\n\n"
            "With --every or --cron it adds a schedule that puts DATA each time, and --name and\n"
            "--replace concern that schedule.",
    .options =
        (const Option[]){
            {"each", OPTION_EACH, "FILE", "One message for each line; - is standard input"},
            {"null", '0', NULL, "The inputs of --each end with NUL, not newline"},
            {"wait", OPTION_WAIT, NULL, "Wait for the result, and print it"},
            {"at", OPTION_AT, "TIME", "Deliver it no sooner than 17:30, 'Fri 6pm'..."},
            LIBRARY_OPTIONS,
            {0},
        },
    .run = run_put,
    .takes = PHASE_FOR_PUT,
};
