#include "engine/jobs/tokens.h"

/*
 * The answers that are lost with a daemon are among its last. So the store has only its latest
 * tokens, from one to two generations of them, and those outlive it for long.
 */
#define GENERATION 50000
#define KEPT_FOR (NS_PER_S * 7 * 24 * 3600)

static ProtobufCBinaryData token_of(const Call *put) {
    return put->spec->put->token;
}

static int compare_tokens(const void *left, const void *right) {
    ProtobufCBinaryData a = token_of(left), b = token_of(right);

    if (a.len != b.len)
        return a.len < b.len ? -1 : 1;
    return memcmp(a.data, b.data, a.len);
}

void tokens_init(Engine *engine) {
    engine->tokens = (Tokens){.unsaved.compare = compare_tokens, .first_at = time_of_day()};
}

int tokens_find(Engine *engine, const Call *put, uint64_t *ret_job, Fault *fault) {
    *ret_job = 0;
    if (token_of(put).len == 0)
        return 0;
    const Call *earlier = map_find(&engine->tokens.unsaved, put);
    if (earlier) {
        *ret_job = earlier->event.job;
        return 0;
    }
    Query query = STORE_QUERY(&engine->store, SQL_TOKEN, BLOB(token_of(put)));
    if (query_next(&query))
        *ret_job = query.columns[0].integer;
    return query_end(&query, 0, fault);
}

int tokens_add(Engine *engine, Call *put) {
    return token_of(put).len > 0 ? map_add(&engine->tokens.unsaved, put) : 0;
}

static void write_token(void *item, void *context) {
    const Call *put = item;
    Engine *engine = context;
    Tokens *tokens = &engine->tokens;
    uint64_t now = time_of_day();

    if (tokens->written++ % GENERATION == 0) {
        STORE_WRITE(&engine->store, SQL_DELETE_TOKENS, INTEGER(now - MIN(now, KEPT_FOR)),
                    INTEGER(tokens->first_at), INTEGER(tokens->generation_at));
        tokens->generation_at = now;
    }
    STORE_WRITE(&engine->store, SQL_PUT_TOKEN, BLOB(token_of(put)), INTEGER(put->event.job),
                INTEGER(now));
}

void tokens_write(Engine *engine) {
    map_each(&engine->tokens.unsaved, write_token, engine);
}

void tokens_forget_unsaved(Engine *engine) {
    map_clear(&engine->tokens.unsaved, NULL);
}
