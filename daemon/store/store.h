/*
 * The database, on a thread of its own, since a sync can take tens of milliseconds. Requests run
 * one after the other and complete in that order. The file is made by the first that writes.
 */
#pragma once

#include "loop/pool.h"
#include "store/database.h"

typedef struct Store {
    Database database;
    Pool pool;
    Strand strand;
} Store;

typedef struct Row {
    struct Row *next;
    Value columns[];
} Row;

typedef struct Statement {
    struct Statement *next;
    Sql sql;
    Row *rows; /* at least one if there is any, but no more once they fill a megabyte */
    size_t row_count;
    Value parameters[];
} Statement;

/* All zeros is an empty request. */
typedef struct StoreRequest {
    Work work;
    Store *store;
    Arena arena; /* holds the statements and their results */
    Arena scratch;
    Statement *first, *last;
    bool writes; /* then it is one transaction, and is synced */
    bool deletes;
    void (*prepare)(struct StoreRequest *request); /* if set, runs on the store's thread first */
    Fault fault;                                   /* its number is 0 after a success */
} StoreRequest;

/* Opens the file if it exists, so that its faults show at once. Call store_close() in any case. */
int store_open(Store *store, Loop *loop, const char *state_folder, Fault *fault);

/* Completes all requests, and those that their completions make. */
void store_finish(Store *store);
void store_close(Store *store);

/* A query that blocks, for use before the first request. A store not yet made has no rows. */
int store_read(Store *store, Sql sql, const Value *parameters, RowHandler *handler, void *context,
               Fault *fault);

/* Copies the parameters. If memory runs out it gives NULL, and the request will fail. */
Statement *store_add(StoreRequest *request, Sql sql, const Value *parameters, size_t count);

#define STORE_ADD(request, sql, ...) \
    store_add(request, sql, (Value[]){__VA_ARGS__}, sizeof((Value[]){__VA_ARGS__}) / sizeof(Value))

/* A message as a parameter. It lasts until the next call. */
Value store_pack(StoreRequest *request, const ProtobufCMessage *message);

/* `done` gets the request's `work.done`. */
void store_submit(Store *store, StoreRequest *request, void (*done)(Task *task));

/* Both leave it empty. The first keeps some memory for its next use. */
void store_reset(StoreRequest *request);
void store_discard(StoreRequest *request);
