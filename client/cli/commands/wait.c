/* Blocking a script until something happens. */
#include <inttypes.h>

#include "cli/await.h"
#include "cli/checks/calendar.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/text.h"
#include "common/duration.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    OPTION_FOLLOW,
    OPTION_QUEUE,
};

typedef struct Wait {
    bool repeats, json;
    uint64_t seq, beats;
    int status;
} Wait;

/* A program gets the exact bytes, and a terminal gets them escaped. */
static void print_line(const char *text, size_t size) {
    if (size > 0 && text[size - 1] == '\n')
        size--;
    if (isatty(STDOUT_FILENO))
        text_print(stdout, text, size, TEXT_WHOLE);
    else
        fwrite(text, 1, size, stdout);
    putchar('\n');
}

static void print_json(phase_t *phase, phase_event event, Wait *wait) {
    event.seq = ++wait->seq;
    event_print_json(phase, &event, NULL);
}

/* A trigger that repeats prints a line for each firing, for a `while read` loop. */
static void print_firing(phase_t *phase, const phase_event *event, void *context) {
    Wait *wait = context;

    if (wait->json)
        print_json(phase, *event, wait);
    if (wait->json || !wait->repeats)
        return;
    if (event->missed_changes)
        complain("some changes were missed");
    if (event->data)
        print_line(event->data, event->size);
    else if (event->path)
        print_line(event->path, strlen(event->path));
    else
        printf("%" PRIu64 "\n", wait->beats += 1 + event->missed);
}

static void take_failure(phase_t *phase, const phase_event *event, void *context) {
    Wait *wait = context;

    event_require_start(event);
    if (wait->json)
        print_json(phase, *event, wait);
    must_flush();
    wait->status = event_outcome(event);
}

static int wait_for_trigger(Arguments *arguments, const phase_option *trigger) {
    Wait wait = {.repeats = trigger->flags & PHASE_OPTION_REPEATS,
                 .json = arguments_given(arguments, "json")};
    bool follows = arguments_given(arguments, "follow");
    phase_t *phase = jobs_handle();
    Calendar calendar;

    calendar_resolve(&calendar, arguments);
    phase_id job = phase_trigger(phase, print_firing, &wait);
    phase_catch(phase, job, take_failure);
    if (!follows)
        phase_set_option(phase, job, "count", "1");
    arguments_apply(arguments, job);
    arguments_end(arguments);
    if (arguments_given(arguments, "queue"))
        arguments_refuse(arguments, "wait takes --queue or --%s, not both", trigger->name);
    if (follows && arguments_given(arguments, "count"))
        arguments_refuse(arguments, "--follow has no end, so it takes no --count");
    if (follows && !wait.repeats)
        arguments_refuse(arguments, "--%s fires once, so it takes no --follow", trigger->name);
    calendar_exit_if_dry(&calendar, arguments);
    jobs_follow();
    return wait.status;
}

/* Of the options of a trigger, only the timeout has a meaning without one. */
static uint64_t read_timeout(const Arguments *arguments) {
    const phase_option *row;
    const Given *given = arguments_given(arguments, "timeout");
    uint64_t timeout = 0;
    Calendar calendar;
    Fault fault;

    calendar_resolve(&calendar, arguments);
    if (arguments_given(arguments, "follow") || arguments_given(arguments, "count"))
        arguments_refuse(arguments, "--count and --follow need a trigger");
    for (size_t i = 0; (row = phase_option_at(i)); i++)
        if (row->commands == (PHASE_FOR_EXEC | PHASE_FOR_TRIGGER) &&
            arguments_given(arguments, row->name))
            arguments_refuse(arguments, "--%s needs --watch", row->name);
    if (given && duration_parse(given->text, &timeout, &fault) < 0)
        arguments_refuse(arguments, "--timeout: %s", fault.message);
    if (given && timeout == 0)
        arguments_refuse(arguments, "--timeout must be longer than zero");
    return timeout;
}

static int run_wait(Arguments *arguments) {
    size_t count;

    for (int key, queues = 0; (key = arguments_option(arguments));)
        if (key == OPTION_QUEUE && ++queues > 1)
            arguments_refuse(arguments, "wait takes only one --queue");
    if (arguments_trigger(arguments))
        return wait_for_trigger(arguments, arguments_trigger(arguments));

    const char *queue = arguments_value(arguments, "queue");
    char **jobs = arguments_rest(arguments, &count);
    bool json = arguments_given(arguments, "json");
    uint64_t timeout = read_timeout(arguments);
    if (queue) {
        arguments_end(arguments);
        return await_queue(queue, timeout, json);
    }
    if (count == 0)
        arguments_refuse(arguments, "wait needs a trigger, such as --in 5s, a job or a --queue");
    return await_jobs(jobs, count, timeout, json);
}

COMMAND(wait, GROUP_RUN) = {
    .name = "wait",
    .summary = "Wait for jobs, a queue, a time, a file, a port, a process or an event",
    .usage = "JOB... | --queue QUEUE | TRIGGER [--count N | --follow]",
    .help = "Returns when the jobs have ended, the queue is empty or the trigger fires.\n"
            "Triggers that repeat print a line each time: the path for --watch, the data for\n"
            "--on, and a running count for --every and --cron.\n\n"
            "Exits with the command's own status for one job, and with 1 if one of several or\n"
            "of the queue did not end ok, or if the trigger fails. After the timeout it exits\n"
            "with 124, and cancels nothing.",
    .options =
        (const Option[]){
            {"queue", OPTION_QUEUE, "QUEUE", "Wait until that queue has no job left"},
            LIBRARY_OPTIONS,
            {"follow", OPTION_FOLLOW, NULL, "Go on until interrupted"},
            DRY_RUN_OPTIONS("Only print the next five times"),
            {"json", OPTION_JSON, NULL, "Print each job or event as a line of JSON"},
            {0},
        },
    .run = run_wait,
    .takes = PHASE_FOR_TRIGGER,
};
