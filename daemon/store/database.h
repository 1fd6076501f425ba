/* The SQLite file: opening, migrating and keeping it small. Only store/ calls these. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "common/fault.h"
#include "store/sql.h"

typedef struct Database {
    char path[PATH_MAX];
    struct sqlite3 *connection; /* NULL until it is open */
    struct sqlite3_stmt *statements[SQL_COUNT];
    int64_t log_size; /* as it was last lengthened */
    bool in_memory;   /* see store_begin() */
    bool damaged;     /* and so not to be written again */
    bool blank;       /* it had no tables when it was last opened */
} Database;

/* Makes the file if need be. One that is damaged, or of a newer format, is left as it is. */
int database_open(Database *database, Fault *fault);
void database_close(Database *database);

/* Both fill in `fault`: for one of SQLite's result codes, or for a store that cannot be trusted. */
int database_explain(Database *database, int code, Fault *fault);
int database_refuse_damaged(Database *database, const char *symptom, Fault *fault);

/* Before store_begin()'s transaction. It also makes the syncs of the next ones cheaper. */
void database_prepare_transaction(Database *database, bool in_memory);

/* After a commit has failed: sees to it that a crash of the daemon does not bring it back. */
void database_void_commit(Database *database);

/* After deleting: gives free pages back to the file system, if there are many. */
void database_shrink(Database *database);

/* Undoes the open transaction, if a failure has not, and gives back the room that it took. */
void database_roll_back(Database *database);
