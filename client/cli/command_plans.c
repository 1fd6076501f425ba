/* Commands that run plans. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/events.h"
#include "cli/plan.h"
#include "cli/session.h"
#include "proto/limits.h"

/* The daemon reads the first jobs of a large plan while the rest are being packed. */
#define SEND_BATCH (64 * KIB)

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    OPTION_DETACH,
};

static noreturn void refuse(Document *document, const Place *place, const char *cause) {
    document_refuse(document, place, "%s", cause);
    die("%s", document->fault.message);
}

static bool runs_commands(const Plan *plan) {
    for (const Step *step = plan->first; step; step = step->next)
        if (step->job.kind_case == PB__JOB__KIND_EXEC)
            return true;
    return false;
}

static void send_plan(Connection *connection, const Plan *plan, Document *document) {
    for (Step *step = plan->first; step; step = step->next) {
        if (connection_queue(connection, REQUEST(JOB, job, &step->job)) < 0)
            refuse(document, &step->place, connection->fault.message);
        if (buffer_size(&connection->out) >= SEND_BATCH)
            session_check(connection, connection_flush(connection, true));
    }

    Pb__Submit submit = PB__SUBMIT__INIT;
    submit.drain = plan->drain;
    submit.tell_idle = true;
    session_check(connection, connection_queue(connection, REQUEST(SUBMIT, submit, &submit)));
    session_check(connection, connection_flush(connection, true));
}

static int run_attached(Connection *connection, const Plan *plan, Document *document, bool json) {
    EventPrinter printer = {.json = json};

    for (const Step *step = plan->first; step; step = step->next)
        events_expect(&printer, step->job.name);
    send_plan(connection, plan, document);

    const Pb__Reply *reply = session_receive(connection);
    if (reply->body_case == PB__REPLY__BODY_REFUSAL)
        refuse(document, plan_place(plan, reply->refusal->step), reply->refusal->cause);
    document_free(document);

    for (; reply->body_case == PB__REPLY__BODY_EVENT; reply = session_receive(connection))
        events_print(&printer, reply->event);
    session_expect(reply, PB__REPLY__BODY_IDLE);
    return reply->idle->uncaught > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int store(Connection *connection, const Plan *plan, Document *document) {
    Pb__Detach detach = PB__DETACH__INIT;
    Buffer frames = {0};

    for (Step *step = plan->first; step; step = step->next) {
        int r = frame_put(&frames, &step->job.base);
        if (r == -ENOMEM)
            must(NULL);
        if (r < 0 || buffer_size(&frames) > LIMIT_DATA)
            refuse(document, &step->place, "a stored plan is beyond its limit of 64 MiB here");
    }
    detach.steps = bytes_of(buffer_data(&frames), buffer_size(&frames));
    detach.drain = plan->drain;
    detach.title = bytes_of_string(document->name);
    session_submit(connection, JOB(DETACH, detach, &detach));
    buffer_free(&frames);

    const Pb__Event *event = session_event(connection);
    if (event->error)
        refuse(document, plan_place(plan, event->step), event->error->message);
    printf("%" PRIu64 "\n", event->job);
    document_free(document);
    return EXIT_SUCCESS;
}

static int run_submit(Arguments *arguments) {
    bool json = false, detach = false;
    for (int key; (key = arguments_option(arguments));)
        *(key == OPTION_JSON ? &json : &detach) = true;
    const char *path = arguments_operand(arguments, "a plan: a file, or - for standard input");
    arguments_end(arguments);

    Document document;
    Plan plan;
    if (document_load(&document, path) < 0 || plan_read(&plan, &document) < 0)
        die("%s", document.fault.message);

    Connection connection;
    session_open(&connection);
    session_introduce(&connection, runs_commands(&plan));
    int status = detach ? store(&connection, &plan, &document)
                        : run_attached(&connection, &plan, &document, json);
    connection_close(&connection);
    return status;
}

const Command command_submit = {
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
