/* Cancelling, retrying and removing stored jobs: those that are named, or those that match. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/die.h"
#include "lib/connection/connection.h"
#include "proto/reference.h"
#include "proto/schema.h"

#define STATE_COUNT (PB__STATE__STATE_INTERRUPTED + 1)

/* A set of states has a bit for each. */
#define STATE_BIT(NAME) (1U << PB__STATE__STATE_##NAME)
#define STATES_LIVE (STATE_BIT(OK) - 1)
#define STATES_ENDED ((1U << STATE_COUNT) - STATE_BIT(OK))

/* A job of one kind, made in place. */
#define JOB(KIND, member, value)                                                                  \
    (&(Pb__Job){PROTOBUF_C_MESSAGE_INIT(&pb__job__descriptor), .kind_case = PB__JOB__KIND_##KIND, \
                .member = (value)})

static void session_submit(Connection *connection, Pb__Job *job) {
    connection_queue(connection, REQUEST(JOB, job, job));
    connection_queue(connection, REQUEST(SUBMIT, submit, &(Pb__Submit)PB__SUBMIT__INIT));
    connection_flush(connection, true);
}

static const Pb__Event *session_answer(Connection *connection) {
    Pb__Reply *reply;

    if (connection_receive(connection, true, &reply) < 0)
        die("%s", connection->fault.message);
    if (reply->body_case == PB__REPLY__BODY_REFUSAL)
        die("%s", reply->refusal->cause);
    if (reply->event->error)
        die("%s", reply->event->error->message);
    return reply->event;
}

static Pb__Record *record_fetch(Connection *connection, const char *job) {
    Pb__Manage show = PB__MANAGE__INIT;
    show.jobs = (char **)&job;
    show.n_jobs = 1;
    session_submit(connection, JOB(MANAGE, manage, &show));
    return session_answer(connection)->records[0];
}

static unsigned state_bit(const Arguments *arguments, const char *name) {
    for (int state = 0; state < STATE_COUNT; state++)
        if (strcasecmp(name, enum_name(&pb__state__descriptor, state).text) == 0)
            return 1U << state;
    if (strcasecmp(name, "canceled") == 0)
        return STATE_BIT(CANCELLED);
    arguments_refuse(arguments,
                     "--state: \"%.60s\" is not one of: waiting, queued, running, ok, failed, "
                     "timeout, cancelled, skipped, interrupted",
                     name);
}

static unsigned states_read(const Arguments *arguments) {
    unsigned states = 0;
    char *rest = optarg;
    for (const char *name; (name = strtok_r(NULL, ", \t\r\n", &rest));)
        states |= state_bit(arguments, name);
    return states ?: state_bit(arguments, "");
}

static void records_request(Connection *connection, const char *queue, unsigned states,
                            bool with_runs) {
    Pb__Listing listing = PB__LISTING__INIT;
    Pb__State wanted[STATE_COUNT];

    for (Pb__State state = 0; state < STATE_COUNT; state++)
        if (states & 1U << state)
            wanted[listing.n_states++] = state;
    listing.runs = with_runs;
    listing.states = wanted;
    listing.queue = (char *)queue;
    session_submit(connection, JOB(LIST_JOBS, list_jobs, &listing));
}

static void runs_request(Connection *connection, uint64_t schedule, uint64_t after,
                         uint32_t latest) {
    Pb__Listing listing = PB__LISTING__INIT;

    listing.schedule = schedule;
    listing.after = after;
    listing.latest = latest;
    session_submit(connection, JOB(LIST_JOBS, list_jobs, &listing));
}

#define STATES_FAILED (STATE_BIT(FAILED) | STATE_BIT(TIMEOUT) | STATE_BIT(INTERRUPTED))

enum {
    OPTION_QUEUE = OPTION_LONG_ONLY,
    OPTION_STATE,
    OPTION_USUAL, /* --all, --failed or --ended */
};

typedef struct Verb {
    Pb__Action action;
    const char *past;
    unsigned possible, usual; /* the states that it applies to, and those of OPTION_USUAL */
    const char *needs;
} Verb;

typedef struct Match {
    uint64_t id;
    bool spared, has_runs, named, is_dependent;
    Reference reference;
} Match;

static int by_id(const void *left, const void *right) {
    const Match *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static size_t match_count(const Buffer *matches) {
    return buffer_size(matches) / sizeof(Match);
}

static void add_match(Buffer *matches, const Pb__Record *record) {
    Match match = {.id = record->id,
                   .has_runs = record->runs > 0,
                   .named = *record->name && !record->schedule,
                   .reference = reference_of(record->id)};

    must(buffer_reserve(matches, sizeof(match)));
    buffer_append(matches, &match, sizeof(match));
}

static void spare_parents(Buffer *matches, const Pb__Record *record) {
    for (size_t i = 0; i < record->n_after; i++) {
        Match *parent = bsearch(&(Match){.id = record->after[i]}, buffer_data(matches),
                                match_count(matches), sizeof(Match), by_id);
        if (parent)
            parent->spared = true;
    }
}

static void visit_listing(Connection *connection, Buffer *matches,
                          void (*visit)(Buffer *matches, const Pb__Record *record)) {
    const Pb__Event *page;
    do {
        page = session_answer(connection);
        for (size_t i = 0; i < page->n_records; i++)
            visit(matches, page->records[i]);
    } while (!page->last);
}

static void request(Connection *connection, Pb__Action action, char **jobs, size_t count) {
    Pb__Manage manage = PB__MANAGE__INIT;
    manage.action = action;
    manage.jobs = jobs;
    manage.n_jobs = count;
    session_submit(connection, JOB(MANAGE, manage, &manage));
}

/* Returns how many it acted on. */
static size_t act_on_unspared(Connection *connection, Pb__Action action, Buffer *matches) {
    size_t found = match_count(matches), count = 0;

    if (found > 0 && action == PB__ACTION__ACTION_REMOVE) {
        records_request(connection, NULL, STATES_LIVE, false);
        visit_listing(connection, matches, spare_parents);
    }

    char **jobs = must(calloc(found + 1, sizeof(*jobs)));
    Match *match = buffer_data(matches);
    for (size_t i = 0; i < found; i++)
        if (!match[i].spared)
            jobs[count++] = match[i].reference.text;
    if (count > 0) {
        request(connection, action, jobs, count);
        session_answer(connection);
    }
    free(jobs);
    return count;
}

static void add_ended_match(Buffer *matches, const Pb__Record *record) {
    if (STATES_ENDED & 1U << record->state)
        add_match(matches, record);
}

/* A listing shows runs through their schedule, so they go when that has gone. */
static void remove_runs(Connection *connection, const Buffer *removed) {
    const Match *match = buffer_data(removed);
    Buffer runs = {0};

    for (size_t i = 0; i < match_count(removed); i++) {
        if (match[i].has_runs && !match[i].spared) {
            runs_request(connection, match[i].id, 0, 0);
            visit_listing(connection, &runs, add_ended_match);
        }
    }
    if (match_count(&runs) > 0)
        qsort(buffer_data(&runs), match_count(&runs), sizeof(Match), by_id);
    act_on_unspared(connection, PB__ACTION__ACTION_REMOVE, &runs);
    buffer_free(&runs);
}

/* One whose name has passed to a later job is out of date, and cannot have the name back. */
static bool is_superseded(Connection *connection, const Match *match) {
    if (!match->named)
        return false;
    char *name = must(strdup(record_fetch(connection, match->reference.text)->name));
    bool superseded = record_fetch(connection, name)->id != match->id;
    free(name);
    return superseded;
}

/* A job comes after those that it depends on, so one pass finds the dependents of dependents. */
static void add_if_dependent(Buffer *matches, const Pb__Record *record) {
    size_t count = match_count(matches);

    if (bsearch(&(Match){.id = record->id}, buffer_data(matches), count, sizeof(Match), by_id))
        return;
    for (size_t i = 0; i < record->n_after - record->n_after_any; i++) {
        const Match *parent = bsearch(&(Match){.id = record->after[i]}, buffer_data(matches), count,
                                      sizeof(Match), by_id);
        if (!parent || parent->spared)
            continue;
        add_match(matches, record);
        Match *all = buffer_data(matches), added = all[count];
        for (; count > 0 && all[count - 1].id > added.id; count--)
            all[count] = all[count - 1];
        all[count] = added;
        all[count].is_dependent = true;
        return;
    }
}

/* Adds the jobs that were skipped for those that are to be retried. */
static void add_dependents(Connection *connection, Buffer *matches) {
    records_request(connection, NULL, STATE_BIT(SKIPPED), false);
    visit_listing(connection, matches, add_if_dependent);

    Match *match = buffer_data(matches);
    for (size_t i = 0; i < match_count(matches); i++)
        if (match[i].is_dependent)
            match[i].spared = is_superseded(connection, &match[i]);
}

static void retry_named(Connection *connection, char **jobs, size_t count) {
    Buffer matches = {0};

    request(connection, PB__ACTION__ACTION_SHOW, jobs, count);
    visit_listing(connection, &matches, add_match);
    qsort(buffer_data(&matches), match_count(&matches), sizeof(Match), by_id);
    add_dependents(connection, &matches);
    act_on_unspared(connection, PB__ACTION__ACTION_RETRY, &matches);
    buffer_free(&matches);
}

static void act_on_named(Connection *connection, const Verb *verb, char **jobs, size_t count) {
    Buffer removed = {0};

    if (verb->action == PB__ACTION__ACTION_REMOVE) {
        request(connection, PB__ACTION__ACTION_SHOW, jobs, count);
        visit_listing(connection, &removed, add_match);
    }
    request(connection, verb->action, jobs, count);
    session_answer(connection);
    remove_runs(connection, &removed);
    buffer_free(&removed);
}

static void act_on_matches(Connection *connection, const Verb *verb, const char *queue,
                           unsigned states) {
    Buffer matches = {0};

    records_request(connection, queue, states, verb->action == PB__ACTION__ACTION_REMOVE);
    visit_listing(connection, &matches, add_match);
    if (verb->action == PB__ACTION__ACTION_RETRY && match_count(&matches) > 0) {
        Match *match = buffer_data(&matches);
        for (size_t i = 0; i < match_count(&matches); i++)
            match[i].spared = is_superseded(connection, &match[i]);
        add_dependents(connection, &matches);
    }
    size_t found = match_count(&matches);
    size_t count = act_on_unspared(connection, verb->action, &matches);
    if (verb->action == PB__ACTION__ACTION_REMOVE)
        remove_runs(connection, &matches);
    complain("%s %zu %s", verb->past, count, count == 1 ? "job" : "jobs");
    if (count < found && verb->action == PB__ACTION__ACTION_RETRY)
        complain("left %zu, whose names have passed to later jobs", found - count);
    else if (count < found)
        complain("kept %zu, on which jobs that have not ended depend", found - count);
    buffer_free(&matches);
}

static int run_verb(Arguments *arguments, const Verb *verb) {
    const char *queue = NULL;
    unsigned states = 0;
    Connection connection;
    size_t count;

    for (int key; (key = arguments_option(arguments));) {
        if (key == OPTION_QUEUE)
            queue = arguments_text(arguments, "--queue");
        else
            states |= key == OPTION_STATE ? states_read(arguments) : verb->usual;
    }
    if (queue && !states && verb->action == PB__ACTION__ACTION_CANCEL)
        states = verb->usual;
    if (states & ~verb->possible)
        arguments_refuse(arguments, "--state: only jobs that have %s can be %s",
                         verb->possible == STATES_LIVE ? "not ended" : "ended", verb->past);
    if (queue || states)
        arguments_end(arguments);
    char **jobs = arguments_rest(arguments, &count);
    if (count == 0 && !states)
        arguments_refuse(arguments, "%s", verb->needs);

    connection_open(&connection, CONNECTION_START);
    if (states)
        act_on_matches(&connection, verb, queue, states);
    else if (verb->action == PB__ACTION__ACTION_RETRY)
        retry_named(&connection, jobs, count);
    else
        act_on_named(&connection, verb, jobs, count);
    connection_close(&connection);
    return EXIT_SUCCESS;
}

// clang-format off
#define MATCH_OPTIONS(usual, help) (const Option[]){ \
    {usual, OPTION_USUAL, NULL, help}, \
    {"state", OPTION_STATE, "STATE,...", "The jobs in those states"}, \
    {"queue", OPTION_QUEUE, "QUEUE", "Only the jobs of that queue"}, \
    {0}}
// clang-format on

static int run_cancel(Arguments *arguments) {
    return run_verb(arguments,
                    &(Verb){PB__ACTION__ACTION_CANCEL, "cancelled", STATES_LIVE, STATES_LIVE,
                            "cancel needs jobs, --queue, --state or --all"});
}

const Command command_cancel = {
    .name = "cancel",
    .summary = "Cancel jobs",
    .usage = "JOB... | --all | [--queue QUEUE] [--state STATE,...]",
    .help = "Cancels the jobs. A running command and all its descendants get TERM, and KILL\n"
            "after a grace period; 'phasectl wait' returns when they are gone. A job that has\n"
            "ended is left as it is.",
    .options = MATCH_OPTIONS("all", "All jobs that have not ended"),
    .run = run_cancel,
};

static int run_retry(Arguments *arguments) {
    return run_verb(arguments, &(Verb){PB__ACTION__ACTION_RETRY, "retried", STATES_ENDED,
                                       STATES_FAILED, "retry needs jobs, --failed or --state"});
}

const Command command_retry = {
    .name = "retry",
    .summary = "Run ended jobs again",
    .usage = "JOB... | (--failed | --state STATE,...) [--queue QUEUE]",
    .help = "Runs jobs that have ended again, under the same ids and as they were added.\n"
            "Jobs that were skipped for them wait for them again.",
    .options = MATCH_OPTIONS("failed", "All that failed, timed out or were interrupted"),
    .run = run_retry,
};

static int run_remove(Arguments *arguments) {
    return run_verb(arguments, &(Verb){PB__ACTION__ACTION_REMOVE, "removed", STATES_ENDED,
                                       STATES_ENDED, "remove needs jobs, --ended or --state"});
}

const Command command_remove = {
    .name = "remove",
    .summary = "Forget ended jobs and their logs",
    .usage = "JOB... | (--ended | --state STATE,...) [--queue QUEUE]",
    .help = "Forgets jobs that have ended, and deletes their logs. A job stays for as long as\n"
            "one that has not ended depends on it.",
    .options = MATCH_OPTIONS("ended", "All jobs that have ended"),
    .run = run_remove,
};
