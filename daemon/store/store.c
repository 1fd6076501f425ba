#include "store/store.h"

#include <stdio.h>

#include "proto/limits.h"

#define FILE_NAME "store.db"
#define RESULT_SIZE MIB

static bool copy_values(Arena *arena, Value *to, const Value *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
        if ((from[i].type == VALUE_TEXT || from[i].type == VALUE_BLOB) && from[i].size > 0 &&
            !(to[i].bytes = arena_copy(arena, from[i].bytes, from[i].size)))
            return false;
    }
    return true;
}

Statement *store_add(StoreRequest *request, Sql sql, const Value *parameters, size_t count) {
    Statement *statement = arena_alloc(&request->arena, sizeof(*statement) + count * sizeof(Value));
    if (!statement || !copy_values(&request->arena, statement->parameters, parameters, count)) {
        fault_system(&request->fault, ENOMEM, "cannot use the store");
        return NULL;
    }
    statement->next = NULL;
    statement->sql = sql;
    statement->rows = NULL;
    statement->row_count = 0;
    *(request->last ? &request->last->next : &request->first) = statement;
    return request->last = statement;
}

Value store_pack(StoreRequest *request, const ProtobufCMessage *message) {
    arena_reset(&request->scratch);
    ProtobufCBinaryData packed = message_pack(message, &request->scratch);
    if (!packed.data)
        fault_system(&request->fault, ENOMEM, "cannot use the store");
    return value_of_blob(packed);
}

void store_discard(StoreRequest *request) {
    store_reset(request);
    arena_free(&request->arena);
    arena_free(&request->scratch);
}

void store_reset(StoreRequest *request) {
    arena_reset(&request->arena);
    request->first = request->last = NULL;
    request->fault.number = 0;
    request->deletes = false;
}

/* ---- On the store's thread ---- */

typedef struct Collector {
    Arena *arena;
    Statement *statement;
    Row **end;
    size_t full_at;
} Collector;

static int collect_row(void *context, const Value *columns, size_t count) {
    Collector *collector = context;

    Row *row = arena_alloc(collector->arena, sizeof(*row) + count * sizeof(Value));
    if (!row || !copy_values(collector->arena, row->columns, columns, count))
        return -ENOMEM;
    row->next = NULL;
    *collector->end = row;
    collector->end = &row->next;
    collector->statement->row_count++;
    return collector->arena->size > collector->full_at;
}

static int run_statements(StoreRequest *request, Database *database) {
    Fault *fault = &request->fault;

    if (request->writes)
        database_lengthen_log(database);
    int r = request->writes ? database_run(database, SQL_BEGIN, NULL, NULL, NULL, fault) : 0;
    for (Statement *next = request->first; next && r == 0; next = next->next) {
        Collector collector = {&request->arena, next, &next->rows,
                               request->arena.size + RESULT_SIZE};
        r = database_run(database, next->sql, next->parameters, collect_row, &collector, fault);
    }
    if (r < 0 || !request->writes)
        return r;
    r = database_run(database, SQL_COMMIT, NULL, NULL, NULL, fault);
    if (r < 0)
        database_void_commit(database);
    return r;
}

static size_t run_request(Work *work) {
    StoreRequest *request = CONTAINER_OF(work, StoreRequest, work);
    Database *database = &request->store->database;

    if (!request->writes && !database->connection)
        return 0; /* nothing has been stored yet, and a full disk has no room for a store */
    if (request->prepare)
        request->prepare(request);
    if (request->fault.number || database_open(database, &request->fault) < 0)
        return 0;
    if (run_statements(request, database) < 0) {
        database_roll_back(database);
        database_trim_log(database);
    } else if (request->deletes) {
        database_shrink(database);
    }
    return 0;
}

/* ---- In the loop ---- */

void store_submit(Store *store, StoreRequest *request, void (*done)(Task *task)) {
    request->store = store;
    request->work = (Work){.run = run_request, .done.run = done};
    pool_submit(&store->pool, &store->strand, &request->work);
}

int store_read(Store *store, Sql sql, const Value *parameters, RowHandler *handler, void *context,
               Fault *fault) {
    Database *database = &store->database;
    return database->connection ? database_run(database, sql, parameters, handler, context, fault)
                                : 0;
}

int store_open(Store *store, Loop *loop, const char *state_folder, Fault *fault) {
    Database *database = &store->database;

    *database = (Database){0};
    strand_init(&store->strand, 0);
    int r = pool_init(&store->pool, loop);
    if (r < 0)
        return fault_system(fault, -r, "cannot start the store's thread");
    if (snprintf(database->path, PATH_MAX, "%s/" FILE_NAME, state_folder) >= PATH_MAX)
        return fault_system(fault, ENAMETOOLONG, "cannot use %s", state_folder);
    if (access(database->path, F_OK) < 0 && errno == ENOENT)
        return 0;
    r = database_open(database, fault);
    return database->blank ? 0 : r; /* with nothing to load, it can be made on first use */
}

void store_finish(Store *store) {
    pool_finish(&store->pool, -1);
}

void store_close(Store *store) {
    pool_destroy(&store->pool);
    database_close(&store->database);
}
