/* libphase for Node. lib/connection.js is the only caller, and describes the calls. */
#pragma once

#define NAPI_VERSION 8

#include <node_api.h>
#include <phase.h>
#include <uv.h>

/* The JavaScript functions that a handle calls. */
typedef enum Listener {
    ON_OPEN,
    ON_EVENT,
    ON_END,
    ON_DELIVERY,
    ON_REVOKED,
    ON_BROKEN,
    LISTENER_COUNT,
} Listener;

typedef struct Handle {
    napi_env env;
    phase_t *phase;
    napi_ref listeners[LISTENER_COUNT];
    napi_async_context context;
    napi_async_cleanup_hook_handle cleanup;
    napi_async_work connecting;
    uv_poll_t poll;
    int64_t patience;
    int error;
    bool closing;
} Handle;

/* ---- handle.c ---- */

napi_value handle_open(napi_env env, napi_callback_info info);
napi_value handle_close(napi_env env, napi_callback_info info);
napi_value handle_keep_alive(napi_env env, napi_callback_info info);

/* Reads `count` arguments, of which the first is the handle. */
Handle *handle_arguments(napi_env env, napi_callback_info info, size_t count, napi_value *argv);
void handle_tell(Handle *handle, Listener listener, size_t count, const napi_value *argv);

/* ---- daemon.c ---- */

napi_value daemon_ask(napi_env env, napi_callback_info info);

/* ---- values.c. Running out of memory is fatal, as it is in V8 ---- */

void *allocate(size_t count, size_t size);

/* Copies for the caller to free. Each is NULL for a value of another type. */
char *to_text(napi_env env, napi_value value, size_t *ret_size);
char **to_texts(napi_env env, napi_value array);
void texts_free(char **texts);

int64_t to_integer(napi_env env, napi_value value);
bool to_bool(napi_env env, napi_value value);
uint64_t to_bigint(napi_env env, napi_value value);

napi_value from_integer(napi_env env, int64_t number);
napi_value from_bigint(napi_env env, uint64_t number);
napi_value from_text(napi_env env, const char *text);

/* A string if the bytes are ASCII, and otherwise a Buffer, since they may not be UTF-8. */
napi_value from_bytes(napi_env env, const char *data, size_t size);
