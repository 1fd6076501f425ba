#include "cli/output/job_table.h"

#include <inttypes.h>

#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/record.h"
#include "cli/output/remark.h"
#include "cli/output/sweep.h"
#include "common/duration.h"
#include "proto/limits.h"
#include "proto/reference.h"

enum {
    CELL_ID,
    CELL_STATE,
    CELL_NAME,
    CELL_QUEUE,
    CELL_RAN,
    CELL_STARTED,
    CELL_COUNT
};

/* Its cells point into it. */
typedef struct Row {
    const char *cells[CELL_COUNT];
    Reference id;
    char state[48], name[LIMIT_NAME + 32];
    DurationText ran;
    TimeText started;
} Row;

static bool is_on_terminal(const Table *table) {
    return table->line_width != TEXT_WHOLE;
}

static void fill_state(Row *row, const Pb__Record *record) {
    EnumName state = enum_name(&pb__state__descriptor, (int)record->state);

    if (record->state == PB__STATE__STATE_FAILED && record->has_exit_code_case)
        snprintf(row->state, sizeof(row->state), "%s %d", state.text, record->exit_code);
    else
        snprintf(row->state, sizeof(row->state), "%s", record->paused ? "paused" : state.text);
}

static void fill_name(Row *row, const Pb__Record *record, bool brief) {
    bool named = *record->name;

    if (record->hook_of)
        snprintf(row->name, sizeof(row->name), "hook of %" PRIu64, record->hook_of);
    else if (record->schedule && !(brief && named))
        snprintf(row->name, sizeof(row->name), "%s%s(run of %" PRIu64 ")", record->name,
                 named ? " " : "", record->schedule);
    else
        snprintf(row->name, sizeof(row->name), "%s", named ? record->name : "-");
}

static void fill_row(Row *row, const Pb__Record *record, bool brief) {
    fill_state(row, record);
    fill_name(row, record, brief);
    row->id = reference_of(record->id);
    row->ran = duration_format(brief ? roundup(record->ran_ns, NS_PER_MS) : record->ran_ns);
    row->started = brief ? time_brief(record->started_at) : time_local(record->started_at);
    row->cells[CELL_ID] = row->id.text;
    row->cells[CELL_STATE] = row->state;
    row->cells[CELL_NAME] = row->name;
    row->cells[CELL_QUEUE] = *record->queue ? record->queue : "-";
    row->cells[CELL_RAN] = record->ran_ns ? row->ran.text : "-";
    row->cells[CELL_STARTED] = record->started_at ? row->started.text : "-";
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

static void print_row(Table *table, const Pb__Record *record, const char *command,
                      const Sweep *sweep) {
    Remark remark = remark_on(record);
    Row row;

    fill_row(&row, record, is_on_terminal(table));
    for (size_t i = 0; i < CELL_COUNT; i++) {
        Colour colour = record->paused ? COLOUR_YELLOW : state_colour(record->state);
        table_cell(table, row.cells[i], i == CELL_STATE ? colour : COLOUR_PLAIN);
    }
    if (!is_on_terminal(table)) {
        table_end_line(table, command, remark.text);
        return;
    }

    /* Why a job failed is worth a line of its own. */
    const char *beside = remark.tells_of_failure ? "" : remark.text;
    char *shortened = sweep_shorten(sweep, command, table_room(table, beside));
    table_end_line(table, shortened, beside);
    if (remark.tells_of_failure)
        table_print_note(table, remark.text, COLOUR_RED);
    free(shortened);
}

static void print_page(Table *table, const Pb__Record *const records[], size_t count) {
    char **commands = must(calloc(count, sizeof(*commands)));

    for (size_t i = 0; i < count; i++)
        commands[i] = record_command(records[i]);
    for (size_t i = 0; i < count;) {
        Sweep sweep = sweep_find(commands + i, is_on_terminal(table) ? count - i : 1);
        for (size_t end = i + sweep.count; i < end; i++) {
            print_row(table, records[i], commands[i], &sweep);
            free(commands[i]);
        }
        sweep_free(&sweep);
    }
    free(commands);
}

static void start(JobTable *jobs) {
    static Column columns[] = {
        {.heading = "ID"},
        {.heading = "STATE"},
        {.heading = "NAME", .elastic = true},
        {.heading = "QUEUE", .elastic = true},
        {.heading = "RAN"},
        {.heading = "STARTED"},
        {.heading = "COMMAND"},
        {0},
    };

    jobs->table = table_start(columns);
    columns[CELL_NAME].hidden = columns[CELL_QUEUE].hidden = is_on_terminal(&jobs->table);
}

/* A terminal has these columns only once a job has something to put in them. */
static void reveal(JobTable *jobs, size_t cell, const Row *row, const char *usual) {
    Column *column = &jobs->table.columns[cell];

    if (column->hidden && strcmp(row->cells[cell], usual) != 0 &&
        strcmp(row->cells[cell], "-") != 0) {
        column->hidden = false;
        jobs->has_headings = false;
    }
}

/* Pages are printed as they come, so a later one may widen a column. */
void job_table_take(phase_t *phase, const phase_event *event, void *context) {
    JobTable *jobs = context;
    const Pb__Record *record = event_details(event, &pb__record__descriptor, &jobs->arena);
    Row row;

    if (!jobs->table.columns)
        start(jobs);
    fill_row(&row, record, is_on_terminal(&jobs->table));
    table_measure(&jobs->table, row.cells);
    reveal(jobs, CELL_NAME, &row, "-");
    reveal(jobs, CELL_QUEUE, &row, "default");
    if (buffer_append(&jobs->page, &record, sizeof(record)) < 0)
        must(NULL);
    if (event->more > 0)
        return;

    if (!jobs->has_headings)
        table_print_headings(&jobs->table);
    jobs->has_headings = true;
    print_page(&jobs->table, buffer_data(&jobs->page), buffer_size(&jobs->page) / sizeof(record));
    must_flush();
    buffer_free(&jobs->page);
    arena_free(&jobs->arena);
}
