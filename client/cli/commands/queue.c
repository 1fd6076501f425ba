/* Listing, creating and changing queues. */
#include "cli/command.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/queues.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY
};

typedef struct Queues {
    Buffer statuses;
    Arena arena;
} Queues;

static void take_queue(phase_t *phase, const phase_event *event, void *context) {
    Queues *queues = context;
    Pb__QueueStatus *status = event_details(event, &pb__queue_status__descriptor, &queues->arena);

    if (buffer_append(&queues->statuses, &status, sizeof(status)) < 0)
        must(NULL);
    if (event->more == 0)
        queues_print(buffer_data(&queues->statuses),
                     buffer_size(&queues->statuses) / sizeof(status));
}

static int run_queue(Arguments *arguments) {
    Queues queues = {0};

    arguments_read(arguments);
    const char *name = arguments_optional(arguments);
    bool json = arguments_given(arguments, "json");
    phase_id job = phase_queue(jobs_handle(), name, json ? event_print_json : take_queue, &queues);
    arguments_apply(arguments, jobs_require(job));
    arguments_end(arguments);
    if (name && !*name)
        arguments_refuse(arguments, "the queue's name is empty");

    jobs_run();
    buffer_free(&queues.statuses);
    arena_free(&queues.arena);
    return EXIT_SUCCESS;
}

COMMAND(queue, GROUP_QUEUES) = {
    .name = "queue",
    .summary = "List, create or change queues",
    .usage = "[NAME] [OPTION...]",
    .help = "Lists the queues, or shows the one named. A setting changes it, or creates it.\n"
            "A new queue runs one command at a time, and \"default\" one for each processor.\n"
            "The limit is for commands, and the concurrency for messages. The rate and a pause\n"
            "apply to both. FAILED is the number of its jobs that are failed now.",
    .options =
        (const Option[]){
            LIBRARY_OPTIONS,
            {"json", OPTION_JSON, NULL, "Print each queue as a line of JSON"},
            {0},
        },
    .run = run_queue,
    .takes = PHASE_FOR_QUEUE,
};
