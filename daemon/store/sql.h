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

    SQL_LIVE_JOBS,   /* -> JobColumn */
    SQL_JOB_BY_ID,   /* id -> JobColumn */
    SQL_JOB_BY_NAME, /* name -> JobColumn */
    SQL_LIST_JOBS,   /* after id, queue or "", a bit for each state, with runs -> up to SPEC_ID */
    SQL_LIST_LIVE_JOBS, /* the same, but quick among many ended ones */
    SQL_LIST_RUNS,      /* the same, but then the schedule, and how many of the latest or 0 */
    SQL_OLDEST_JOBS,    /* after end_order, larger than, with failures -> OldestColumn */
    SQL_SURPLUS_RUNS,   /* schedule, after id, how many ended runs stay, unsuccessful -> id */
    SQL_TOTALS, /* a size -> last id, least spec id, first ended_at, last end_order, size of ended
                   jobs, and of those above that size */
    SQL_ENDS,   /* -> jobs in each state from STATE_OK on; see registry/ends.h */
    SQL_TALLY,  /* queue, after end_order, up to end_order -> jobs, those not ok */

    /* A plan's jobs that have not ended, and its events. A position is the bytes up to its end. */
    SQL_STEPS,         /* job, after id -> id, checkpoint */
    SQL_PUT_STEP,      /* job, id, checkpoint */
    SQL_DELETE_STEPS,  /* job, first id, last id */
    SQL_EVENTS,        /* job, after position -> position, seq, event */
    SQL_PUT_EVENT,     /* job, position, seq, event */
    SQL_DELETE_EVENTS, /* job, up to position */

    SQL_PUT_ANSWER, /* message, answer */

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
    COLUMN_SPEC_ID,
    COLUMN_CALLER,
    COLUMN_BODY,
    COLUMN_ANSWERS,
} JobColumn;

typedef enum OldestColumn {
    OLDEST_ID,
    OLDEST_END_ORDER,
    OLDEST_SIZE,
    OLDEST_ENDED_AT,
} OldestColumn;

extern const char *const sql_texts[SQL_COUNT];

/* Makes a new store, of the format `sql_format`. */
extern const char sql_schema[];

/* The one at index n takes a store from format n to n + 1. */
extern const char *const sql_migrations[];
extern const int sql_format;
