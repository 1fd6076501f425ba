#include "store/sql.h"

#include "common/macros.h"

/* Takes a job's description off its account, and deletes it with its last job. */
#define RELEASE_SPEC                                                            \
    "UPDATE uses SET jobs = jobs - 1 WHERE spec = old.spec AND spec <> old.id;" \
    "DELETE FROM uses WHERE spec = old.spec AND jobs = 0;"                      \
    "DELETE FROM specs WHERE id = old.spec"                                     \
    "  AND NOT EXISTS (SELECT 1 FROM uses WHERE spec = old.spec)"               \
    "  AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = old.spec AND spec = id);"
#define USE_SPEC \
    "INSERT INTO uses VALUES (new.spec, 1) ON CONFLICT (spec) DO UPDATE SET jobs = jobs + 1;"
#define SPEC_TRIGGERS                                                                              \
    "CREATE TRIGGER use_spec AFTER INSERT ON jobs WHEN new.id <> new.spec BEGIN " USE_SPEC " END;" \
    "CREATE TRIGGER change_spec AFTER UPDATE OF spec ON jobs WHEN new.spec <> old.spec"            \
    "  BEGIN " USE_SPEC RELEASE_SPEC " END;"

/* What each hot folder has dealt with. */
#define FILES_TABLE                                                               \
    "CREATE TABLE files (schedule INTEGER, path TEXT, identity INTEGER NOT NULL," \
    "  PRIMARY KEY (schedule, path)) WITHOUT ROWID;"                              \
    "CREATE TRIGGER release_files AFTER DELETE ON jobs WHEN old.schedule = 0"     \
    "  BEGIN DELETE FROM files WHERE schedule = old.id; END;"

/* Of puts that may be sent again. */
#define TOKENS_TABLE                                                                          \
    "CREATE TABLE tokens (token BLOB PRIMARY KEY, job INTEGER NOT NULL, at INTEGER NOT NULL)" \
    "  WITHOUT ROWID;"

/*
 * Failed, timed out or interrupted, or a row of messages of which some may have. With IN, SQLite
 * would build a temporary table for each row that is written.
 */
#define MAY_HAVE_FAILED "(state = 4 OR state = 5 OR state = 8 OR span > 1 AND unsuccessful > 0)"
#define FAILURES_INDEX "CREATE INDEX failed_jobs ON jobs (id) WHERE " MAY_HAVE_FAILED ";"

/*
 * A job's row has what changes and what is searched for. Its description is apart, since the jobs
 * of one `--each` share it, and so is the environment, which most descriptions share. Both go with
 * the last job that has them. A description has the id of its first job, or a negative one if it
 * replaced another, and `uses` counts the other jobs: an index would have each busy queue write a
 * page of its own.
 *
 * A live job's `end_order` is 0. A row from format 1 has no `ended_at`: its `end_order` is a time.
 * A row of messages stands for the `span` ids that end with its own. One of size 0 never expires.
 */
const char sql_schema[] =
    "CREATE TABLE callers (id INTEGER PRIMARY KEY, caller BLOB NOT NULL UNIQUE);"
    "CREATE TABLE specs (id INTEGER PRIMARY KEY, caller INTEGER NOT NULL, spec BLOB NOT NULL,"
    "  body BLOB NOT NULL);"
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, state INTEGER NOT NULL,"
    "  end_order INTEGER NOT NULL, size INTEGER NOT NULL, progress BLOB NOT NULL,"
    "  spec INTEGER NOT NULL, name TEXT NOT NULL, queue TEXT NOT NULL, input BLOB NOT NULL,"
    "  schedule INTEGER NOT NULL, span INTEGER NOT NULL, unsuccessful INTEGER NOT NULL,"
    "  ends INTEGER NOT NULL, ended_at INTEGER);"
    "CREATE TABLE uses (spec INTEGER PRIMARY KEY, jobs INTEGER NOT NULL);"
    "CREATE TABLE answers (id INTEGER PRIMARY KEY, answer BLOB NOT NULL);"
    "CREATE TABLE queues (name TEXT PRIMARY KEY, settings BLOB NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE steps (job INTEGER, id INTEGER, checkpoint BLOB NOT NULL, command INTEGER,"
    "  PRIMARY KEY (job, id)) WITHOUT ROWID;"
    "CREATE TABLE events (job INTEGER NOT NULL, position INTEGER NOT NULL, seq INTEGER NOT NULL,"
    "  event BLOB NOT NULL, UNIQUE (job, position));"

    "CREATE INDEX specs_by_caller ON specs (caller);"
    "CREATE INDEX jobs_by_end ON jobs (end_order);"
    "CREATE INDEX jobs_by_schedule ON jobs (schedule) WHERE schedule <> 0;"
    "CREATE INDEX jobs_by_name ON jobs (name) WHERE name <> '';" FAILURES_INDEX

        SPEC_TRIGGERS "CREATE TRIGGER release_spec AFTER DELETE ON jobs BEGIN " RELEASE_SPEC " END;"
    "CREATE TRIGGER release_plan AFTER DELETE ON jobs BEGIN"
    "  DELETE FROM steps WHERE job = old.id; DELETE FROM events WHERE job = old.id; END;"
    "CREATE TRIGGER release_answers AFTER DELETE ON jobs"
    "  BEGIN DELETE FROM answers WHERE id > old.id - old.span AND id <= old.id; END;"
    "CREATE TRIGGER release_caller AFTER DELETE ON specs"
    "  WHEN NOT EXISTS (SELECT 1 FROM specs WHERE caller = old.caller)"
    "  BEGIN DELETE FROM callers WHERE id = old.caller; END;" FILES_TABLE TOKENS_TABLE;

/* None rewrites the rows, so that an upgrade needs no room on the disk. */
const char *const sql_migrations[] = {
    [1] = "DROP TRIGGER use_spec;"
          "ALTER TABLE jobs RENAME COLUMN ended_at TO end_order;"
          "ALTER TABLE steps ADD COLUMN command INTEGER;"
          "ALTER TABLE jobs ADD COLUMN ended_at INTEGER;" SPEC_TRIGGERS FILES_TABLE TOKENS_TABLE,
    [2] = "DROP INDEX IF EXISTS failed_jobs;" FAILURES_INDEX,
};

const int sql_format = ARRAY_SIZE(sql_migrations);

#define JOBS "SELECT id, progress, input, spec, size FROM jobs"
#define FROM_SPEC " FROM specs JOIN callers ON callers.id = specs.caller WHERE specs.id = ?"
#define RUNS "schedule = ?4 AND schedule <> 0"
#define ENDED_RUNS RUNS " AND +end_order > 0 AND unsuccessful = ?3"
#define LISTED                                                        \
    "id > ?1 AND ?2 IN ('', queue) AND (?3 >> state & 1 OR span > 1)" \
    " AND (+end_order = 0 OR ifnull(ended_at, end_order) >= ?6) ORDER BY id"

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
const char *const sql_texts[SQL_COUNT] = {
    [SQL_BEGIN] = "BEGIN IMMEDIATE",
    [SQL_COMMIT] = "COMMIT",

    [SQL_ADD_CALLER] = "INSERT OR IGNORE INTO callers (caller) VALUES (?)",
    [SQL_ADD_SPEC] =
        "INSERT OR IGNORE INTO specs VALUES (?, (SELECT id FROM callers WHERE caller = ?), ?, ?)",
    [SQL_ADD_JOB] =
        "INSERT OR ROLLBACK INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [SQL_UPDATE_JOB] =
        "UPDATE jobs SET state = ?2, end_order = ?3, size = ?4, progress = ?5, unsuccessful = ?6,"
        "  ends = ?7, ended_at = ?8 WHERE id = ?1",
    [SQL_CHANGE_JOB] = "UPDATE jobs SET spec = ?2, queue = ?3, name = ?4 WHERE id = ?1",
    [SQL_DELETE_JOB] = "DELETE FROM jobs WHERE id = ?",

    [SQL_SPEC] = "SELECT spec, length(body), length(callers.caller)" FROM_SPEC,
    [SQL_SPEC_BULK] = "SELECT callers.caller, body" FROM_SPEC,

    [SQL_CONTENTS] = "SELECT progress, input FROM jobs WHERE id = ?",

    [SQL_LIVE_JOBS] = JOBS " WHERE end_order = 0 AND id > ? ORDER BY id",
    [SQL_JOB_BY_ID] =
        JOBS " WHERE id = (SELECT min(id) FROM jobs WHERE id >= ?1) AND id - span < ?1",
    [SQL_JOB_BY_NAME] = JOBS " WHERE name = ? AND name <> '' ORDER BY id DESC LIMIT 1",
    [SQL_LIST_JOBS] = JOBS " WHERE (?4 OR schedule = 0) AND " LISTED,
    [SQL_LIST_LIVE_JOBS] = JOBS " WHERE end_order = 0 AND (?4 OR schedule = 0) AND " LISTED,
    [SQL_LIST_RECENT_JOBS] =
        JOBS " WHERE id IN (SELECT id FROM jobs WHERE end_order = 0 AND id > ?1 UNION ALL"
             "  SELECT id FROM jobs WHERE end_order >= ?6 AND +id > ?1)"
             " AND (?4 OR schedule = 0) AND " LISTED,
    [SQL_LIST_FAILED_JOBS] = JOBS " INDEXED BY failed_jobs WHERE " MAY_HAVE_FAILED
                                  " AND (?4 OR schedule = 0) AND " LISTED,
    [SQL_LIST_RUNS] =
        JOBS " WHERE " RUNS " AND (?5 = 0 OR id > ifnull((SELECT id FROM jobs WHERE " RUNS
             " ORDER BY id DESC LIMIT 1 OFFSET ?5), 0)) AND " LISTED,
    [SQL_OLDEST_JOBS] = JOBS " WHERE end_order > ? AND size > ? AND (? OR unsuccessful = 0)"
                             " ORDER BY end_order",
    [SQL_SURPLUS_RUNS] =
        JOBS " WHERE " ENDED_RUNS " AND id > ?1 AND id <= (SELECT id FROM jobs WHERE " ENDED_RUNS
             " ORDER BY id DESC LIMIT 1 OFFSET ?2) ORDER BY id",
    [SQL_TOTALS] = "SELECT (SELECT seq FROM sqlite_sequence WHERE name = 'jobs'),"
                   "  (SELECT min(0, min(id)) FROM specs), min(ifnull(ended_at, end_order)),"
                   "  max(end_order), sum(size), sum(iif(size > ?, size, 0))"
                   "  FROM jobs NOT INDEXED WHERE end_order > 0",
    [SQL_ENDS] = "SELECT sum(ends & 255), sum(ends >> 8 & 255), sum(ends >> 16 & 255),"
                 "  sum(ends >> 24 & 255), sum(ends >> 32 & 255), sum(ends >> 40 & 255) FROM jobs",
    [SQL_FAILURES] = "SELECT queue, ends FROM jobs INDEXED BY failed_jobs WHERE " MAY_HAVE_FAILED,
    [SQL_LATER_END] = "SELECT 1 FROM jobs WHERE end_order >= ? LIMIT 1 OFFSET ?",
    [SQL_TALLY] = "SELECT count(*), sum(unsuccessful) FROM jobs"
                  "  WHERE queue = ? AND end_order > ? AND end_order <= ?",

    [SQL_STEPS] = "SELECT id, checkpoint, command FROM steps WHERE job = ? ORDER BY id",
    [SQL_PUT_STEP] = "INSERT INTO steps (job, id, checkpoint) VALUES (?, ?, ?)"
                     "  ON CONFLICT (job, id) DO UPDATE SET checkpoint = excluded.checkpoint",
    [SQL_SET_STEP_COMMAND] = "UPDATE steps SET command = ?3 WHERE job = ?1 AND id = ?2",
    [SQL_DELETE_STEPS] = "DELETE FROM steps WHERE job = ? AND id BETWEEN ? AND ?",
    [SQL_EVENTS] = "SELECT position, seq, event FROM events WHERE job = ? AND position > ?"
                   "  ORDER BY position",
    [SQL_PUT_EVENT] = "REPLACE INTO events VALUES (?, ?, ?, ?)",
    [SQL_DELETE_EVENTS] = "DELETE FROM events WHERE job = ? AND position <= ?",

    [SQL_ANSWER] = "SELECT answer FROM answers WHERE id = ?",
    [SQL_ANSWER_SIZES] = "SELECT id, length(answer) FROM answers WHERE id BETWEEN ? AND ?",
    [SQL_PUT_ANSWER] = "REPLACE INTO answers VALUES (?, ?)",
    [SQL_DELETE_ANSWER] = "DELETE FROM answers WHERE id = ?",

    [SQL_FILES] = "SELECT path, identity FROM files WHERE schedule = ?",
    [SQL_PUT_FILE] = "REPLACE INTO files VALUES (?, ?, ?)",
    [SQL_DELETE_FILE] = "DELETE FROM files WHERE schedule = ? AND path = ?",

    [SQL_TOKEN] = "SELECT job FROM tokens WHERE token = ?",
    [SQL_PUT_TOKEN] = "REPLACE INTO tokens VALUES (?, ?, ?)",
    [SQL_DELETE_TOKENS] = "DELETE FROM tokens WHERE at < ?1 OR at >= ?2 AND at < ?3",

    [SQL_QUEUES] = "SELECT name, settings FROM queues",
    [SQL_PUT_QUEUE] = "REPLACE INTO queues VALUES (?, ?)",
    [SQL_DELETE_QUEUE] = "DELETE FROM queues WHERE name = ?",
};
// NOLINTEND(bugprone-suspicious-missing-comma)
