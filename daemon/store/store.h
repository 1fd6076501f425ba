/*
 * Transactions and queries. They block, and only the engine's thread makes them. The file is made
 * by the first transaction, so a daemon that stores nothing needs no room on the disk.
 */
#pragma once

#include "proto/frame.h"
#include "store/database.h"

typedef struct Value {
    enum {
        VALUE_INTEGER,
        VALUE_TEXT,
        VALUE_BLOB,
    } type;
    uint64_t integer; /* NULL reads as 0 */
    ProtobufCBinaryData bytes;
} Value;

#define INTEGER(number) ((Value){.type = VALUE_INTEGER, .integer = (uint64_t)(number)})
#define TEXT(string) ((Value){.type = VALUE_TEXT, .bytes = bytes_of_string(string)})
#define BLOB(data) ((Value){.type = VALUE_BLOB, .bytes = (data)})

typedef struct Store {
    Database database;
    bool writing;
    bool deleted; /* jobs, in this transaction */
    Fault fault;  /* the first of this transaction, after which its writes do nothing */
    Arena packed;
} Store;

/* Opens the file if it exists, so that its faults show at once. Call store_close() in any case. */
int store_open(Store *store, const char *state_folder, Fault *fault);
void store_close(Store *store);

/* ---- Writing ---- */

/* With `in_memory`, nothing reaches the disk before the commit, so it works on a full one. */
void store_begin(Store *store, bool in_memory);

void store_write(Store *store, Sql sql, const Value *parameters);
#define STORE_WRITE(store, sql, ...) store_write(store, sql, (Value[]){__VA_ARGS__})

/* A message as a parameter. It lasts until the next call. */
Value store_pack(Store *store, const ProtobufCMessage *message);

/* Fails the transaction with an errno value. */
void store_fail(Store *store, int error);

/* Syncs the transaction, or else rolls it back and says why. */
int store_commit(Store *store, Fault *fault);
void store_roll_back(Store *store);

/* ---- Reading ---- */

typedef struct Query {
    Store *store;
    struct sqlite3_stmt *statement;
    int code;         /* SQLite's */
    Value columns[6]; /* of the current row */
} Query;

/* It sees the open transaction. The parameters' bytes must last until query_end(). */
Query store_query(Store *store, Sql sql, const Value *parameters);
#define STORE_QUERY(store, sql, ...) store_query(store, sql, (Value[]){__VA_ARGS__})

/* False after the last row, and after a failure. */
bool query_next(Query *query);

/* Fails with the query's own error, or else as store_explain_row() does. */
int query_end(Query *query, int error, Fault *fault);

/* For 0, or the negative errno value at which a row was given up. -EBADMSG means damage. */
int store_explain_row(Store *store, int error, Fault *fault);
