/* The SQLite file. These calls block, and only one thread makes them at a time. */
#pragma once

#include <limits.h>

#include "common/fault.h"
#include "proto/frame.h"
#include "store/sql.h"

typedef struct Value {
    enum {
        VALUE_INTEGER,
        VALUE_TEXT,
        VALUE_BLOB,
        VALUE_LENT_BLOB,
    } type;
    uint32_t size;
    union {
        uint64_t integer; /* NULL reads as 0 */
        const void *bytes;
    };
} Value;

static inline Value value_of_integer(uint64_t integer) {
    return (Value){.type = VALUE_INTEGER, .integer = integer};
}

static inline Value value_of_text(const char *text) {
    return (Value){.type = VALUE_TEXT, .size = (uint32_t)strlen(text), .bytes = text};
}

static inline Value value_of_blob(ProtobufCBinaryData blob) {
    return (Value){.type = VALUE_BLOB, .size = (uint32_t)blob.len, .bytes = blob.data};
}

/* For bytes that stay as they are until the request is done, and so need no copy. */
static inline Value value_of_lent_blob(ProtobufCBinaryData blob) {
    return (Value){.type = VALUE_LENT_BLOB, .size = (uint32_t)blob.len, .bytes = blob.data};
}

static inline ProtobufCBinaryData value_as_blob(Value value) {
    return bytes_of(value.bytes, value.size);
}

typedef struct Database {
    char path[PATH_MAX];
    struct sqlite3 *connection; /* NULL until it is open */
    struct sqlite3_stmt *statements[SQL_COUNT];
    int64_t log_size; /* as database_lengthen_log() left it */
    bool damaged;     /* and so not to be written again */
    bool blank;       /* it had no tables when it was last opened */
} Database;

/* Makes the file if need be. One that is damaged, or of a newer format, is left as it is. */
int database_open(Database *database, Fault *fault);
void database_close(Database *database);

/* Gets each row of a result. 0 goes on, 1 stops, and a negative errno value fails. */
typedef int RowHandler(void *context, const Value *columns, size_t count);

int database_run(Database *database, Sql sql, const Value *parameters, RowHandler *handler,
                 void *context, Fault *fault);

/* Before a transaction: makes the syncs of the next ones cheaper. */
void database_lengthen_log(Database *database);

/* After a commit has failed: sees to it that a crash of the daemon does not bring it back. */
void database_void_commit(Database *database);

/* After deleting: gives free pages back to the file system, if there are many. */
void database_shrink(Database *database);

/* After a rollback: gives back the room that the transaction took. */
void database_trim_log(Database *database);

/* Undoes the open transaction, if a failure has not done so already. */
void database_roll_back(Database *database);
