/* Showing stored jobs. */
#include <inttypes.h>

#include "cli/describe.h"
#include "cli/die.h"
#include "cli/encode.h"
#include "cli/record.h"
#include "cli/table.h"
#include "common/duration.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    OPTION_QUEUE,
    OPTION_STATE,
    OPTION_RUNS,
};

enum {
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
    snprintf(row->state, sizeof(row->state),
             last_run_failed ? "%s, last %d"
             : has_code      ? "%s %d"
                             : "%s",
             state.text, record->exit_code);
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

/* Pages are printed as they come, so a later one may widen a column. */
static void print_page(Table *table, const Pb__Event *page, bool first) {
    for (size_t i = 0; i < page->n_records; i++) {
        Row row;
        fill_row(&row, page->records[i]);
        table_measure(table, row.cells);
    }
    if (first && page->n_records > 0)
        table_print_headings(table);
    for (size_t i = 0; i < page->n_records; i++)
        print_row(table, page->records[i]);
}

/* Prints the listing that has been asked for, and returns how many jobs it had. */
static size_t print_listing(Connection *connection, bool json) {
    Column columns[] = {
        {.heading = "ID"},
        {.heading = "STATE"},
        {.heading = "NAME", .elastic = true},
        {.heading = "QUEUE", .elastic = true},
        {.heading = "RAN"},
        {.heading = "COMMAND"},
        {0},
    };
    Table table = table_start(columns);
    const Pb__Event *page;
    size_t count = 0;

    do {
        page = session_answer(connection);
        for (size_t i = 0; json && i < page->n_records; i++)
            encode_line(&page->records[i]->base);
        if (!json)
            print_page(&table, page, count == 0);
        count += page->n_records;
    } while (!page->last);
    return count;
}

static int run_list(Arguments *arguments) {
    const char *queue = NULL;
    unsigned states = 0;
    bool json = false, with_runs = false;

    for (int key; (key = arguments_option(arguments));) {
        if (key == OPTION_JSON)
            json = true;
        else if (key == OPTION_RUNS)
            with_runs = true;
        else if (key == OPTION_QUEUE)
            queue = arguments_text(arguments, "--queue");
        else
            states |= states_read(arguments);
    }
    arguments_end(arguments);

    Connection connection;
    session_open(&connection);
    records_request(&connection, queue, states, with_runs);
    if (print_listing(&connection, json) == 0 && !json && isatty(STDOUT_FILENO))
        puts("No jobs.");
    connection_close(&connection);
    return EXIT_SUCCESS;
}

const Command command_list = {
    .name = "list",
    .summary = "List stored jobs",
    .usage = "[--queue QUEUE] [--state STATE,...] [--runs] [--json]",
    .help =
        "Prints a line for each stored job, oldest first, and says why each waiting one waits.\n"
        "The states are waiting, queued, running, ok, failed, timeout, cancelled, skipped\n"
        "and interrupted.",
    .options =
        (const Option[]){
            {"queue", OPTION_QUEUE, "QUEUE", "Only the jobs of that queue"},
            {"state", OPTION_STATE, "STATE,...", "Only the jobs in those states"},
            {"runs", OPTION_RUNS, NULL, "Also each run of a schedule"},
            {"json", OPTION_JSON, NULL, "Print each job as a line of JSON"},
            {0},
        },
    .run = run_list,
};

static void describe_record(Pb__Record record) {
    char *command = record_command(&record);
    ProtobufCBinaryData quoted = bytes_of_string(command);

    record.argv = &quoted;
    record.n_argv = record_is(&record, "message") ? 0 : MIN(record.n_argv, 1); /* it has `data` */
    describe_message(&record.base, false);
    free(command);
}

static int run_show(Arguments *arguments) {
    Connection connection;
    bool json = false;

    while (arguments_option(arguments) == OPTION_JSON)
        json = true;
    const char *job = arguments_operand(arguments, "a job's id or name");
    arguments_end(arguments);

    session_open(&connection);
    const Pb__Record *record = record_fetch(&connection, job);
    if (json)
        encode_line(&record->base);
    else
        describe_record(*record);
    if (!json && record->runs > 0) {
        putchar('\n');
        runs_request(&connection, record->id, 0, RECENT_RUNS);
        print_listing(&connection, false);
    }
    connection_close(&connection);
    return EXIT_SUCCESS;
}

const Command command_show = {
    .name = "show",
    .summary = "Show all about one job",
    .usage = "[--json] JOB",
    .help = "Shows a job's state, command, policies and times, but never its environment.\n"
            "For a schedule it also shows the recent runs, and when the next is due.",
    .options = (const Option[]){{"json", OPTION_JSON, NULL, "Print one JSON object"}, {0}},
    .run = run_show,
};
