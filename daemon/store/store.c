#include "store/store.h"

#include <assert.h>
#include <sqlite3.h>
#include <stdio.h>

#include "store/snapshot.h"
#include "store/vfs.h"

int store_open(Store *store, const char *state_folder, Fault *fault) {
    Database *database = &store->database;

    *store = (Store){0};
    snapshots_remove_all();
    if (snprintf(database->path, PATH_MAX, "%s/" STORE_FILE, state_folder) >= PATH_MAX)
        return fault_system(fault, ENAMETOOLONG, "cannot use %s", state_folder);
    if (access(database->path, F_OK) < 0 && errno == ENOENT)
        return 0;
    int r = database_open(database, fault);
    return database->blank ? 0 : r; /* with nothing to load, it can be made on first use */
}

void store_close(Store *store) {
    database_close(&store->database);
    arena_free(&store->packed);
}

/* ---- Reading ---- */

static int bind(sqlite3_stmt *statement, int index, Value value) {
    const void *bytes = value.bytes.len ? value.bytes.data : (void *)""; /* NULL would bind NULL */
    int size = (int)value.bytes.len;

    if (value.type == VALUE_INTEGER)
        return sqlite3_bind_int64(statement, index, (int64_t)value.integer);
    if (value.type == VALUE_TEXT)
        return sqlite3_bind_text(statement, index, bytes, size, SQLITE_STATIC);
    return sqlite3_bind_blob(statement, index, bytes, size, SQLITE_STATIC);
}

Query store_query(Store *store, Sql sql, const Value *parameters) {
    Database *database = &store->database;
    sqlite3_stmt **statement = &database->statements[sql];
    int code = SQLITE_OK;

    if (!database->connection)
        return (Query){.store = store, .code = SQLITE_DONE};
    if (!*statement)
        code = sqlite3_prepare_v3(database->connection, sql_texts[sql], -1,
                                  SQLITE_PREPARE_PERSISTENT, statement, NULL);
    assert(!sqlite3_stmt_busy(*statement));
    for (int i = 0; parameters && code == SQLITE_OK && i < sqlite3_bind_parameter_count(*statement);
         i++)
        code = bind(*statement, i + 1, parameters[i]);
    return (Query){.store = store, .statement = *statement, .code = code};
}

static void read_column(Query *query, int index) {
    sqlite3_stmt *statement = query->statement;
    int type = sqlite3_column_type(statement, index);

    if (type != SQLITE_TEXT && type != SQLITE_BLOB) {
        query->columns[index] = INTEGER(sqlite3_column_int64(statement, index));
        return;
    }
    const void *bytes = sqlite3_column_blob(statement, index);
    if (!bytes && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM)
        query->code = SQLITE_NOMEM;
    query->columns[index] = BLOB(bytes_of(bytes, (size_t)sqlite3_column_bytes(statement, index)));
}

bool query_next(Query *query) {
    if (query->code != SQLITE_OK && query->code != SQLITE_ROW)
        return false;
    query->code = sqlite3_step(query->statement);
    for (int i = 0; query->code == SQLITE_ROW && i < sqlite3_column_count(query->statement); i++)
        read_column(query, i);
    return query->code == SQLITE_ROW;
}

int store_explain_row(Store *store, int error, Fault *fault) {
    if (error == -EBADMSG) {
        database_refuse_damaged(&store->database, "a row cannot be read", fault);
        return -EUCLEAN;
    }
    if (error < 0)
        fault_system(fault, -error, "cannot read the store %s", store->database.path);
    return error;
}

int query_end(Query *query, int error, Fault *fault) {
    Store *store = query->store;
    Database *database = &store->database;
    int r;

    if (query->code != SQLITE_OK && query->code != SQLITE_ROW && query->code != SQLITE_DONE)
        r = database_explain(database, query->code, fault);
    else
        r = store_explain_row(store, error, fault);
    sqlite3_reset(query->statement);

    if (r < 0 && store->writing && !store->fault.number) /* SQLite may have rolled it back */
        store->fault = *fault;
    return r;
}

/* ---- Writing ---- */

void store_write(Store *store, Sql sql, const Value *parameters) {
    assert(store->writing);
    if (store->fault.number)
        return;
    Query query = store_query(store, sql, parameters);
    query_next(&query);
    query_end(&query, 0, &store->fault);
    store->deleted |= sql == SQL_DELETE_JOB;
}

void store_fail(Store *store, int error) {
    if (!store->fault.number)
        fault_system(&store->fault, error, "cannot use the store");
}

Value store_pack(Store *store, const ProtobufCMessage *message) {
    arena_reset(&store->packed);
    ProtobufCBinaryData packed = message_pack(message, &store->packed);
    if (!packed.data)
        store_fail(store, ENOMEM);
    return BLOB(packed);
}

void store_begin(Store *store, bool in_memory) {
    Database *database = &store->database;

    assert(!store->writing);
    store->writing = true;
    store->deleted = false;
    store->fault.number = 0;
    if (database->damaged)
        database_refuse_damaged(database, "as an earlier request found", &store->fault);
    else if (database_open(database, &store->fault) == 0 && vfs_verify(&store->fault) == 0)
        database_prepare_transaction(database, in_memory);
    store_write(store, SQL_BEGIN, NULL);
}

void store_roll_back(Store *store) {
    store->writing = false;
    if (store->database.connection)
        database_roll_back(&store->database);
}

int store_commit(Store *store, Fault *fault) {
    bool is_whole = !store->fault.number;

    store_write(store, SQL_COMMIT, NULL);
    if (!store->fault.number) {
        store->writing = false;
        if (store->deleted)
            database_shrink(&store->database);
        return 0;
    }
    if (is_whole)
        database_void_commit(&store->database);
    store_roll_back(store);
    *fault = store->fault;
    return -fault->number;
}
