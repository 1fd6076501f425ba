/* Listing, creating and changing queues. */
#include <ctype.h>
#include <inttypes.h>

#include "cli/command.h"
#include "cli/encode.h"
#include "cli/queues.h"
#include "cli/session.h"
#include "cli/table.h"
#include "common/duration.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    OPTION_LIMIT,
    OPTION_RATE,
    OPTION_PAUSE,
    OPTION_RESUME,
    OPTION_REMOVE,
    OPTION_SLURM,
    OPTION_LOCAL,
};

enum {
    CELL_COUNT = 6
};

/* "10/s", "5/2m" or "none". */
static void read_rate(Pb__QueueChange *change, const Arguments *arguments) {
    char *slash, period[64];
    Fault fault;

    change->has_rate_case = PB__QUEUE_CHANGE__HAS_RATE_RATE;
    change->rate = 0;
    if (strcasecmp(optarg, "none") == 0)
        return;

    long long starts = strtoll(optarg, &slash, 10);
    slash += strspn(slash, " ");
    if (*slash != '/' || starts < 1 || starts > UINT32_MAX || strlen(slash) >= sizeof(period))
        arguments_refuse(arguments, "--rate needs a form such as 10/s, 5/2m or none, not \"%.60s\"",
                         optarg);
    const char *rest = slash + 1 + strspn(slash + 1, " ");
    snprintf(period, sizeof(period), "%s%s", isalpha((uint8_t)*rest) ? "1" : "", rest);
    if (duration_parse(period, &change->period_ns, &fault) < 0)
        arguments_refuse(arguments, "--rate: %s", fault.message);
    change->rate = (uint32_t)starts;
}

/* Returns whether JSON is wanted. */
static bool read_options(Pb__QueueChange *change, Arguments *arguments) {
    bool json = false;

    for (int key; (key = arguments_option(arguments));) {
        if (key == OPTION_JSON) {
            json = true;
        } else if (key == OPTION_LIMIT) {
            change->has_limit_case = PB__QUEUE_CHANGE__HAS_LIMIT_LIMIT;
            change->limit = arguments_number(arguments, "--limit", LIMIT_QUEUE_SLOTS);
        } else if (key == OPTION_RATE) {
            read_rate(change, arguments);
        } else if (key == OPTION_REMOVE) {
            change->remove = true;
        } else if (key == OPTION_SLURM || key == OPTION_LOCAL) {
            if (change->has_slurm_case && change->slurm != (key == OPTION_SLURM))
                arguments_refuse(arguments, "--slurm and --local contradict each other");
            change->has_slurm_case = PB__QUEUE_CHANGE__HAS_SLURM_SLURM;
            change->slurm = key == OPTION_SLURM;
            change->srun_arguments = bytes_of_string(change->slurm ? optarg : "");
        } else {
            if (change->has_paused_case && change->paused != (key == OPTION_PAUSE))
                arguments_refuse(arguments, "--pause and --resume contradict each other");
            change->has_paused_case = PB__QUEUE_CHANGE__HAS_PAUSED_PAUSED;
            change->paused = key == OPTION_PAUSE;
        }
    }
    return json;
}

/* Its cells point into it. */
typedef struct Row {
    const char *cells[CELL_COUNT];
    char numbers[CELL_COUNT - 1][80];
} Row;

static void fill_row(Row *row, const Pb__QueueStatus *queue) {
    const uint64_t counts[] = {queue->running, queue->queued, queue->waiting, queue->limit};
    char *limit = row->numbers[ARRAY_SIZE(counts) - 1], *rate = row->numbers[ARRAY_SIZE(counts)];

    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        snprintf(row->numbers[i], sizeof(*row->numbers), "%" PRIu64, counts[i]);
    if (queue->only_messages)
        snprintf(limit, sizeof(*row->numbers), "-");
    snprintf(rate, sizeof(*row->numbers), queue->rate ? "%u/%s" : "none", queue->rate,
             duration_format(queue->period_ns).text);
    row->cells[0] = queue->name;
    for (size_t i = 1; i < CELL_COUNT; i++)
        row->cells[i] = row->numbers[i - 1];
}

void queues_print(Pb__QueueStatus **queues, size_t count) {
    Column columns[] = {
        {.heading = "QUEUE", .elastic = true},
        {.heading = "RUNNING"},
        {.heading = "QUEUED"},
        {.heading = "WAITING"},
        {.heading = "LIMIT"},
        {.heading = "RATE"},
        {.heading = "STATE"},
        {0},
    };
    Table table = table_start(columns);
    Row row;

    for (size_t i = 0; i < count; i++) {
        fill_row(&row, queues[i]);
        table_measure(&table, row.cells);
    }
    table_print_headings(&table);
    for (size_t i = 0; i < count; i++) {
        fill_row(&row, queues[i]);
        for (size_t j = 0; j < CELL_COUNT; j++)
            table_cell(&table, row.cells[j], COLOUR_PLAIN);
        char srun[sizeof("srun ") + LIMIT_SRUN_ARGUMENTS];
        snprintf(srun, sizeof(srun), "srun%s%.*s", queues[i]->srun_arguments.len ? " " : "",
                 BYTES_ARGS(queues[i]->srun_arguments));
        table_end_line(&table, queues[i]->paused ? "paused" : "active",
                       queues[i]->slurm ? srun : "");
    }
}

static int run_queue(Arguments *arguments) {
    Pb__QueueChange change = PB__QUEUE_CHANGE__INIT;
    Connection connection;

    bool json = read_options(&change, arguments);
    change.name = (char *)arguments_optional(arguments);
    arguments_end(arguments);
    if (change.name && !*change.name)
        arguments_refuse(arguments, "the queue's name is empty");

    session_open(&connection);
    session_submit(&connection, JOB(QUEUE, queue, &change));
    const Pb__Event *event = session_answer(&connection);
    for (size_t i = 0; json && i < event->n_queues; i++)
        encode_line(&event->queues[i]->base);
    if (!json && event->n_queues > 0)
        queues_print(event->queues, event->n_queues);
    connection_close(&connection);
    return EXIT_SUCCESS;
}

const Command command_queue = {
    .name = "queue",
    .summary = "List, create or change queues",
    .usage = "[NAME] [--limit N] [--rate N/DURATION] [--pause | --resume] [--slurm ARGS | --local] "
             "[--remove]",
    .help =
        "Lists the queues, or shows the one named. A setting changes it, or creates it. A new\n"
        "queue runs one command at a time, and \"default\" one for each processor. The limit does\n"
        "not apply to messages, for which each worker has its -j; the rate and a pause do.",
    .options =
        (const Option[]){
            {"limit", OPTION_LIMIT, "N", "Run at most N commands at once"},
            {"rate", OPTION_RATE, "N/DURATION", "Space the starts evenly: 10/s, 5/2m, or none"},
            {"pause", OPTION_PAUSE, NULL, "Start nothing; running commands go on"},
            {"resume", OPTION_RESUME, NULL, "Start commands again"},
            {"slurm", OPTION_SLURM, "ARGS",
             "Run commands as srun ARGS; a new queue runs 100 at once"},
            {"local", OPTION_LOCAL, NULL, "Run commands on this machine again"},
            {"remove", OPTION_REMOVE, NULL, "Forget the queue, which must be empty"},
            {"json", OPTION_JSON, NULL, "Print each queue as a line of JSON"},
            {0},
        },
    .run = run_queue,
};
