/* Blocking a script until something happens. */
#include <inttypes.h>

#include "cli/await.h"
#include "cli/calendar.h"
#include "cli/die.h"
#include "cli/events.h"
#include "cli/session.h"
#include "cli/text.h"
#include "cli/trigger.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    OPTION_TIMEOUT,
    OPTION_COUNT,
    OPTION_FOLLOW,
    OPTION_QUEUE,
};

typedef struct Wait {
    Trigger trigger;
    char *queue;
    uint64_t timeout; /* 0 has no end */
    uint32_t count;   /* 0 if it was not given */
    bool follow, json;
} Wait;

static void read_options(Wait *wait, Arguments *arguments) {
    for (int key; (key = arguments_option(arguments));) {
        if (key == OPTION_JSON) {
            wait->json = true;
        } else if (key == OPTION_FOLLOW) {
            wait->follow = true;
        } else if (key == OPTION_COUNT) {
            wait->count = arguments_number(arguments, "--count", UINT32_MAX);
        } else if (key == OPTION_TIMEOUT) {
            wait->timeout = arguments_timeout(arguments);
        } else if (key == OPTION_QUEUE) {
            if (wait->queue)
                arguments_refuse(arguments, "wait takes only one --queue");
            wait->queue = arguments_text(arguments, "--queue");
        } else {
            trigger_read_option(&wait->trigger, arguments, key);
        }
    }
}

/* A program gets the exact bytes, and a terminal gets them escaped. */
static void print_line(ProtobufCBinaryData text) {
    size_t size = text.len - (text.len > 0 && text.data[text.len - 1] == '\n');
    if (size > 0 && isatty(STDOUT_FILENO))
        text_print(stdout, text.data, size, TEXT_WHOLE);
    else if (size > 0)
        fwrite(text.data, 1, size, stdout);
    putchar('\n');
}

/* A trigger that repeats prints a line for each firing, for a `while read` loop. */
static void print_firing(const Trigger *trigger, const Pb__Event *event, uint64_t *beats) {
    if (!trigger->repeats || event->status != PB__STATUS__STATUS_OK)
        return;
    if (event->missed_changes)
        complain("some changes were missed");
    for (size_t i = 0; i < event->n_ids; i++) {
        if (trigger->job.kind_case == PB__JOB__KIND_ON)
            print_line(event->data);
        else if (trigger->job.kind_case == PB__JOB__KIND_WATCH)
            print_line(event->path);
        else
            printf("%" PRIu64 "\n", *beats += 1 + event->missed);
    }
}

static int wait_for_trigger(Wait *wait) {
    Trigger *trigger = &wait->trigger;
    EventPrinter printer = {.json = true};
    Connection connection;
    const Pb__Event *event;
    uint64_t beats = 0;

    if (trigger->job.kind_case == PB__JOB__KIND_WATCH) /* to the daemon it is no trigger */
        trigger->watch.has_editor_files_case = PB__WATCH__HAS_EDITOR_FILES_EDITOR_FILES;
    if (trigger->repeats && !wait->follow)
        trigger_set_count(trigger, wait->count ?: 1);
    if (wait->timeout) {
        trigger->job.has_timeout_case = PB__JOB__HAS_TIMEOUT_TIMEOUT_NS;
        trigger->job.timeout_ns = wait->timeout;
    }
    session_start_job(&connection, &trigger->job);
    do {
        event = session_event(&connection);
        if (wait->json)
            events_print(&printer, event);
        else
            print_firing(trigger, event, &beats);
    } while (!event->last);

    must_flush();
    int status = session_outcome(event);
    connection_close(&connection);
    return status;
}

static int wait_for_stored(const Wait *wait, Arguments *arguments) {
    Awaited awaited = {.queue = wait->queue, .timeout = wait->timeout, .json = wait->json};

    awaited.jobs = arguments_rest(arguments, &awaited.job_count);
    if (!awaited.queue && awaited.job_count == 0)
        arguments_refuse(arguments, "wait needs a trigger, such as --in 5s, a job or a --queue");
    if (wait->follow || wait->count)
        arguments_refuse(arguments, "--count and --follow need a trigger");
    return await_stored(&awaited);
}

static int run_wait(Arguments *arguments) {
    Wait wait = {0};

    read_options(&wait, arguments);
    trigger_finish(&wait.trigger, arguments);
    if (wait.trigger.option || wait.queue)
        arguments_end(arguments);
    if (wait.trigger.option && wait.queue)
        arguments_refuse(arguments, "wait takes --queue or %s, not both", wait.trigger.option);
    if (!wait.trigger.option)
        return wait_for_stored(&wait, arguments);
    if (wait.follow && wait.count)
        arguments_refuse(arguments, "--follow has no end, so it takes no --count");
    if (!wait.trigger.repeats && (wait.follow || wait.count > 1))
        arguments_refuse(arguments, "%s fires once, so it takes no %s", wait.trigger.option,
                         wait.follow ? "--follow" : "--count");
    calendar_exit_if_dry(&wait.trigger);
    return wait_for_trigger(&wait);
}

const Command command_wait = {
    .name = "wait",
    .summary = "Wait for jobs, a queue, a time, a file, a port, a process or an event",
    .usage = "JOB... | --queue QUEUE | TRIGGER [--count N | --follow]",
    .help = "Returns when the jobs have ended, the queue is empty or the trigger fires.\n"
            "Triggers that repeat print a line each time: the path for --watch, the data for\n"
            "--on, the beat's number for --every and --cron.\n\n"
            "Exits with the command's own status for one job, and with 1 if one of several or\n"
            "of the queue did not end ok, or if the trigger fails. After the timeout it exits\n"
            "with 124, and cancels nothing.",
    .options =
        (const Option[]){
            {"queue", OPTION_QUEUE, "QUEUE", "Until it has no job left"},
            TRIGGER_OPTIONS,
            {"count", OPTION_COUNT, "N", "Return after N firings"},
            {"follow", OPTION_FOLLOW, NULL, "Go on until interrupted"},
            {"timeout", OPTION_TIMEOUT, "DURATION", "Give up after that long in all"},
            {"json", OPTION_JSON, NULL, "Print each job or event as a line of JSON"},
            {0},
        },
    .run = run_wait,
};
