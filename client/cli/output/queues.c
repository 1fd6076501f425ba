#include "cli/output/queues.h"

#include <inttypes.h>

#include "cli/output/table.h"
#include "common/duration.h"
#include "proto/limits.h"

enum {
    CELL_COUNT = 7
};

/* Its cells point into it. */
typedef struct Row {
    const char *cells[CELL_COUNT];
    char numbers[CELL_COUNT - 1][80];
} Row;

static void fill_row(Row *row, const Pb__QueueStatus *queue) {
    const uint64_t counts[] = {queue->running, queue->queued, queue->waiting, queue->failed,
                               queue->only_messages ? queue->concurrency : queue->limit};
    char *limit = row->numbers[ARRAY_SIZE(counts) - 1], *rate = row->numbers[ARRAY_SIZE(counts)];

    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        snprintf(row->numbers[i], sizeof(*row->numbers), "%" PRIu64, counts[i]);
    if (queue->only_messages && !queue->concurrency)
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
        {.heading = "FAILED"},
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
        char
            remark[LIMIT_ASSIGN_TEXT + sizeof("concurrency 1000000  srun ") + LIMIT_SRUN_ARGUMENTS];
        int size =
            snprintf(remark, sizeof(remark), "%.*s", (int)LIMIT_ASSIGN_TEXT, queues[i]->assign);
        if (queues[i]->concurrency && !queues[i]->only_messages)
            size += snprintf(remark + size, sizeof(remark) - (size_t)size, "%sconcurrency %" PRIu32,
                             size ? " " : "", queues[i]->concurrency);
        if (queues[i]->slurm)
            snprintf(remark + size, sizeof(remark) - (size_t)size, "%ssrun%s%.*s", size ? " " : "",
                     queues[i]->srun_arguments.len ? " " : "",
                     BYTES_ARGS(queues[i]->srun_arguments));
        table_end_line(&table, queues[i]->paused ? "paused" : "active", remark);
    }
}
