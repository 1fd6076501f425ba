/* Commands that run plans. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/events.h"
#include "cli/plan/plan.h"
#include "proto/limits.h"

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    OPTION_DETACH,
};

typedef struct Submission {
    Document document; /* until the daemon has accepted the plan */
    Plan plan;
    bool json, detach;
    EventPrinter printer;
    int status;
} Submission;

static noreturn void refuse(Document *document, const Place *place, const char *cause) {
    document_refuse(document, place, "%s", cause);
    die("%s", document->fault.message);
}

static void pack_steps(Submission *submission, Buffer *frames) {
    for (const Step *step = submission->plan.first; step; step = step->next) {
        int r = frame_put(frames, &step->job.base);
        if (r == -ENOMEM)
            must(NULL);
        if (submission->detach && (r < 0 || buffer_size(frames) > LIMIT_DATA))
            refuse(&submission->document, &step->place,
                   "a stored plan is beyond its limit of 64 MiB here");
        if (r < 0) /* LIMIT_DATA */
            refuse(&submission->document, &step->place, "a request is beyond the limit of 64 MiB");
        if (!submission->json)
            events_expect(&submission->printer, step->job.name);
    }
}

static void print_event(phase_t *phase, const phase_event *event, void *context) {
    Submission *submission = context;

    document_free(&submission->document);
    event_show_warning(event);
    if (submission->detach)
        printf("%" PRIu64 "\n", event->job);
    else if (submission->json)
        event_print_json(phase, event, NULL);
    else
        events_draw(&submission->printer, event);
}

static void take_end(phase_t *phase, const phase_event *event, void *context) {
    Submission *submission = context;
    bool is_refusal = event->step > 0 || event->details;

    if (event->status != PHASE_OK && is_refusal)
        refuse(&submission->document, plan_place(&submission->plan, event->step), event->message);
    if (event->status != PHASE_OK)
        die("%s", event->message);
    if (phase_number(event, "uncaught") > 0)
        submission->status = EXIT_FAILURE;
}

static int run_submit(Arguments *arguments) {
    phase_t *phase = jobs_handle();
    Buffer frames = {0};

    arguments_read(arguments);
    const char *path = arguments_operand(arguments, "a plan: a file, or - for standard input");
    arguments_end(arguments);

    Submission submission = {.json = arguments_given(arguments, "json"),
                             .detach = arguments_given(arguments, "detach")};
    Document *document = &submission.document;
    if (document_load(document, path) < 0 || plan_read(&submission.plan, document) < 0)
        die("%s", document->fault.message);
    pack_steps(&submission, &frames);

    phase_plan plan = {.steps = buffer_data(&frames),
                       .size = buffer_size(&frames),
                       .title = document->name,
                       .drain_by_phase = submission.plan.drain == PB__DRAIN__DRAIN_PHASE};
    if (submission.detach)
        phase_finally(phase, phase_store_plan(phase, &plan, print_event, &submission), take_end);
    else
        phase_finally(phase, phase_run_plan(phase, &plan, print_event, &submission), take_end);
    buffer_free(&frames);
    jobs_follow();
    document_free(document);
    return submission.status;
}

COMMAND(submit, GROUP_EVENTS) = {
    .name = "submit",
    .summary = "Run a plan and print its events",
    .usage = "[--json] [--detach] PLAN",
    .help = "Runs the jobs of PLAN, a JSON file or - for standard input, and prints their\n"
            "events as they happen. Starts the daemon if none is running. For example:\n\n"
            "  {\"jobs\": [{\"name\": \"tea\", \"timer\": {\"after\": \"3m\"}, \"then\": [\n"
            "    {\"write\": {\"path\": \"tea.txt\", \"data\": \"ready\\n\"}}]}]}\n\n"
            "Exits with 1 if a job failed or timed out with no \"catch\".",
    .options =
        (const Option[]){
            {"json", OPTION_JSON, NULL, "Print each event as a line of JSON"},
            {"detach", OPTION_DETACH, NULL,
             "Store the plan and print its id; 'log' has its events"},
            {0},
        },
    .run = run_submit,
};
