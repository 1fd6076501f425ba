/* Showing stored jobs. */
#include <inttypes.h>

#include "cli/checks/since.h"
#include "cli/command.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/describe.h"
#include "cli/output/job_table.h"
#include "cli/output/record.h"
#include "cli/output/remark.h"
#include "common/clock.h"
#include "common/duration.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    RECENT_RUNS = 10
};

/* libphase reads only a duration, since it has no calendar. */
static uint64_t take_since(const Arguments *arguments) {
    const char *text = arguments_value(arguments, "since");

    while (arguments_given(arguments, "since"))
        arguments_given(arguments, "since")->option = NULL;
    return text ? since_resolve(arguments, text) : 0;
}

static void tell_if_failing(phase_t *phase, const phase_event *event, void *context) {
    AUTO_ARENA Arena arena = {0};

    if (!phase_number(event, "failing"))
        return;
    const Pb__Record *record = event_details(event, &pb__record__descriptor, &arena);
    bool named = *record->name;
    Remark remark = remark_on(record);

    if (record->state == PB__STATE__STATE_RUNNING)
        snprintf(remark.text, sizeof(remark.text),
                 "it crashed, and attempt %" PRIu32 " has run for less than a minute",
                 record->attempt);
    complain("service %" PRIu64 "%s%s%s is failing: %s", record->id, named ? " (" : "",
             record->name, named ? ")" : "", remark.text);
}

/* A service never ends for a crash, so no list of failures has it. */
static void tell_of_failing_services(const char *queue) {
    phase_t *phase = jobs_handle();
    phase_id job = jobs_require(phase_list(phase, tell_if_failing, NULL));

    phase_set_most_waiting(phase, job, 1);
    if (queue)
        phase_set_option(phase, job, "queue", queue);
    must_flush();
    jobs_run();
}

static int run_list(Arguments *arguments) {
    JobTable table = {0};

    arguments_read(arguments);
    bool json = arguments_given(arguments, "json");
    bool wants_failures = arguments_given(arguments, "failed");
    const char *queue = arguments_value(arguments, "queue");
    uint64_t since = take_since(arguments);
    phase_id job = phase_list(jobs_handle(), json ? event_print_json : job_table_take, &table);
    phase_set_since(jobs_handle(), jobs_require(job), (int64_t)since);
    arguments_apply(arguments, job);
    arguments_end(arguments);

    jobs_run();
    if (!table.has_headings && !json && isatty(STDOUT_FILENO))
        puts("No jobs.");
    if (wants_failures)
        tell_of_failing_services(queue);
    return EXIT_SUCCESS;
}

COMMAND(list, GROUP_LOOK) = {
    .name = "list",
    .summary = "List jobs, or those that failed",
    .usage = "[OPTION...]",
    .help = "Prints a line for each stored job, oldest first, and says why it waits or why it\n"
            "failed. The states are waiting, queued, running, ok, failed, timeout, cancelled,\n"
            "skipped and interrupted. What failed last night, runs of schedules included:\n\n"
            "  phasectl list --failed --since 'yesterday 18:00'",
    .options =
        (const Option[]){
            LIBRARY_OPTIONS,
            {"json", OPTION_JSON, NULL, "Print each job as a line of JSON"},
            {0},
        },
    .run = run_list,
    .takes = PHASE_FOR_LIST,
};

static void print_line(const char *text) {
    text_print(stdout, text, strlen(text), TEXT_WHOLE);
    putchar('\n');
}

static DurationText time_since(uint64_t at) {
    uint64_t now = clock_read(CLOCK_REALTIME);
    return duration_format(roundup(now - MIN(at, now - 1), NS_PER_S));
}

/* How it is, since when and why, before the details. */
static void print_summary(const Pb__Record *record) {
    EnumName state = enum_name(&pb__state__descriptor, (int)record->state);
    Remark remark = remark_on(record);

    text_colour(COLOUR_BOLD);
    printf("Job %" PRIu64 " ", record->id);
    if (record->hook_of)
        printf("(hook of %" PRIu64 ") ", record->hook_of);
    if (record_has_ended(record))
        printf("%s, %s ago", record_ending(record, record->state).text,
               time_since(record->ended_at).text);
    else
        printf("is %s", record->paused ? "paused" : state.text);
    text_colour(COLOUR_PLAIN);
    putchar('\n');

    const char *why = record_has_ended(record) ? record->reason : remark.text;
    if (*why)
        print_line(why);
    bool has_failed = state_is_failure(record->state) || remark.tells_of_failure;
    if (has_failed && record->started_at && !record->log_expired)
        printf("For its output: phasectl log %" PRIu64 "\n", record->id);
    putchar('\n');
}

static void describe_record(phase_t *phase, const phase_event *event, void *runs) {
    AUTO_ARENA Arena arena = {0};
    Pb__Record *record = event_details(event, &pb__record__descriptor, &arena);
    bool for_person = isatty(STDOUT_FILENO);
    char *command = for_person ? record_command(record) : record_argv(record);
    ProtobufCBinaryData quoted = bytes_of_string(command);

    if (for_person)
        print_summary(record);
    record->argv = &quoted;
    record->n_argv = record_is(record, "message") ? 0 : MIN(record->n_argv, 1); /* it has `data` */
    describe_message(&record->base, false);
    free(command);
    if (record->runs > 0) {
        putchar('\n');
        jobs_require(phase_list_runs(phase, record->id, RECENT_RUNS, job_table_take, runs));
    }
}

static int run_show(Arguments *arguments) {
    JobTable runs = {0};

    arguments_read(arguments);
    const char *job = arguments_operand(arguments, "a job's id or name");
    arguments_end(arguments);

    bool json = arguments_given(arguments, "json");
    jobs_require(phase_show(jobs_handle(), job, json ? event_print_json : describe_record, &runs));
    jobs_run();
    return EXIT_SUCCESS;
}

COMMAND(show, GROUP_LOOK) = {
    .name = "show",
    .summary = "Show all about one job",
    .usage = "[--json] JOB",
    .help = "Shows a job's state, command, policies and times, but no inherited variable.\n"
            "For a schedule it also shows the recent runs, and when the next is due.",
    .options = (const Option[]){{"json", OPTION_JSON, NULL, "Print one JSON object"}, {0}},
    .run = run_show,
};
