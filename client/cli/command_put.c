/* Storing messages for workers. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/await.h"
#include "cli/die.h"
#include "cli/each.h"
#include "cli/input.h"
#include "cli/policy.h"
#include "cli/record.h"
#include "cli/trigger.h"
#include "proto/limits.h"

enum {
    OPTION_EACH = OPTION_LONG_ONLY,
    OPTION_WAIT,
};

typedef struct Posting {
    Pb__Put put;
    const char *data, *each_path;
    uint64_t at; /* on the wall clock; 0 without --at */
    bool nul_separated, waits;
} Posting;

static void take_policy(Pb__Put *put, const Pb__Exec *policy) {
    put->queue = policy->queue;
    put->name = policy->name;
    put->replace = policy->replace;
    put->priority = policy->priority;
    put->retry = policy->retry;
    put->timeout_ns = policy->timeout_ns;
    put->backoff_ns = policy->backoff_ns;
    if (policy->has_timeout_case)
        put->has_timeout_case = PB__PUT__HAS_TIMEOUT_TIMEOUT_NS;
    if (policy->has_backoff_case)
        put->has_backoff_case = PB__PUT__HAS_BACKOFF_BACKOFF_NS;
}

static void read_options(Posting *posting, Arguments *arguments) {
    Pb__Exec policy = PB__EXEC__INIT;
    Trigger trigger = {0};

    for (int key; (key = arguments_option(arguments));) {
        if (key == OPTION_EACH && posting->each_path)
            arguments_refuse(arguments, "--each is given twice");
        else if (key == OPTION_EACH)
            posting->each_path = arguments_text(arguments, "--each");
        else if (key == '0')
            posting->nul_separated = true;
        else if (key == OPTION_WAIT)
            posting->waits = true;
        else if (!trigger_read_option(&trigger, arguments, key))
            policy_read_option(&policy, arguments, key);
        if (key == POLICY_RETRY)
            posting->put.has_retry_case = PB__PUT__HAS_RETRY_RETRY;
    }
    policy_finish(&policy, arguments);
    trigger_finish(&trigger, arguments);
    take_policy(&posting->put, &policy);
    if (trigger.timer.when_case == PB__TIMER__WHEN_AFTER_NS)
        posting->put.delay_ns = trigger.timer.after_ns;
    posting->at = trigger.calendar.at;
}

static void read_posting(Posting *posting, Arguments *arguments) {
    *posting = (Posting){.put = PB__PUT__INIT};

    read_options(posting, arguments);
    if (!*posting->put.queue)
        posting->put.queue = (char *)arguments_operand(arguments, "a queue");
    posting->data = arguments_optional(arguments);
    arguments_end(arguments);
    if (!*posting->put.queue)
        arguments_refuse(arguments, "the queue's name is empty");
    if (posting->each_path && posting->data)
        arguments_refuse(arguments, "put takes DATA or --each, not both");
    if (posting->each_path && *posting->put.name)
        arguments_refuse(arguments, "the messages of --each cannot share one --name");
    if (!posting->each_path && posting->nul_separated)
        arguments_refuse(arguments, "-0 needs --each");
}

static Each read_lines(const Posting *posting) {
    Each each = each_read(posting->each_path, posting->nul_separated);

    if (each.longest_size > LIMIT_MESSAGE)
        each_refuse_longest(&each, "that is larger than a message's limit of 1 MiB");
    return each;
}

static Each read_messages(const Posting *posting) {
    if (posting->each_path)
        return read_lines(posting);

    Each one = {.inputs = must(malloc(sizeof(*one.inputs))), .count = 1};
    if (posting->data && strcmp(posting->data, "-") != 0) {
        one.inputs[0] = bytes_of_string(posting->data);
    } else {
        input_must_read(STDIN_FILENO, "standard input", LIMIT_MESSAGE, &one.text);
        one.inputs[0] = bytes_of(buffer_data(&one.text), buffer_size(&one.text));
    }
    return one;
}

static int await_results(uint64_t first, size_t count) {
    Awaited awaited = {
        .jobs = must(calloc(count, sizeof(char *))), .job_count = count, .are_messages = true};
    Connection connection;

    for (size_t i = 0; i < count; i++)
        if (asprintf(&awaited.jobs[i], "%" PRIu64, first + i) < 0)
            must(NULL);
    int status = await_stored(&awaited);

    session_open(&connection);
    for (size_t i = 0; i < count; i++) {
        bool whole = record_print_result(record_fetch(&connection, awaited.jobs[i]));
        if (!whole && status == EXIT_SUCCESS)
            status = EXIT_FAILURE;
        free(awaited.jobs[i]);
    }
    connection_close(&connection);
    free(awaited.jobs);
    return status;
}

static int run_put(Arguments *arguments) {
    Posting posting;
    Connection connection;

    read_posting(&posting, arguments);
    Each messages = read_messages(&posting);
    posting.put.messages = messages.inputs;
    posting.put.n_messages = messages.count;
    uint64_t now = clock_read(CLOCK_REALTIME); /* the input may have been long in coming */
    if (posting.at > now)
        posting.put.delay_ns = posting.at - now;

    session_start_job(&connection, JOB(PUT, put, &posting.put));
    const Pb__Event *event = session_answer(&connection);
    uint64_t first = event->job, count = event->added;
    connection_close(&connection);
    each_free(&messages);

    if (posting.waits && count > 0)
        return await_results(first, (size_t)count);
    for (uint64_t i = 0; i < count; i++)
        printf("%" PRIu64 "\n", first + i);
    return EXIT_SUCCESS;
}

const Command command_put = {
    .name = "put",
    .summary = "Store a message for a worker",
    .usage = "[OPTION...] QUEUE [DATA]",
    .help = "Stores DATA, and prints its id once it is on disk. Without DATA, or with -, it reads\n"
            "standard input. The message stays until a worker has completed it; see 'phasectl\n"
            "work'.\n\n"
            "With --wait it prints the worker's result in place of the id, and exits as 'phasectl\n"
            "wait' does.",
    .options =
        (const Option[]){
            {"each", OPTION_EACH, "FILE", "One message for each line; - is standard input"},
            {"null", '0', NULL, "The inputs of --each end with NULs, and are exact"},
            {"wait", OPTION_WAIT, NULL, "Wait for the result, and print it"},
            {"in", TRIGGER_IN, "DURATION", "Deliver it no sooner than that"},
            {"at", TRIGGER_AT, "TIME", "Or than 17:30, 'Fri 6pm', '2027-03-01 08:00'..."},
            {"tz", TRIGGER_TZ, "ZONE", "The time zone of --at, such as Europe/Berlin"},
            {"queue", POLICY_QUEUE, "QUEUE", "In place of the first operand"},
            {"name", POLICY_NAME, "NAME", "Serves wherever its id does"},
            {"replace", POLICY_REPLACE, NULL, "Cancel a different message that has that name"},
            {"priority", POLICY_PRIORITY, "N", "Higher goes first; 0 by default"},
            {"timeout", POLICY_TIMEOUT, "DURATION", "Take it from a worker after that long"},
            {"retry", POLICY_RETRY, "N", "Further attempts, unless one ends ok; 3 by default"},
            {"backoff", POLICY_BACKOFF, "DURATION",
             "Before the first retry, then doubled; 1s by default"},
            {0},
        },
    .run = run_put,
};
