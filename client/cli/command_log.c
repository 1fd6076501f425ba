/* What `log` prints for each sort of stored job. */
#include <inttypes.h>

#include "cli/die.h"
#include "cli/history.h"
#include "cli/log.h"

enum {
    OPTION_ATTEMPT = OPTION_LONG_ONLY,
    OPTION_JSON,
};

/* ---- Schedules ---- */

static Pb__Record *fetch_run(Log *log, uint64_t id) {
    log->job = reference_of(id);
    return record_fetch(&log->connection, log->job.text);
}

/* The first run after that one, once there is any. 0 if the schedule ends instead. */
static uint64_t await_run(Log *log, uint64_t schedule, uint64_t after) {
    uint64_t next = 0;

    log->job = reference_of(schedule);
    Pb__Await await = await_of_job(log->job.text);
    await.has_run_after_case = PB__AWAIT__HAS_RUN_AFTER_RUN_AFTER;
    await.run_after = after;
    do {
        const Pb__Record *record =
            session_ask(&log->connection, JOB(AWAIT, await, &await))->records[0];
        if (record->last_run <= await.run_after)
            return 0;
        await.run_after = record->last_run; /* in case all up to that one have been removed */
        next = runs_first(&log->connection, schedule, after, false);
    } while (!next);
    return next;
}

static void print_runs(Log *log, const Pb__Record *schedule, uint32_t attempt, bool following) {
    uint64_t id = schedule->id, run = schedule->last_run;

    if (!following && !run)
        complain("job %" PRIu64 " has not run yet", id);
    else if (!following)
        log_print(log, fetch_run(log, run), attempt, false);
    for (run = following ? run ?: await_run(log, id, 0) : 0; run; run = await_run(log, id, run)) {
        log->gap_told = false;
        log_print(log, fetch_run(log, run), 0, true);
    }
}

/* ---- Messages ---- */

static void print_result(Log *log, const Pb__Record *record, uint32_t attempt, bool following) {
    if (attempt)
        die("--attempt is for a command: a message keeps only its last result");
    if (following) {
        log->job = reference_of(record->id);
        Pb__Await await = await_of_job(log->job.text);
        record = session_ask(&log->connection, JOB(AWAIT, await, &await))->records[0];
    }
    if (!record_print_result(record))
        log->status = EXIT_FAILURE;
}

/* ---- The command ---- */

static int run_log(Arguments *arguments) {
    static Log log; /* its reader is large */
    uint32_t attempt = 0;
    bool following = false, json = false;

    for (int key; (key = arguments_option(arguments));) {
        if (key == 'f')
            following = true;
        else if (key == OPTION_JSON)
            json = true;
        else
            attempt = arguments_number(arguments, "--attempt", UINT32_MAX);
    }
    const char *job = arguments_operand(arguments, "a job's id or name");
    arguments_end(arguments);

    log_connect(&log);
    if (following)
        session_ride_through(0);
    const Pb__Record *record = record_fetch(&log.connection, job);
    bool is_plan = record_is(record, "plan");
    if (is_plan ? attempt > 0 : json)
        die("%s is for a %s", is_plan ? "--attempt" : "--json",
            is_plan ? "command" : "stored plan");
    if (is_plan)
        log.status = history_print(&log.connection, record->id, following, json);
    else if (record_is(record, "message"))
        print_result(&log, record, attempt, following);
    else if (record_is(record, "schedule"))
        print_runs(&log, record, attempt, following);
    else
        log_print(&log, record, attempt, following);
    connection_close(&log.connection);
    return log.status;
}

const Command command_log = {
    .name = "log",
    .summary = "Print a job's output",
    .usage = "[-f] [--attempt N] [--json] JOB",
    .help = "Prints what the job's last attempt has written, byte for byte: its standard output\n"
            "on standard output, and its standard error on standard error. For a stored plan,\n"
            "prints its events; for a schedule, its latest run, and with -f those that follow;\n"
            "for a message, its worker's result.\n\n"
            "Exits with 1 if the log was cut or is missing.",
    .options =
        (const Option[]){
            {"follow", 'f', NULL, "Print every attempt, and go on until the job has ended"},
            {"attempt", OPTION_ATTEMPT, "N", "That attempt, counted from 1; with -f, from it on"},
            {"json", OPTION_JSON, NULL, "Print a plan's events as lines of JSON"},
            {0},
        },
    .run = run_log,
};
