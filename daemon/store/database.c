#include "store/database.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>

#include "proto/limits.h"
#include "state/folder.h"
#include "store/vfs.h"

enum {
    APPLICATION_ID = 0x70687364, /* "phsd" */
    USUAL_LOG_SIZE = 4 << 20,    /* SQLite starts it over after 1,000 pages */
    LOG_GROWTH = 4,
    SPARE_PAGES = 256,    /* free ones that are not worth giving back */
    REBUILT_PAGES = 8192, /* at most, since a rebuild holds them in memory */
};

int database_refuse_damaged(Database *database, const char *symptom, Fault *fault) {
    database->damaged = true;
    return fault_set(fault, EUCLEAN,
                     "the store %s is damaged (%s), and has been left as it is: restore it from a "
                     "backup, or move its folder aside to start afresh",
                     database->path, symptom);
}

int database_explain(Database *database, int code, Fault *fault) {
    int number = sqlite3_system_errno(database->connection);

    switch (code & 0xff) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return database_refuse_damaged(database, sqlite3_errstr(code), fault);
    case SQLITE_FULL:
        return fault_system(fault, ENOSPC, "cannot write to the store %s", database->path);
    case SQLITE_NOMEM:
        return fault_system(fault, ENOMEM, "cannot use the store %s", database->path);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return fault_system(fault, number ?: EIO, "cannot use the store %s", database->path);
    default:
        return fault_set(fault, EIO, "cannot use the store %s: %s", database->path,
                         sqlite3_errmsg(database->connection));
    }
}

static int execute(Database *database, const char *script, Fault *fault) {
    int code = sqlite3_exec(database->connection, script, NULL, NULL, NULL);
    return code == SQLITE_OK ? 0 : database_explain(database, code, fault);
}

/* ---- Opening ---- */

typedef struct Identity {
    long application, format, tables;
} Identity;

/* Short of memory, a pragma gives NULL in place of an error. */
static int read_identity(void *identity, int count, char **values, char **names) {
    if (!values[0] || !values[1] || !values[2])
        return 1;
    *(Identity *)identity = (Identity){strtol(values[0], NULL, 10), strtol(values[1], NULL, 10),
                                       strtol(values[2], NULL, 10)};
    return 0;
}

/* Returns the format. */
static int identify(Database *database, Fault *fault) {
    Identity found = {0};

    /* Exclusive locking needs no shared-memory file, which a full disk would have no room for. */
    int code = sqlite3_exec(database->connection, "PRAGMA locking_mode = EXCLUSIVE", 0, 0, 0)
                   ?: sqlite3_exec(database->connection,
                                   "SELECT *, (SELECT count(*) FROM sqlite_schema)"
                                   " FROM pragma_application_id, pragma_user_version",
                                   read_identity, &found, NULL);
    if (code != SQLITE_OK)
        return database_explain(database, code == SQLITE_ABORT ? SQLITE_NOMEM : code, fault);
    if (found.tables > 0 && (found.application != APPLICATION_ID || found.format < 1))
        return database_refuse_damaged(database, "it was not made by phased", fault);
    if (found.format > sql_format || found.format < 0)
        return fault_set(fault, EPROTO,
                         "the store %s has format %ld, which is newer than this phased's %d: "
                         "upgrade phased",
                         database->path, found.format, sql_format);
    return (int)found.format;
}

static int migrate(Database *database, int format, Fault *fault) {
    char finish[96];

    int r = execute(database, "BEGIN IMMEDIATE", fault);
    if (r == 0 && format == 0)
        r = execute(database, sql_schema, fault);
    for (; r == 0 && format > 0 && format < sql_format; format++)
        r = execute(database, sql_migrations[format], fault);
    snprintf(finish, sizeof(finish), "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
             APPLICATION_ID, sql_format);
    return r < 0 ? r : execute(database, finish, fault);
}

/* Closing would otherwise fold the write-ahead log into a file that we must not touch. */
static void allow_checkpoint(Database *database, bool allow) {
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !allow, NULL);
}

static int connect_and_prepare(Database *database, Fault *fault) {
    char path[PATH_MAX];

    if (vfs_create(fault) < 0)
        return -fault->number;
    snprintf(path, sizeof(path), "%s/" STORE_FILE, state_folder_path());
    int code = sqlite3_open_v2(path, &database->connection,
                               SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, VFS_NAME);
    if (code != SQLITE_OK)
        return database_explain(database, code, fault);
    allow_checkpoint(database, false);
    int format = identify(database, fault);
    if (format < 0)
        return format;
    database->blank = format == 0;

    allow_checkpoint(database, true);

    /* Erasing what is deleted would write all of it to the log once more. */
    int r = execute(database,
                    "PRAGMA secure_delete = FAST; PRAGMA auto_vacuum = INCREMENTAL;"
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                    "PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY",
                    fault);
    return r == 0 && format < sql_format ? migrate(database, format, fault) : r;
}

int database_open(Database *database, Fault *fault) {
    int r = database->connection ? 0 : connect_and_prepare(database, fault);
    if (r < 0)
        database_close(database);
    return r;
}

void database_close(Database *database) {
    for (Sql sql = 0; sql < SQL_COUNT; sql++) {
        sqlite3_finalize(database->statements[sql]);
        database->statements[sql] = NULL;
    }
    if (database->connection && (database->damaged || vfs_is_overwritten()))
        allow_checkpoint(database, false);
    sqlite3_close(database->connection);
    database->connection = NULL;
    database->log_size = 0;
}

/* ---- The write-ahead log ---- */

/*
 * A sync that lengthens a file must wait for the file system's own journal too. So each time that
 * the write-ahead log has grown, zeros take it well ahead. Recovery stops at them.
 */
static void lengthen_log(Database *database) {
    static char zeros[64 * KIB]; /* not const, which would put it in the program's file */
    sqlite3_file *log;
    sqlite3_int64 size;

    if (database->log_size >= USUAL_LOG_SIZE || database->damaged ||
        sqlite3_file_control(database->connection, NULL, SQLITE_FCNTL_JOURNAL_POINTER, &log) ||
        !log->pMethods || log->pMethods->xFileSize(log, &size) || size <= database->log_size)
        return;
    int64_t wanted = MIN(LOG_GROWTH * size, USUAL_LOG_SIZE);
    while (size < wanted && log->pMethods->xWrite(log, zeros, sizeof(zeros), size) == SQLITE_OK)
        size += (int64_t)sizeof(zeros);
    database->log_size = size;
}

void database_prepare_transaction(Database *database, bool in_memory) {
    const char *spilling = in_memory ? "PRAGMA cache_spill = OFF" : "PRAGMA cache_spill = ON";

    if (in_memory != database->in_memory &&
        sqlite3_exec(database->connection, spilling, NULL, NULL, NULL) == SQLITE_OK)
        database->in_memory = in_memory;
    lengthen_log(database);
}

/*
 * A commit whose sync fails is rolled back in memory, but stays whole in the write-ahead log, where
 * recovery would find it. The next commit is written over it, even if its own sync fails too.
 */
void database_void_commit(Database *database) {
    char rewrite[48];

    database_roll_back(database);
    snprintf(rewrite, sizeof(rewrite), "PRAGMA user_version = %d", sql_format);
    if (!database->damaged)
        sqlite3_exec(database->connection, rewrite, NULL, NULL, NULL);
}

/* ---- Giving room back ---- */

static int read_number(void *number, int count, char **values, char **names) {
    *(long *)number = values[0] ? strtol(values[0], NULL, 10) : 0;
    return 0;
}

static long pragma(Database *database, const char *statement) {
    long number = 0;
    sqlite3_exec(database->connection, statement, read_number, &number, NULL);
    return number;
}

/* A store that began in format 1 cannot shrink page by page until it has been rebuilt once. */
void database_shrink(Database *database) {
    long free_pages = pragma(database, "PRAGMA freelist_count");
    long used_pages = pragma(database, "PRAGMA page_count") - free_pages;

    if (free_pages < SPARE_PAGES + used_pages / 4)
        return;
    if (!pragma(database, "PRAGMA auto_vacuum")) {
        if (used_pages > REBUILT_PAGES)
            return;
        pragma(database, "VACUUM");
    }
    for (long before = LONG_MAX; free_pages > 0 && free_pages < before;) {
        before = free_pages;
        pragma(database, "PRAGMA incremental_vacuum(512)");
        free_pages = pragma(database, "PRAGMA freelist_count");
    }
    pragma(database, "PRAGMA wal_checkpoint");
}

/* What a transaction has spilled into the write-ahead log stays there when it fails. */
static void trim_log(Database *database) {
    sqlite3_file *log;
    sqlite3_int64 size;

    if (!database->damaged &&
        !sqlite3_file_control(database->connection, NULL, SQLITE_FCNTL_JOURNAL_POINTER, &log) &&
        log->pMethods && !log->pMethods->xFileSize(log, &size) && size > 2L * USUAL_LOG_SIZE) {
        pragma(database, "PRAGMA wal_checkpoint(TRUNCATE)");
        database->log_size = 0;
    }
}

void database_roll_back(Database *database) {
    if (!sqlite3_get_autocommit(database->connection))
        sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    trim_log(database);
}
