/* Every statement that the daemon runs. Users' text reaches them only as parameters. */
#pragma once

/* Each comment has the parameters, and after an arrow the columns of the result. */
typedef enum Sql {
    SQL_BEGIN,
    SQL_COMMIT,

    SQL_ADD_CALLER, /* caller */
    SQL_ADD_SPEC,   /* id, caller, spec, body */
    SQL_ADD_JOB,    /* id, state, ended_at, size, progress, spec id, name, queue, input, schedule,
                       span, unsuccessful, ends */
    SQL_UPDATE_JOB, /* id, state, ended_at, size, progress, unsuccessful, ends */
    SQL_DELETE_JOB, /* id */

    SQL_LIVE_JOBS,      /* -> JobColumn */
    SQL_JOB_BY_ID,      /* id -> JobColumn */
    SQL_JOB_BY_NAME,    /* name -> JobColumn */
    SQL_LIST_JOBS,      /* after id, queue or "", a bit for each state, with runs -> up to SPEC */
    SQL_LIST_LIVE_JOBS, /* the same, but quick among many ended ones */
    SQL_LIST_RUNS,      /* the same, but then the schedule, and how many of the latest or 0 */
    SQL_OLDEST_JOBS,    /* after ended_at -> id, ended_at */
    SQL_SURPLUS_RUNS,   /* schedule, after id, how many ended runs stay -> id */
    SQL_TOTALS,         /* -> last id, first ended_at, last ended_at, size of ended jobs */
    SQL_ENDS,           /* -> jobs in each state from STATE_OK on; see registry/ends.h */
    SQL_TALLY,          /* queue, after ended_at, up to ended_at -> jobs, those not ok */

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

extern const char *const sql_texts[SQL_COUNT];

/* The one at index n takes a store from format n to n + 1. Format 0 is an empty file. */
extern const char *const sql_migrations[];
extern const int sql_format;
