/* Every statement that the daemon runs. Users' text reaches them only as parameters. */
#pragma once

/* Each comment has the parameters, and after an arrow the columns of the result. */
typedef enum Sql {
    SQL_BEGIN,
    SQL_COMMIT,

    SQL_ADD_CALLER, /* caller */
    SQL_ADD_SPEC,   /* id, caller, spec, body */
    SQL_ADD_JOB,    /* id, state, end_order, size, progress, spec id, name, queue, input, schedule,
                       span, unsuccessful, ends, ended_at */
    SQL_UPDATE_JOB, /* id, state, end_order, size, progress, unsuccessful, ends, ended_at */
    SQL_CHANGE_JOB, /* id, spec id, queue */
    SQL_DELETE_JOB, /* id */

    SQL_SPEC,      /* id -> spec, size of the body, size of the caller */
    SQL_SPEC_BULK, /* id -> caller, body */

    SQL_CONTENTS, /* id -> progress, input */

    /* These give a JobColumn each. */
    SQL_LIVE_JOBS,      /* after id */
    SQL_JOB_BY_ID,      /* id */
    SQL_JOB_BY_NAME,    /* name */
    SQL_LIST_JOBS,      /* after id, queue or "", a bit for each state, with runs, unused, since */
    SQL_LIST_LIVE_JOBS, /* the same, but quick among many ended ones */
    SQL_LIST_RECENT_JOBS, /* the same, through the index of ends */
    SQL_LIST_FAILED_JOBS, /* the same, through the index of failures */
    SQL_LIST_RUNS,    /* the same, with the schedule and how many of the latest or 0 as 4 and 5 */
    SQL_OLDEST_JOBS,  /* after end_order, larger than, with failures */
    SQL_SURPLUS_RUNS, /* after id, how many ended runs stay, unsuccessful, schedule */

    SQL_TOTALS,    /* a size -> TotalColumn */
    SQL_ENDS,      /* -> jobs in each state from STATE_OK on */
    SQL_FAILURES,  /* -> queue, ends, of each row that may have a failure */
    SQL_LATER_END, /* time, n -> a row if more than n may have ended since then */
    SQL_TALLY,     /* queue, after end_order, up to end_order -> jobs, those not ok */

    /* A plan's jobs that have not ended, and its events. A position is the bytes up to its end. */
    SQL_STEPS,            /* job -> id, checkpoint, command */
    SQL_PUT_STEP,         /* job, id, checkpoint */
    SQL_SET_STEP_COMMAND, /* job, id, the stored job that it has added */
    SQL_DELETE_STEPS,     /* job, first id, last id */
    SQL_EVENTS,           /* job, after position -> position, seq, event */
    SQL_PUT_EVENT,        /* job, position, seq, event */
    SQL_DELETE_EVENTS,    /* job, up to position */

    SQL_ANSWER,        /* message -> answer */
    SQL_ANSWER_SIZES,  /* first message, last message -> message, size */
    SQL_PUT_ANSWER,    /* message, answer */
    SQL_DELETE_ANSWER, /* message */

    SQL_FILES,       /* schedule -> path, identity */
    SQL_PUT_FILE,    /* schedule, path, identity */
    SQL_DELETE_FILE, /* schedule, path */

    SQL_TOKEN,         /* token -> job */
    SQL_PUT_TOKEN,     /* token, job, time */
    SQL_DELETE_TOKENS, /* before a time, and also from a second up to a third */

    SQL_QUEUES,       /* -> name, settings */
    SQL_PUT_QUEUE,    /* name, settings */
    SQL_DELETE_QUEUE, /* name */

    SQL_COUNT,
} Sql;

typedef enum JobColumn {
    COLUMN_ID,
    COLUMN_PROGRESS,
    COLUMN_INPUT,
    COLUMN_SPEC,
    COLUMN_SIZE,
} JobColumn;

typedef enum TotalColumn {
    TOTAL_LAST_ID,
    TOTAL_LEAST_SPEC_ID,
    TOTAL_FIRST_ENDED_AT,
    TOTAL_LAST_END_ORDER,
    TOTAL_SIZE,       /* of the ended jobs, */
    TOTAL_LARGE_SIZE, /* and of those above the given size */
} TotalColumn;

extern const char *const sql_texts[SQL_COUNT];

/* Makes a new store, of the format `sql_format`. */
extern const char sql_schema[];

/* The one at index n takes a store from format n to n + 1. */
extern const char *const sql_migrations[];
extern const int sql_format;
