/* Showing stored jobs. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/describe.h"
#include "cli/output/record.h"
#include "cli/output/table.h"
#include "common/duration.h"
#include "proto/limits.h"
#include "proto/reference.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    RECENT_RUNS = 10
};

enum {
    CELL_ID,
    CELL_STATE,
    CELL_NAME,
    CELL_QUEUE,
    CELL_RAN,
    CELL_COUNT
};

/* Its cells point into it. */
typedef struct Row {
    const char *cells[CELL_COUNT];
    Reference id;
    char state[48], schedule[LIMIT_NAME + 32];
    DurationText ran;
} Row;

static void fill_row(Row *row, const Pb__Record *record) {
    EnumName state = enum_name(&pb__state__descriptor, (int)record->state);
    bool last_run_failed = record->runs > 0 && record->exit_code != 0 && !record_has_ended(record);
    bool has_code = record->state == PB__STATE__STATE_FAILED && record->has_exit_code_case;

    row->id = reference_of(record->id);
    if (last_run_failed)
        snprintf(row->state, sizeof(row->state), "%s, last %d", state.text, record->exit_code);
    else
        snprintf(row->state, sizeof(row->state), has_code ? "%s %d" : "%s", state.text,
                 record->exit_code);
    row->ran = duration_format(record->ran_ns);
    row->cells[CELL_ID] = row->id.text;
    row->cells[CELL_STATE] = row->state;
    row->cells[CELL_NAME] = *record->name ? record->name : "-";
    if (record->schedule) {
        snprintf(row->schedule, sizeof(row->schedule), "%s%s(run of %" PRIu64 ")", record->name,
                 *record->name ? " " : "", record->schedule);
        row->cells[CELL_NAME] = row->schedule;
    }
    row->cells[CELL_QUEUE] = *record->queue ? record->queue : "-";
    row->cells[CELL_RAN] = record->ran_ns ? row->ran.text : "-";
}

static Colour state_colour(Pb__State state) {
    switch (state) {
    case PB__STATE__STATE_WAITING:
    case PB__STATE__STATE_QUEUED:
        return COLOUR_PLAIN;
    case PB__STATE__STATE_RUNNING:
        return COLOUR_CYAN;
    case PB__STATE__STATE_OK:
        return COLOUR_GREEN;
    case PB__STATE__STATE_CANCELLED:
    case PB__STATE__STATE_SKIPPED:
        return COLOUR_YELLOW;
    default:
        return COLOUR_RED;
    }
}

static void print_row(Table *table, const Pb__Record *record) {
    char *command = record_command(record);
    const char *remark = record->reason;
    Fault timed;
    Row row;

    if (record->next_at) {
        if (strncmp(remark, "in ", strlen("in ")) == 0) /* the delay as it was at the add */
            remark = "";
        uint64_t now = clock_read(CLOCK_REALTIME), left = MAX(record->next_at, now + 1) - now;
        fault_set(&timed, 0, "in %s%s%s", duration_format(roundup(left, NS_PER_S)).text,
                  *remark ? ": " : "", remark);
        remark = timed.message;
    }
    fill_row(&row, record);
    for (size_t i = 0; i < CELL_COUNT; i++)
        table_cell(table, row.cells[i],
                   i == CELL_STATE ? state_colour(record->state) : COLOUR_PLAIN);
    table_end_line(table, command, remark);
    free(command);
}

/* It starts as zeros. */
typedef struct Listing {
    Table table;
    Buffer page; /* records */
    Arena arena;
    bool has_headings;
} Listing;

/* Pages are printed as they come, so a later one may widen a column. */
static void take_record(phase_t *phase, const phase_event *event, void *context) {
    static Column columns[] = {
        {.heading = "ID"},
        {.heading = "STATE"},
        {.heading = "NAME", .elastic = true},
        {.heading = "QUEUE", .elastic = true},
        {.heading = "RAN"},
        {.heading = "COMMAND"},
        {0},
    };
    Listing *listing = context;
    const Pb__Record *record = event_details(event, &pb__record__descriptor, &listing->arena);
    Row row;

    if (!listing->table.columns)
        listing->table = table_start(columns);
    fill_row(&row, record);
    table_measure(&listing->table, row.cells);
    if (buffer_append(&listing->page, &record, sizeof(record)) < 0)
        must(NULL);
    if (event->more > 0)
        return;

    if (!listing->has_headings)
        table_print_headings(&listing->table);
    listing->has_headings = true;
    const Pb__Record **page = buffer_data(&listing->page);
    for (size_t i = 0; i < buffer_size(&listing->page) / sizeof(*page); i++)
        print_row(&listing->table, page[i]);
    must_flush();
    buffer_free(&listing->page);
    arena_free(&listing->arena);
}

static int run_list(Arguments *arguments) {
    Listing listing = {0};

    arguments_read(arguments);
    bool json = arguments_given(arguments, "json");
    phase_id job = phase_list(jobs_handle(), json ? event_print_json : take_record, &listing);
    arguments_apply(arguments, jobs_require(job));
    arguments_end(arguments);

    jobs_run();
    if (!listing.has_headings && !json && isatty(STDOUT_FILENO))
        puts("No jobs.");
    return EXIT_SUCCESS;
}

COMMAND(list, GROUP_LOOK) = {
    .name = "list",
    .summary = "List stored jobs",
    .usage = "[--queue QUEUE] [--state STATE,...] [--runs] [--json]",
    .help =
        "Prints a line for each stored job, oldest first, and says why each waiting one waits.\n"
        "The states are waiting, queued, running, ok, failed, timeout, cancelled, skipped\n"
        "and interrupted.",
    .options =
        (const Option[]){
            LIBRARY_OPTIONS,
            {"json", OPTION_JSON, NULL, "Print each job as a line of JSON"},
            {0},
        },
    .run = run_list,
    .takes = PHASE_FOR_LIST,
};

static void describe_record(phase_t *phase, const phase_event *event, void *runs) {
    AUTO_ARENA Arena arena = {0};
    Pb__Record *record = event_details(event, &pb__record__descriptor, &arena);
    char *command = record_command(record);
    ProtobufCBinaryData quoted = bytes_of_string(command);

    record->argv = &quoted;
    record->n_argv = record_is(record, "message") ? 0 : MIN(record->n_argv, 1); /* it has `data` */
    describe_message(&record->base, false);
    free(command);
    if (record->runs > 0) {
        putchar('\n');
        jobs_require(phase_list_runs(phase, record->id, RECENT_RUNS, take_record, runs));
    }
}

static int run_show(Arguments *arguments) {
    Listing runs = {0};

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
    .help = "Shows a job's state, command, policies and times, but never its environment.\n"
            "For a schedule it also shows the recent runs, and when the next is due.",
    .options = (const Option[]){{"json", OPTION_JSON, NULL, "Print one JSON object"}, {0}},
    .run = run_show,
};
